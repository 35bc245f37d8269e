"""Ordinary exports and lists of politicians, as their tools write them."""

import io
import json
import shlex
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import InputError
from hustings.schemas.settings import Settings
from hustings.services import fit, inspect, run
from hustings.services.cli import main
from hustings.services.fit_inputs import read_politicians
from hustings.streaming.sources import open_source, read_posts

from tests import support
from tests.streaming.sources.lookalikes import ids, lines, read, reasons, simple, table
from tests.support import post, rows, score

EXPORTS = Path(__file__).parent / "exports"
FIRST_AT = datetime(2024, 11, 5, 21, 30, tzinfo=UTC)
TWEET, WREN = "1853912345678901231", "wren_oakly"
LIBRARY = "Our library needs longer opening hours"
TELEGRAM = {"author": "from_id", "created_at": "date_unixtime", "text": "text"}
BLUESKY = {"author": "author.did", "created_at": "record.createdAt", "text": "record.text"}
MELTWATER = {"author": "Influencer", "text": "Hit Sentence"}

# File, options, posts, and what the first one holds.
CASES = [
    ("comments-with-comment-id.csv", {}, 4, {"id": "c1", "author": WREN}),
    ("telegram-two-channels", {}, 4, {"id": "1", "author": "north_desk"}),
    ("display-name-as-author.csv", {}, 4, {"author": WREN}),
    ("reddit-deleted.jsonl", {}, 4, {"id": "k1", "author": WREN}),
    ("twitteR-reposts.csv", {}, 4, {"id": TWEET, "author": WREN, "repost_of_handle": "rep_alder"}),
    ("twint.csv", {}, 4, {"author": "501", "mentions": ["rep_alder", "900"], "reply_to": None}),
    ("reddit-submissions.jsonl", {}, 4, {"id": "s1", "author": WREN}),
    ("reddit-submissions.jsonl", {"columns": {"text": "selftext"}}, 4, {"id": "s1"}),
    ("youtube-html.csv", {}, 4, {"id": "Ug0", "text": f"{LIBRARY}\n\nIt&#39;s at 1:15"}),
    (
        "meltwater.csv",
        {"encoding": "utf-16", "columns": MELTWATER, "languages": ["en"]},
        4,
        {"author": f"@{WREN}", "lang": "en"},
    ),
    ("clipped-then-full.jsonl", {}, 1, {"id": TWEET, "author": "501"}),
    ("academictwitter/data_1.json", {}, 4, {"id": TWEET, "author": "501"}),
    ("academictwitter", {}, 4, {"id": TWEET, "handle": WREN, "repost_of": "900"}),
    ("reddit-long-window.zst", {}, 4, {"id": "k1", "author": WREN}),
    ("archive/tweets.js", {}, 4, {"id": TWEET, "author": "501", "handle": WREN}),
    *(
        (name, {"columns": columns}, 4, {"author": "channel77", "text": f"{LIBRARY} #vote"})
        for name, columns in (
            ("telegram-result.json", TELEGRAM),
            ("telegram-result.json", {}),
            ("telegram-messages.json", {"author": "from_id"}),
        )
    ),
    ("bluesky-search-page.json", {"columns": BLUESKY}, 4, {"author": "did:plc:aaaa0"}),
    ("twint-longzone.csv", {"timezone": "America/New_York"}, 4, {"id": TWEET, "author": "501"}),
    ("twint-longzone.csv", {}, 4, {"id": TWEET}),
    ("mixed-bytes.csv", {"encoding": "cp1252"}, 4, {"id": "1", "author": WREN}),
    ("wrong-header-in-message.csv", {}, 2, {"id": "p1", "author": WREN, "text": None}),
]


def posts_of(name, **options):
    return read_posts(EXPORTS / name, Settings().updated(input=options).input).to_pylist()


@pytest.mark.parametrize(
    ("name", "options", "count", "first"), CASES, ids=[case[0] for case in CASES]
)
def test_an_export_gives_its_posts(name, options, count, first):
    posts = posts_of(name, **options)
    expected = {"created_at": FIRST_AT, "text": LIBRARY} | first
    if expected["text"] is None:
        del expected["text"]
    assert (len(posts), {field: posts[0][field] for field in expected}) == (count, expected)


def test_what_the_later_posts_hold():
    def column(name, field):
        return [post[field] for post in posts_of(name)]

    assert len(set(column("display-name-as-author.csv", "author"))) == 4
    assert column("twitteR-reposts.csv", "repost_of_handle") == ["rep_alder"] * 3 + [None]
    assert column("twitteR-reposts.csv", "reply_to_handle") == [None] * 3 + ["rep_alder"]
    assert column("twint.csv", "reply_to") == [None, "rep_alder", None, None]
    assert column("reddit-submissions.jsonl", "text")[3].endswith(
        "winter\nIt leaked again on Monday"
    )
    assert column("reddit-deleted.jsonl", "author") == [WREN, "", "", ""]
    assert column("reddit-deleted.jsonl", "text")[3] == ""


AT, UNIX = "2024-11-05T21:30:00Z", 1730842200
SAID = {"id": "7", "created_at": AT, "text": "Yes"}
OTHER_TOOLS = {
    "TikTok's research API": {
        "data": {
            "videos": [
                {"id": 7, "username": "ann", "create_time": UNIX, "video_description": "Yes"}
            ]
        },
        "error": {"code": "ok", "message": ""},
    },
    "TikTok's web pages": {
        "itemList": [{"id": "7", "desc": "Yes", "createTime": UNIX, "author": {"uniqueId": "ann"}}]
    },
    "Facebook's Graph API": {
        "data": [
            {"id": "7", "message": "Yes", "created_time": AT, "from": {"name": "A", "id": "ann"}}
        ]
    },
    "a Reddit listing": {
        "kind": "Listing",
        "data": {
            "children": [
                {
                    "kind": "t1",
                    "data": {"id": "7", "author": "ann", "created_utc": UNIX, "body": "Yes"},
                }
            ]
        },
    },
    "a display name beside a handle": SAID | {"user": {"name": "Sam", "username": "ann"}},
    "a local time beside a Unix time": SAID
    | {"user": "ann", "created_at": "2024-11-06 03:00", "ts": UNIX},
    "a Unix time that is something else": SAID | {"user": "ann", "timestamp": UNIX + 500},
    "a title and a removed body": SAID
    | {"user": "ann", "text": None, "title": "Yes", "selftext": "[removed]"},
    "a browser's time": SAID
    | {"user": "ann", "created_at": "Tue Nov 05 2024 16:30:00 GMT-0500 (Eastern Standard Time)"},
}
del OTHER_TOOLS["a title and a removed body"]["text"]


@pytest.mark.parametrize("tool", OTHER_TOOLS)
def test_the_rules_are_general(saved, tool):
    for source in [OTHER_TOOLS[tool]], saved(json.dumps(OTHER_TOOLS[tool], indent=1)):
        [found] = read(source).posts.select(["id", "author", "created_at", "text"]).to_pylist()
        assert found == SAID | {"author": "ann", "created_at": FIRST_AT}


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize(
    "stray",
    [
        {"data": []},
        {"data": None},
        {"data": {"likes": 3}},
        {"data": {"id": "8", "author_id": "3", "created_at": AT, "text": "No"}},
        {"data": "a", "source_platform": "forum"},
        {"statuses": 412},
        {"event": "debate", "payload": "a"},
        {"action": "kept", "reason": "on topic"},
    ],
    ids=str,
)
def test_a_post_with_the_keys_of_a_platforms_envelope_is_still_a_post(saved, stray, count):
    posts = [SAID | {"id": str(id), "user": "ann"} for id in range(count)]
    clean = read_posts(saved("\n".join(map(json.dumps, posts)), "clean.jsonl"))
    lines = "\n".join(json.dumps(post | stray) for post in posts)
    assert len(clean) == count
    assert read_posts(saved(lines, "stray.jsonl")) == clean


@pytest.mark.parametrize(
    "envelope",
    [
        {"data": {"id": "8", "author_id": "3", "created_at": AT, "text": "No"}},
        {"statuses": [], 'an "odd" key': 1},
        {"event": "delete", "payload": "5"},
    ],
    ids=str,
)
def test_such_a_post_is_also_a_post_straight_after_the_envelope(saved, envelope):
    own = SAID | {"id": "1", "user": "ann"}
    clean, stray = (
        read_posts(saved("\n".join(map(json.dumps, [envelope, last])), "mixed.jsonl"))
        for last in (own, own | envelope)
    )
    assert "1" in clean["id"].to_pylist()
    assert stray == clean


@pytest.mark.parametrize("indent", [None, 1])
def test_an_export_larger_than_a_record_may_be_is_read_from_inside(saved, indent):
    chats = [{"id": 1, "messages": simple(900)}, {"id": 2, "messages": simple(2, 900)}]
    path = saved(json.dumps({"about": "Export", "chats": {"list": chats}}, indent=indent), "a.json")
    batch = read(path, max_record_bytes=10_000)
    assert (ids(batch), reasons(batch)) == ([f"p{index}" for index in range(902)], [])


def test_a_title_and_a_body_can_both_be_named(saved):
    path = saved("id,user,date,Headline,Story\n1,a,2024-11-05,Up,Down\n2,a,2024-11-05,Alone,\n")
    batch = read(path, columns={"text": "Headline+Story"})
    assert batch.posts["text"].to_pylist() == ["Up\nDown", "Alone"]


@pytest.mark.parametrize("parent", ["t3_aa", "7433920000000000001"])
def test_comments_that_have_only_their_parents_id_are_all_kept(saved, parent):
    comments = [
        {"post_id": parent, "user": f"u{n % 3}", "date": AT, "body": f"No {n}"} for n in range(9)
    ]
    assert len(read_posts(saved(table(comments * 2)))) == 9


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'post_id,user,says,date\n1,a,"Rules:\nb, c, d, e, f\nbye",2024-11-05\n',
            "no text.*are post_id, user,",
        ),
        ("id,user/name,date,text\n1,Sam,2024-11-05,Yes\n", "no author.*are id, user/name"),
        ("id,user,date,text\n1,a,2024-11-05,\n2,b,2024-11-05,\n", "the column text is empty"),
        (
            '{"page": [{"id": 1, "by": "a", "date": "2024-11-05", "text": "Yes"}]}',
            "no author.*are id, by",
        ),
    ],
)
def test_a_refusal_names_the_true_columns(saved, content, message):
    with pytest.raises(InputError, match=message):
        open_source(saved(content))


def test_a_column_without_authors_is_named(saved, caplog):
    batch = read(saved("id,user,date,text\n1,,2024-11-05,Yes\n2,<Deleted>,2024-11-05,No\n"))
    assert batch.posts["author"].to_pylist() == ["", ""]
    assert "the column user is empty" in caplog.text


def test_a_stray_byte_among_utf8_costs_only_its_row(saved):
    data = table([post | {"text": "Café"} for post in simple(3)])
    batch = read(path := saved(data.replace("é".encode(), b"\x9d", 1)))
    assert (ids(batch), batch.receipt.rejects[0].place) == (["p1", "p2"], f"{path}:2")


def test_filters_understand_names_lists_and_entities():
    marks = ["English", "eng", "es,en", "French", "Japanese"]
    posts = [post(mark, "ann", "AT&amp;T", lang=mark) for mark in marks]
    assert ids(read(posts, languages=["en"])) == marks[:3]
    assert ids(read(posts, languages=["ja"], keywords=["AT&T"])) == ["Japanese"]
    assert ids(read(posts, keywords=["amp"])) == []


def test_a_politicians_post_needs_no_keyword(tmp_path):
    posts = [
        post(1, "@LEFT_1", "Hello"),
        post(2, "9", "Hi", handle="right_1"),
        post(3, "ann", "Hi"),
    ]
    settings = Settings().updated(input={"keywords": ["vote"]})
    outcomes = run(posts, tmp_path / "db", support.tiny_model(), settings=settings).outcomes
    assert +outcomes == {("kept", ""): 2, ("skipped", "no keyword"): 1}


def test_posts_without_an_author_count_for_topics_and_for_nobody(tmp_path):
    signed = support.stream(60, authors=4)
    unsigned = [
        one | {"author": ["[deleted]", None][at % 2], "repost_of": "left_1"}
        for at, one in enumerate(support.stream(60, seed=1))
    ]
    for name, commits in ("some", [signed]), ("all", [unsigned[:30], signed, unsigned[30:]]):
        for records in commits:
            score(tmp_path / name, records, model=support.tiny_model(follows=True))
    some, everything = (
        [
            rows(tmp_path / name, sql)
            for sql in (
                "SELECT posts, terms, ideology, links FROM citizens ORDER BY ALL",
                "SELECT authors, scored_posts, round(ideology, 9) FROM windows('1 day')",
            )
        ]
        for name in ("some", "all")
    )
    assert everything == some
    [found] = rows(
        tmp_path / "all", "SELECT count(topic) AS topics, count(author) AS signed FROM posts"
    )
    assert found == {"topics": 120, "signed": 60}


def test_a_short_id_with_another_author_is_another_post_even_after_a_restart(tmp_path):
    north, south = ([post(n, desk, f"Post {n}") for n in (1, 2)] for desk in ("north", "south"))
    tweets = [post(TWEET, author, "One tweet from two tools") for author in ("501", WREN)]
    edit = south[0] | {"revision": 1}
    commits = [north, [*south, *north, *tweets], [*south, edit, post(1, "[deleted]", "Post 1")]]
    commits += [
        [post(3, "north", "Post 3"), post(3, "south", "Post 3")],
        [{"notice": "delete", "id": 3}],
    ]
    for records in commits:
        score(tmp_path / "db", records, store={"identities": "keep"})
    expected = [("1", "north"), ("1", "south"), (TWEET, "501"), ("2", "north"), ("2", "south")]
    found = rows(tmp_path / "db", "SELECT id, author FROM posts")
    fitted = read_posts([record for records in commits for record in records])
    for posts in found, fitted.select(["id", "author"]).to_pylist():
        assert sorted(tuple(one.values()) for one in posts) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_copy_replaces_a_clipped_one(tmp_path, order):
    copies = (EXPORTS / "clipped-then-full.jsonl").read_bytes().splitlines()[::order]
    whole = json.loads(copies[::order][1]) | {"full_text": "Union workers need solidarity"}
    copies[order > 0] = json.dumps(whole).encode()
    for records in [copies[0]], [copies[1], *copies]:
        score(tmp_path / "db", records)
    assert rows(tmp_path / "db", "SELECT terms >= 3 AS whole FROM posts") == [{"whole": True}]


@pytest.mark.parametrize(
    ("posts", "listed", "options"),
    [
        ("speeches.csv", "plain.csv", {}),
        ("speeches.csv", "other-header.csv", {"author": "Screen name"}),
        ("speeches.csv", "other-header.csv", {}),
        ("speeches.csv", "urls.csv", {}),
        ("speeches.csv", "plain.xlsx", {}),
        ("speeches-snscrape.jsonl", "plain.csv", {}),
    ],
)
def test_a_real_list_of_politicians_fits(posts, listed, options, caplog):
    folder, settings = EXPORTS / "lists", Settings().updated(input={"columns": options})
    accounts = folder / "accounts-unlisted.csv"
    roster = fit(
        folder / posts,
        folder / listed,
        "Tide,Ridge",
        seeds="none",
        accounts=accounts,
        settings=settings,
    ).roster
    assert (roster.authors[0].lstrip("@"), roster.posts.tolist()) == ("RepTideA", [4] * 8)
    assert "left out: RepTidA." in caplog.text


def test_members_without_an_account_are_left_out(saved, caplog):
    path = saved("Name,Twitter,Party,Handle\nAnn,x.com/ann/,A,\nBo,,B,\nCy,NA,B,@cy\nDi,-,A,\n")
    listed = read_politicians(path, Settings().updated(input={"columns": {"author": "Twitter"}}))
    assert listed["author"].to_pylist() == ["ann", "@cy"]
    assert "2 politicians have no account" in caplog.text


def test_a_zip_archive_is_named_as_such(saved):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("posts.csv", "id")
    with pytest.raises(InputError, match="zip archive"):
        open_source(saved(buffer.getvalue()))


def hustings(command):
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


def test_inspect_shows_the_columns_the_posts_and_its_doubts():
    shown = hustings(f"inspect {EXPORTS}/twitteR-reposts.csv {EXPORTS}/reddit-deleted.jsonl").output
    for line in (
        "read as: table",
        "author <- screenName",
        "Times name no zone",
        "3 of 4 posts have no author",
    ):
        assert line in shown
    [found] = inspect(pa.Table.from_pylist([post(1, "ann", "Yes"), post(2, "bo", "No")]))
    assert (found.formats, len(found.posts), found.doubts) == (["plain"], 2, [])
    assert inspect(EXPORTS / "academictwitter")[0].formats == ["x-v2"]


def test_a_run_that_drops_most_records_says_so_and_fails_if_almost_none_is_kept(tmp_path):
    def ended(posts, db):
        (path := tmp_path / "posts.jsonl").write_bytes(lines(posts))
        result = hustings(f"run {path} --db {tmp_path / db}")
        return result.exit_code, result.stdout.partition(" ")[0]

    assert ended(simple(1) * 50, "one") == (1, "98%")
    assert ended(simple(2, 1) * 50, "one") == (0, "98%")  # a later run may overlap the earlier
    assert ended(simple(10) * 4, "other") == (0, "75%")
