import random

import numpy as np
import pytest
from hustings.services import forget
from hustings.streaming.admission import NEW, REPEATED, Seen
from hustings.streaming.sources import read_posts
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streaming.sources.lookalikes import Said, mastodon
from tests.support import batch, post, rows, score, stream, tiny_model

KEEP = {"identities": "keep"}
POSTS = stream(120)
RESULTS = [
    "FROM citizens ORDER BY author",
    "SELECT id, author, created_at, terms, ideology FROM posts ORDER BY id",
    "SELECT round(COLUMNS(* EXCLUDE (start)), 9) FROM minutes",
    "SELECT round(COLUMNS(* EXCLUDE (start)), 9) FROM ideology_distribution('10 minutes')",
]


def results(db):
    return [rows(db, sql) for sql in RESULTS]


def notice(kind, **fields):
    return {"notice": kind, **fields}


@settings(max_examples=5)
@given(seed=st.integers())
def test_deletions_and_edits_are_exact_in_any_order(tmp_path_factory, seed):
    chance, folder = random.Random(seed), tmp_path_factory.mktemp("removal")
    deleted = {record["id"] for record in chance.sample(POSTS, 30)}
    edits = [
        record | {"text": f"liberty borders {word}", "revision": revision}
        for record in chance.sample(POSTS, 20)
        for revision, word in enumerate(["faith", "thrift"], 1)
    ]
    records = POSTS + edits + [notice("delete", id=id) for id in sorted(deleted)]
    records += [notice("delete_account", author="Citizen_3"), *chance.sample(POSTS, 30)]
    chance.shuffle(records)
    score(folder / "eventful", records[:50], records[50:90], store=KEEP)
    score(folder / "eventful", records[90:160], records[160:], store=KEEP)

    latest = {record["id"]: record for record in POSTS + edits if record["id"] not in deleted}
    score(folder / "plain", [r for r in latest.values() if r["author"] != "citizen_3"], store=KEEP)
    assert results(folder / "eventful") == results(folder / "plain")
    assert sum(row["count"] for row in rows(folder / "eventful", "FROM ingest")) == len(records)


def test_a_notice_takes_effect_at_its_place_whatever_the_batches(tmp_path):
    records = [
        notice("delete", id=POSTS[5]["id"]),
        *POSTS[:60],
        notice("delete", id=POSTS[9]["id"]),
    ]
    records += [notice("delete_account", author="citizen_1"), *POSTS[60:]]
    score(tmp_path / "one", records)
    score(tmp_path / "many", *[records[start : start + 31] for start in range(0, 124, 31)])
    for sql in ("FROM ingest", "SELECT created_at, topic, probability FROM posts ORDER BY 1"):
        assert rows(tmp_path / "one", sql) == rows(tmp_path / "many", sql)


def test_a_deletion_finds_its_post_beyond_the_horizon_and_without_a_platform(tmp_path):
    records = [post("old", "ada", "union", platform="x"), *POSTS]
    score(tmp_path / "night", records, [notice("delete", id="old")], store={"duplicate_horizon": 5})
    assert len(rows(tmp_path / "night", "FROM posts")) == len(POSTS)


def test_forget_leaves_no_trace_and_keeps_the_person_out(tmp_path):
    db, secret = tmp_path / "night", post("x", "Private_Person", "union workers")
    score(db, [secret, b'{"author": "private_person"}', *POSTS], store=KEEP)
    assert forget("@private_person", db) == 1
    assert b"private_person" not in db.read_bytes().lower()
    score(db, [secret | {"id": "y"}], store=KEEP)
    score(tmp_path / "plain", POSTS, store=KEEP)
    assert results(db) == results(tmp_path / "plain")
    assert forget("private_person", db) == 0


def test_forget_takes_a_pseudonym_too(tmp_path):
    score(db := tmp_path / "night", POSTS)
    person, *others = rows(db, RESULTS[0])
    assert forget(person["author"], db) == person["posts"]
    assert rows(db, RESULTS[0]) == others


def test_retention_expires_rows_and_keeps_aggregates(tmp_path):
    old = [post("once", "ada", "union workers fairness equality welfare"), *stream(100, seed=1)]
    recent = [post(f"r{n}", r["author"], r["text"], 3 * 1440) for n, r in enumerate(POSTS[:60])]
    db = tmp_path / "night"
    score(db, old, recent, store=KEEP | {"retention_days": 1})
    score(tmp_path / "all", old + recent, store=KEEP)
    score(tmp_path / "recent", recent, store=KEEP)
    assert results(db)[:2] == results(tmp_path / "recent")[:2]
    assert rows(db, "FROM internal.names WHERE name = 'ada'") == []
    sql = (
        "SELECT posts, authors, round(ideology, 9) FROM windows('5 minutes', until := '2024-06-02')"
    )
    assert rows(db, sql) == rows(tmp_path / "all", sql) != []


def test_follows_and_reposts_make_one_link_each(tmp_path):
    db, model = tmp_path / "night", tiny_model(follows=True)

    def after(*records):
        score(db, records, model=model, store=KEEP)
        return {row["author"]: (row["links"], row["network"]) for row in rows(db, "FROM citizens")}

    def follow(target, kind="follow", **fields):
        return notice(kind, author="ada", target=target, **fields)

    left = after(follow("left_1"), follow("LEFT_1"), follow("left_2", id="f"), follow("nobody"))
    assert left["ada"][0] == 2
    assert left["ada"][1] < 0
    reposts = [post(n, "ada", "liberty", repost_of="right_1") for n in (1, 2)]
    links, position = after(*reposts, follow("right_2"), follow("right_2", "unfollow"))["ada"]
    assert links == 3
    assert position > left["ada"][1]
    assert after(notice("delete", id="1"), follow("right_1", "unfollow"))["ada"][0] == 3
    assert after(notice("delete", id="2"), follow("left_1", "unfollow"), follow("left_1")) == left
    assert after(follow("left_1", "unfollow"), notice("delete", id="f")) == {}


def test_a_politician_who_follows_is_no_citizen_and_an_edit_can_end_a_repost(tmp_path):
    repost = post(1, "ada", "liberty", repost_of="right_1")
    records = [notice("follow", author="left_1", target="left_2"), repost]
    edit = [post(1, "ada", "liberty", revision=1)]
    score(db := tmp_path / "night", records, edit, model=tiny_model(follows=True), store=KEEP)
    assert rows(db, "SELECT author, links FROM citizens") == [{"author": "ada", "links": 0}]


def test_a_follow_expires_with_the_posts_around_it_whatever_the_batches(tmp_path):
    later = [post(f"r{n}", "bob", "union", 3 * 1440) for n in range(20)]
    records = [*POSTS[:20], notice("follow", author="ada", target="left_1"), *later]
    options = {"model": tiny_model(follows=True), "store": KEEP | {"retention_days": 1}}
    for name, commits in {"one": [records], "two": [records[:21], records[21:]]}.items():
        score(tmp_path / name, *commits, **options)
        assert rows(tmp_path / name, "SELECT author FROM citizens") == [{"author": "bob"}]


@pytest.mark.parametrize("store", [{"retention_days": 1}, {"identities": "none"}])
def test_an_edit_of_a_sealed_post_is_not_counted_again(tmp_path, store):
    later = [post(f"r{n}", "bob", "union", 3 * 1440) for n in range(20)]
    score(db := tmp_path / "night", [POSTS[0], *later], store=store)
    score(db, [POSTS[0] | {"revision": 1}], store=store)
    assert [row["posts"] for row in rows(db, "FROM minutes")] == [1, 20]


def test_a_deletion_without_a_platform_waits_for_a_platform_still_to_come(tmp_path):
    notices = [notice("delete", id="1"), notice("delete", id="2", platform="y")]
    score(db := tmp_path / "night", notices, store=KEEP)
    score(db, [post(id, "ada", "union", platform="x") for id in (1, 2)], store=KEEP)
    assert rows(db, "SELECT id FROM posts") == [{"id": "2"}]


def test_removing_a_person_blanks_their_rejected_records(tmp_path):
    broken = [b'{"author": "%s"}' % name for name in (b"Ada", b"Bob", b"Cy")]
    score(db := tmp_path / "night", broken, [notice("delete_account", author="ada")], store=KEEP)
    assert forget("bob", db) == 0
    assert [row["content"] for row in rows(db, "FROM rejects")] == [None, None, '{"author": "Cy"}']


def test_retention_resumes_and_expired_posts_are_still_duplicates(tmp_path):
    def later(days):
        return [post(f"{days}-{n}", "bob", "union", days * 1440) for n in range(70)]

    score(db := tmp_path / "night", POSTS + later(3), store={"retention_days": 1})
    score(db, POSTS + later(6))
    assert [row["posts"] for row in rows(db, "FROM windows('1 day')")] == [120, 70, 70]
    assert len(rows(db, "FROM posts")) == 70


def test_repeats_are_known_within_the_horizon_only():
    seen, keys = Seen(10), np.arange(1, 41, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    assert set(seen.admit(keys[:35], np.zeros(35, np.int64))) == {NEW}
    assert seen.admit(keys[[25, 0]], np.zeros(2, np.int64)).tolist() == [REPEATED, NEW]


@settings(max_examples=3)
@given(seed=st.integers())
def test_a_fit_reads_the_posts_that_a_run_keeps(tmp_path_factory, seed):
    chance, platforms = random.Random(seed), [None, "x", "reddit"]
    names = ["Ann", "@ann", "Émile", "E\u0301MILE", "bo", "cy", "di"]
    records = [
        post(id, names[id % 7], "union", platform=platform, revision=revision)
        for id in range(20)
        for platform in platforms
        for revision in range(chance.randint(1, 2))
    ]
    for platform in platforms:
        records += [notice("delete", id=str(chance.randrange(20)), platform=platform)] * 2
        records += [notice("delete_account", author=chance.choice(names), platform=platform)]
    chance.shuffle(records)
    score(db := tmp_path_factory.mktemp("agree") / "night", records[:40], records[40:], store=KEEP)
    kept = [(row["id"], row["platform"] or "") for row in rows(db, "FROM posts")]
    read = [(row["id"], row["platform"] or "") for row in read_posts(records).to_pylist()]
    assert sorted(kept) == sorted(read) != []


@pytest.mark.parametrize("commits", [1, 9])
def test_a_notice_that_names_a_platform_leaves_the_others_alone(tmp_path, commits):
    def john(id, platform):
        return post(id, "John", "liberty borders", platform=platform, repost_of=f"right_{id}")

    def follow(kind, platform, target):
        return notice(kind, author="john", target=target, platform=platform)

    others = [john(2, "reddit"), follow("follow", "reddit", "left_1"), john(3, "reddit")]
    records = [john(1, "x"), follow("follow", "x", "left_2"), *others[:2]]
    records += [follow("unfollow", "x", "left_1"), notice("delete", id="2", platform="x")]
    records += [notice("delete_account", author="john", platform="x"), others[2], john(4, "x")]
    options = {"model": tiny_model(follows=True), "store": KEEP}
    score(
        db := tmp_path / "night", *([[r] for r in records] if commits > 1 else [records]), **options
    )
    score(db, [john(5, "x")], **options)
    score(tmp_path / "plain", others, **options)
    assert results(db) == results(tmp_path / "plain")
    assert rows(db, "SELECT posts, links FROM citizens") == [{"posts": 2, "links": 3}]


def test_a_deletion_without_a_platform_costs_the_same_however_many_there_are(tmp_path):
    posts = [post(n, "ada", "union", platform=f"p{n}") for n in range(300)]
    score(db := tmp_path / "night", posts, [notice("delete", id=str(n)) for n in range(1, 300)])
    assert rows(db, "SELECT platform FROM posts") == [{"platform": "p0"}]
    assert len(rows(db, "FROM internal.tombstones")) <= 3 * 300


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("0001-01-01T00:00:00+14:00", "2024-06-01T20:10:00Z"),
        ("2024-06-01T20:10:00Z", "9999-12-31T23:59:59-12:00"),
        ("2024-06-02T00:00:00Z", "2024-06-01T00:00:00Z"),
    ],
)
def test_a_gap_with_impossible_dates_is_rejected(start, end):
    receipt = batch([notice("gap", source="x", reason="outage", start=start, end=end)]).receipt
    assert (receipt.gaps, len(receipt.rejects)) == ([], 1)


@pytest.mark.parametrize("size", [1, 3, 99])
def test_a_deactivated_account_loses_what_it_posted_and_may_come_back(tmp_path, size):
    def says(id, author="ann", platform="bluesky"):
        return post(id, author, "union workers", platform=platform)

    def follows(id, target):
        return notice("follow", id=id, author="ann", target=target, platform="bluesky")

    leaves = notice("deactivate_account", author="Ann", platform="bluesky")
    kept = [says("b", "bo"), says("x", platform="x"), follows("f2", "left_1"), says(3)]
    records = [says(1), follows("f1", "right_1"), kept[0], leaves, says(2), kept[1], leaves]
    records += [*kept[2:], says(1)]
    options = {"model": tiny_model(follows=True), "store": KEEP}
    commits = (records[at : at + size] for at in range(0, len(records), size))
    score(tmp_path / "left", *commits, **options)
    score(tmp_path / "left", [says(2)], **options)  # sent again after a restart
    score(tmp_path / "never", kept, **options)
    assert results(tmp_path / "left") == results(tmp_path / "never")
    assert read_posts(records)["id"].to_pylist() == ["b", "x", "3"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_mastodon_post_from_two_servers_is_one_whichever_edits_or_deletes_it(tmp_path, restarts):
    def copy(number, server, text="union", **fields):
        return mastodon(Said(str(number), 1, text)) | {"id": f"{server}{number}"} | fields

    edit = copy(2, "b", "union workers", edited_at="2024-11-05T22:00:00Z")
    steps = [
        [copy(number, "a") for number in range(4)],
        [*(copy(number, "b") for number in range(4)), {"event": "delete", "payload": "a0"}],
        [{"event": "delete", "payload": "b1"}, edit, edit | {"id": "a2"}, copy(1, "c")],
    ]
    records = [record for step in steps for record in step]
    for step in steps if restarts else [records]:
        score(tmp_path / "db", step, store=KEEP)
    stored = rows(tmp_path / "db", "SELECT id, terms FROM posts ORDER BY id")
    assert [(row["id"], row["terms"] > 1) for row in stored] == [("a3", False), ("b2", True)]
    counts = rows(
        tmp_path / "db", "SELECT outcome, sum(count) AS n FROM ingest GROUP BY 1 ORDER BY 1"
    )
    assert [tuple(row.values()) for row in counts] == [
        ("duplicate", 5),
        ("kept", 4),
        ("notice", 3),
        ("skipped", 1),
    ]
    assert sorted(read_posts(records)["id"].to_pylist()) == ["a3", "b2"]
