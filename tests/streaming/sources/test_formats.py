"""One contract for every format, then what is particular to each."""

import csv
import gzip
import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import pytest
from hustings.schemas.batches import POSTS
from hustings.schemas.errors import InputError
from hustings.schemas.post import Notice, Post
from hustings.schemas.settings.input import FormatName, InputSettings
from hustings.streaming.sources import parse_records, to_records
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reference import reference
from tests.streaming.sources import lookalikes as like
from tests.streaming.sources.lookalikes import FILES, SAID, Said, ids, lines, read, reasons

each_file = pytest.mark.parametrize("name", FILES)
JSON_LINES = [name for name in FILES if name.endswith(("jsonl", "ndjson"))]


def parse(*records, **options):
    encoded = [json.dumps(record).encode() for record in records]
    return parse_records(encoded, InputSettings(**options), str)


def user_in(*names):
    return next((int(re.search(r"\d+", name)[0]) for name in names if name), None)


def assert_says(batch, said, shows):
    assert batch.posts.schema == POSTS
    assert not batch.receipt.rejects
    for post, truth in zip(batch.posts.to_pylist(), said, strict=True):
        assert post["id"].rpartition("/")[2] == truth.id
        assert user_in(post["author"]) == truth.user
        assert (post["text"], post["created_at"]) == (truth.text, truth.at)
        if "reposts" in shows:
            assert user_in(post["repost_of"], post["repost_of_handle"]) == truth.repost_of
        if "replies" in shows:
            assert user_in(post["reply_to"], post["reply_to_handle"]) == truth.reply_to


@each_file
def test_every_format_gives_the_same_posts(saved, name):
    format, write, shows = FILES[name]
    data = write(SAID)
    batch = read(saved(data, name))
    assert_says(batch, SAID, shows)
    assert read(saved(data, name), format=format).posts == batch.posts
    assert read(saved(gzip.compress(data), "no-ending")).posts == batch.posts
    assert parse_records(to_records(batch), InputSettings(), str).posts == batch.posts
    if name in JSON_LINES:
        assert parse_records(data.splitlines(), InputSettings(), str).posts == batch.posts


def test_every_format_name_is_under_the_contract():
    untested = set(get_args(FormatName)) - {format for format, _, _ in FILES.values()}
    assert untested == {"auto", "x-deleted-posts", "x-deleted-accounts"}


def test_formats_may_be_mixed_in_any_order():
    records = [line for name in JSON_LINES for line in FILES[name][1](SAID[:1]).splitlines()]
    alone = {one: parse_records([one], InputSettings(), str).posts.to_pylist() for one in records}
    pairs = [one for first in records for second in records for one in (first, second)]
    together = parse_records(pairs, InputSettings(), str).posts.to_pylist()
    assert together == [post for one in pairs for post in alone[one]]


texts = st.text("ab ,;\t\"'\n{}[]:é🗳\u2028", max_size=30).map(lambda text: f"a{text}z")
times = st.datetimes(datetime(2007, 1, 1), datetime(2025, 1, 1), timezones=st.just(UTC))
users = st.integers(1, 10**15)
posts = st.lists(
    st.builds(Said, st.just(""), users, texts, times, st.none() | users, st.none() | users),
    min_size=1,
    max_size=5,
).map(
    lambda said: [
        replace(post, id=f"{index + 1}1", at=post.at.replace(microsecond=0))
        for index, post in enumerate(sorted(said, key=lambda post: post.at))
    ]
)


@each_file
@settings(max_examples=10)
@given(said=posts)
def test_any_post_survives_any_format(saved, name, said):
    _, write, shows = FILES[name]
    assert_says(read(saved(write(said), name)), said, shows)


@each_file
@settings(max_examples=15)
@given(data=st.data())
def test_damaged_bytes_never_crash_a_reader(saved, name, data):
    whole = FILES[name][1](SAID)
    at = data.draw(st.integers(0, len(whole)))
    junk = data.draw(st.sampled_from([b"", b'"', b"\n", b"\r", b"}", b"[", b"\xff", b"\0", b","]))
    try:
        batch = read(saved(whole[:at] + junk + whole[at + data.draw(st.integers(0, 400)) :], name))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        batch.posts.validate(full=True)
        assert len(batch.posts) <= len(SAID)


def spoiled(value):
    """Copies of a record, each with one part missing or of another type."""
    yield from (None, 7, 2**70, 1.5, True, "", [], {}, [None])
    if isinstance(value, dict):
        for key, part in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: other} for other in spoiled(part))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in spoiled(value[0]))


@pytest.mark.parametrize("name", JSON_LINES)
def test_a_spoiled_field_costs_at_most_its_record(name):
    sound = json.loads(FILES[name][1](SAID[:1]))
    for post in SAID[1:]:
        faulty = list(spoiled(json.loads(FILES[name][1]([post]))))
        batch = parse(*(record for other in faulty for record in (sound, other)))
        assert sum(id.endswith(SAID[0].id) for id in ids(batch)) == len(faulty)
        others = len(batch.receipt.rejects) + batch.receipt.passed.total()
        assert len(batch.posts) + others == 2 * len(faulty)
        assert not any(batch.posts[name].null_count for name in POSTS.names[:4])
        assert not any("user1" in reason or "hall" in reason for reason in reasons(batch))


def test_one_faulty_tweet_does_not_cost_its_page():
    page = like.x_page([replace(SAID[0], id=str(index)) for index in range(1, 6)])
    page["data"][0] |= {"text": None, "note_tweet": None}
    page["data"][1] |= {"id": 2, "note_tweet": {"text": "clipped \ud83d"}}
    page["data"][2]["created_at"] = "2099-01-01T00:00:00Z"
    batch = parse(page)
    assert ids(batch) == ["2", "4", "5"]
    assert batch.posts["text"][0].as_py() == "clipped \ufffd"
    assert sorted(reasons(batch)) == ["created_at is in the future", "no text"]


def test_quoted_words_follow_the_authors_own():
    own, quoted = Said("1", 1, "Wrong"), Said("2", 2, "Taxes are low")
    page = like.x_page([own, quoted])
    page["includes"]["tweets"] = [page["data"].pop()]
    page["data"][0]["referenced_tweets"] = [{"type": "quoted", "id": "2"}]
    batch = parse(
        page,
        like.x_v1(own) | {"quoted_status": like.x_v1(quoted)},
        like.x_web(own) | {"quoted_status_result": {"result": like.x_web(quoted)}},
        like.x_web(own) | {"quoted_status_result": {"result": {"tombstone": {}}}},
    )
    assert batch.posts["text"].to_pylist() == ["Wrong QT @user2 Taxes are low"] * 3 + ["Wrong"]


def test_a_repost_without_its_original_is_still_a_repost():
    [post] = parse({"data": [like.x_v2(SAID[1])]}).posts.to_pylist()
    assert (post["repost_of_handle"], post["text"]) == ("user11", SAID[1].text[:20] + "…")


def test_an_edit_keeps_the_first_id_and_outranks_it(saved):
    history = ["100", "101", "102"]
    versions = [Said(id, 1, "Text") for id in ("102", "100")]
    rows = [
        like.twarc_csv(one) | {"edit_history_tweet_ids": json.dumps(history)} for one in versions
    ]
    for batch in (
        parse(*(like.x_v2(one) | {"edit_history_tweet_ids": history} for one in versions)),
        parse(
            *(like.x_web(one) | {"edit_control": {"edit_tweet_ids": history}} for one in versions)
        ),
        read(saved(like.table(rows))),
        parse(*(like.jetstream_v1(versions[1], change) for change in ("update", "create"))),
        parse(like.mastodon(SAID[0]) | {"edited_at": SAID[0].iso}, like.mastodon(SAID[0])),
    ):
        later, first = batch.posts.to_pylist()
        assert later["id"] == first["id"]
        assert later["revision"] > (first["revision"] or 0)


FOLLOW = {"collection": "app.bsky.graph.follow", "rkey": "r", "record": {"subject": "did:plc:2"}}
REPOSTED = {"subject": {"uri": "at://did:plc:2/app.bsky.feed.post/9"}}
REPOST = {"collection": "app.bsky.feed.repost", "rkey": "r", "record": REPOSTED}
REPOST_URI = "at://did:plc:1/app.bsky.feed.repost/r"
EVENT = {"did": "did:plc:1", "time_us": 1, "kind": "commit"}
FOLLOW_URI = "at://did:plc:1/app.bsky.graph.follow/r"
POST_URI = "at://did:plc:1/app.bsky.feed.post/5"
GONE = {"active": False, "status": "deleted"}


@pytest.mark.parametrize(
    ("record", "notice"),
    [
        ({"notice": "delete", "id": 5}, ("delete", "5", None, None, None)),
        ({"notice": "delete"} | like.simple(1)[0], ("delete", "p0", "user1", None, None)),
        ({"notice": "unfollow", "author": "a", "target": "b"}, ("unfollow", None, "a", "b", None)),
        ({"follower": "a", "followed": "b"}, ("follow", None, "a", "b", None)),
        ({"delete": {"status": {"id_str": "5"}}}, ("delete", "5", None, None, "x")),
        ({"data": {"delete": {"tweet": {"id": "5"}}}}, ("delete", "5", None, None, "x")),
        (
            {"data": {"user_protect": {"user": {"id": "1"}}}},
            ("delete_account", None, "1", None, "x"),
        ),
        ({"event": "delete", "payload": "5"}, ("delete", "5", None, None, "mastodon")),
        (
            like.jetstream_v2(Said("5", 1, ""), "delete"),
            ("delete", POST_URI, "did:plc:1", None, "bluesky"),
        ),
        (EVENT | {"commit": FOLLOW}, ("follow", FOLLOW_URI, "did:plc:1", "did:plc:2", "bluesky")),
        (
            EVENT | {"commit": FOLLOW | {"operation": "delete"}},
            ("delete", FOLLOW_URI, "did:plc:1", None, "bluesky"),
        ),
        (EVENT | {"commit": REPOST}, ("follow", REPOST_URI, "did:plc:1", "did:plc:2", "bluesky")),
        (
            EVENT | {"commit": REPOST | {"operation": "delete"}},
            ("delete", REPOST_URI, "did:plc:1", None, "bluesky"),
        ),
        *(
            (
                EVENT | {"account": GONE | {"status": status}},
                ("deactivate_account", None, "did:plc:1", None, "bluesky"),
            )
            for status in ("deactivated", "suspended")
        ),
        (EVENT | {"account": GONE}, ("delete_account", None, "did:plc:1", None, "bluesky")),
    ],
)
def test_notices_keep_their_place_among_posts(record, notice):
    first, second = like.simple(2)
    batch = parse(first, {"id": "bad"}, record, second)
    assert [tuple(row.values()) for row in batch.notices.to_pylist()] == [(*notice, 1)]
    records = to_records(batch)
    again = parse_records(records, InputSettings(), str)
    assert (again.posts, again.notices) == (batch.posts, batch.notices)
    assert Notice.model_validate_json(records[1]).notice == notice[0]
    assert Post.model_validate_json(records[2]).id == "p1"


def test_the_public_post_model_has_the_batch_columns():
    assert list(Post.model_fields) == POSTS.names


def test_compliance_results_need_to_be_told_what_they_list(saved):
    path = saved(lines([{"id": "5", "action": "delete", "reason": "protected"}]))
    with pytest.raises(InputError, match="--format x-deleted-posts"):
        read(path)
    assert read(path, format="x-deleted-posts").notices["id"].to_pylist() == ["5"]
    assert read(path, format="x-deleted-accounts").notices["author"].to_pylist() == ["5"]


def test_rate_limit_totals_become_differences_even_after_a_restart(saved):
    totals = [{"limit": {"track": total, "timestamp_ms": "1730842207000"}} for total in (5, 12, 3)]
    first = read(saved(lines(totals[:1])))
    rest = read(saved(lines(totals)), first.receipt.positions)
    assert [gap.lost for gap in first.receipt.gaps + rest.receipt.gaps] == [5, 7, 3]
    assert parse_records(to_records(rest), InputSettings(), str).receipt.gaps == rest.receipt.gaps


def test_a_post_is_not_mistaken_for_a_message_that_shares_a_key():
    post = like.other_table(SAID[0])
    assert len(parse(*(post | {key: {}} for key in ("meta", "limit", "warning"))).posts) == 3


@pytest.mark.parametrize(
    ("fields", "handle", "platform"),
    [
        ({"created_at": 1730842207}, None, "x"),
        ({"timestamp": SAID[0].iso}, None, None),
        ({"created_at": SAID[0].iso, "screen_name": "ann"}, "ann", None),
        ({"created_at": SAID[0].iso, "platform": "forum"}, None, "forum"),
    ],
)
def test_a_record_of_ones_own_may_have_an_author_id_as_tweets_do(fields, handle, platform):
    record = {"id": 1, "author_id": 5, "text": "Yes"} | fields
    _, post = parse(like.x_v2(SAID[0]), record).posts.to_pylist()
    assert (post["created_at"], post["handle"], post["platform"]) == (SAID[0].at, handle, platform)


def test_a_twarc_table_with_fewer_or_more_columns_keeps_its_texts(saved):
    rows = [like.twarc_csv(post) | {"note_tweet.text": None} for post in SAID]
    rows[0] |= {"text": SAID[0].clipped, "note_tweet.text": SAID[0].text}
    for row in rows:
        del row["referenced_tweets.retweeted.id"]
    assert_says(read(saved(like.table(rows))), SAID, "reposts replies")


def test_mastodon_markup_warnings_and_visibility():
    content = '<p>Vote <a href="#">#<span>today</span></a></p><p>A &amp; B</p>'
    status = like.mastodon(SAID[0]) | {"content": content, "spoiler_text": "Politics"}
    [post] = parse(status).posts.to_pylist()
    assert (post["author"], post["text"]) == (
        "user11@toot.example",
        "Politics\nVote #today\nA &amp; B",
    )
    hidden = [status | {"visibility": kind} for kind in ("direct", "private", "limited", "local")]
    assert parse(*hidden, status | {"reblog": hidden[1]}).receipt.passed == {
        ("skipped", "private"): 5
    }
    assert len(parse(*hidden, public_only=False).posts) == 4
    quoting = status | {"visibility": "unlisted", "quote": {"quoted_status": hidden[1]}}
    assert parse(quoting).posts["text"].to_pylist() == [post["text"]]


def bluesky_event(rkey="1", **record):
    event = like.jetstream_v1(Said(rkey, 1, "Look"))
    event["commit"]["record"] |= record
    return event


def test_a_bluesky_post_counts_when_it_was_seen_unless_it_is_plainly_older():
    seen = SAID[0].at
    held_up = seen - timedelta(hours=3)
    bits = round(held_up.timestamp() * 1e6) << 10
    key = "".join("234567abcdefghijklmnopqrstuvwxyz"[bits >> at & 31] for at in range(60, -1, -5))
    claims = ["2016-11-08T20:00:00Z", "2024-11-04T20:00:00", held_up.isoformat(), "2031", 5, None]
    events = [bluesky_event(createdAt=claim) for claim in claims]
    batch = parse(*events, bluesky_event(key, createdAt=held_up.isoformat()))
    assert batch.posts["created_at"].to_pylist() == [seen] * 4 + [held_up]
    assert batch.receipt.passed == {("skipped", "backdated"): 2}


def test_blueskys_cards_and_quotes_are_somebody_elses_words():
    card = {"external": {"uri": "https://example.org", "title": "Night buses return"}}
    quote = {"record": {"uri": "at://did:plc:2/app.bsky.feed.post/9"}}
    embeds = [card, quote, {"record": quote, "media": card}, {"record": 5}, None]
    posts = parse(*(bluesky_event(embed=embed) for embed in embeds)).posts
    carded = "Look QT @link Night buses return"
    assert posts["text"].to_pylist() == [carded, "Look", carded, "Look", "Look"]
    assert posts["mentions"].to_pylist() == [None, ["did:plc:2"], ["did:plc:2"], None, None]
    shown = quote["record"] | {"author": like.bluesky_profile(2), "value": {"text": "Cut tolls"}}
    view = like.bluesky_view(Said("1", 1, "Look")) | {"embed": {"record": shown}}
    assert parse(view).posts["text"].to_pylist() == ["Look QT @user2.example.org Cut tolls"]


def test_a_page_from_blueskys_own_server():
    """`@atproto/dev-env` 0.6.7 sent it, about invented accounts."""
    page = read(Path(__file__).with_name("samples") / "bluesky-feed.json")
    posts = page.posts.sort_by([("created_at", "descending")])
    assert set(posts["handle"].to_pylist()) == {"ann.test"}
    assert posts["repost_of_handle"].to_pylist() == ["bob.test", *[None] * 5]
    assert posts["reply_to"][1] == posts["repost_of"][0] == posts["mentions"][2][0]
    assert posts["text"].to_pylist()[2:5] == [
        "Both QT @bob.test Cut the harbour toll QT @link Night buses return",
        "He is wrong QT @bob.test Cut the harbour toll",
        "Good news QT @link Night buses return",
    ]


def test_filters_see_each_of_a_posts_languages_and_its_text_without_entities():
    events = [bluesky_event(langs=langs) for langs in (["es", "en-GB"], ["es", "fr"], ["en"], [])]
    assert parse(*events, languages=["en"]).posts["lang"].to_pylist() == ["es,en", "en", None]
    toots = [like.mastodon(Said("1", 1, text)) for text in ("AT&T", "1 < 2", "amp lt")]
    assert len(parse(*toots, keywords=["AT&T"]).posts) == 1
    assert parse(*toots, keywords=["amp", "lt"]).posts["text"].to_pylist() == ["amp lt"]


def test_the_reference_cases_of_bluesky_and_mastodon():
    backdated = read(reference("cases/backdated-bluesky.jsonl"))
    assert (len(backdated.posts), backdated.receipt.passed) == (1, {("skipped", "backdated"): 1})
    columns = {"author": "author.did", "created_at": "record.createdAt", "text": "record.text"}
    for options in ({}, {"columns": columns}):
        page = read(reference("cases/bluesky-search-page.json"), **options).posts
        assert len(page) == 4
        for name in ("id", "author", "created_at"):
            assert page[name][0] == backdated.posts[name][0]
    direct = read(reference("cases/mastodon-direct.jsonl"))
    assert (len(direct.posts), direct.receipt.passed) == (0, {("skipped", "private"): 3})


def test_real_samples_yield_their_counts():
    with reference("formats/counts.tsv").open() as counts:
        for row in csv.DictReader(counts, delimiter="\t"):
            batch = read(reference(f"formats/{row['file']}"), public_only=False)
            assert len(set(ids(batch))) == int(row["distinct_posts"]), row["file"]
            assert set(reasons(batch)) <= {"the record is cut off"}


def test_the_same_real_tweets_as_pages_and_as_csv():
    pages = read(reference("formats/x-v2-pages/brexit.jsonl")).posts.drop_columns("mentions")
    rows = read(reference("formats/twarc-csv/brexit.csv")).posts.drop_columns("mentions")
    # The table lacks quoted words, which do not count towards a score.
    own = [post | {"text": post["text"].partition(" QT @")[0]} for post in pages.to_pylist()]
    assert own == rows.to_pylist()
    assert not any(post["text"].endswith("…") for post in own)
