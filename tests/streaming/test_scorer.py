import itertools
import random

import duckdb
import numpy as np
import pytest
from hustings.models.text import Analyzer
from hustings.schemas.errors import StoreBusyError, StoreError
from hustings.schemas.settings import Settings
from hustings.services import query
from hustings.streaming.scorer import Scorer
from hustings.streaming.store import citizens, tally, words
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import batch, post, rows, score, stream, tiny_model

KEEP = {"identities": "keep"}
POSTS = stream(300)
CITIZENS = "FROM citizens ORDER BY author"
TOPICS = "SELECT id, topic, probability FROM posts ORDER BY serial"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    db = tmp_path_factory.mktemp("whole") / "night.duckdb"
    score(db, POSTS, store=KEEP)
    return db


def in_pieces(db, records, chance):
    """Random batches, with a restart after some of them."""
    cuts = [0, *sorted(chance.sample(range(1, len(records)), 7)), len(records)]
    pieces = [records[start:end] for start, end in itertools.pairwise(cuts)]
    for commits in (pieces[:3], pieces[3:4], pieces[4:]):
        score(db, *commits, store=KEEP)


def test_citizens_are_scored_from_all_their_posts(whole):
    model = tiny_model()
    for citizen in rows(whole, CITIZENS):
        texts = [record["text"] for record in POSTS if record["author"] == citizen["author"]]
        evidence = model.lexicon.evidence(Analyzer(model.text).analyze(texts))
        sums = evidence.terms.sum(keepdims=True), evidence.weight.sum(keepdims=True)
        ideology, se = model.lexicon.score(*sums, np.array([len(texts)]))
        assert (citizen["posts"], citizen["terms"]) == (len(texts), sums[0][0])
        assert (citizen["ideology"], citizen["se"]) == (ideology[0], se[0])
        assert citizen["closest_party"] == ["Left", "Right"][int(citizen["author"][8:]) % 2]


@settings(max_examples=4)
@given(seed=st.integers())
def test_order_batches_repeats_and_restarts_leave_citizens_alike(whole, tmp_path_factory, seed):
    chance, db = random.Random(seed), tmp_path_factory.mktemp("shuffled") / "night.duckdb"
    records = POSTS + chance.choices(POSTS, k=80)
    chance.shuffle(records)
    in_pieces(db, records, chance)
    assert rows(db, CITIZENS) == rows(whole, CITIZENS)
    assert [row["count"] for row in rows(db, "FROM ingest")] == [300, 80]


@settings(max_examples=3)
@given(seed=st.integers())
def test_batches_and_restarts_leave_topics_alike(whole, tmp_path_factory, seed):
    db = tmp_path_factory.mktemp("cut") / "night.duckdb"
    in_pieces(db, POSTS, random.Random(seed))
    assert rows(db, TOPICS) == rows(whole, TOPICS)


def test_compaction_changes_nothing(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(citizens, "SPARE_ROWS", 0)
    monkeypatch.setattr(citizens, "DROPPED_PER_COMMIT", 7)
    monkeypatch.setattr(tally, "LOOSE_COMMITS", 10)
    db, pieces = tmp_path / "night", [POSTS[start : start + 6] for start in range(0, 300, 6)]
    score(db, *pieces[:27], store=KEEP)
    score(db, *pieces[27:], store=KEEP)
    for sql in (CITIZENS, "FROM volume('1 minute') ORDER BY ALL", "FROM ingest"):
        assert rows(db, sql) == rows(whole, sql)
    assert rows(db, "SELECT count(*) < 90 AS small FROM internal.citizens") == [{"small": True}]
    assert len(rows(db, "FROM internal.ingest")) < 15


def test_words_are_counted_by_side(whole):
    counts = words.unpacked(
        words.merged(query("SELECT side, uses FROM internal.words", whole), ["side"])
    )
    (number,) = [
        row["number"] for row in rows(whole, "FROM internal.vocabulary WHERE word = 'union'")
    ]
    uses = [row for row in counts.to_pylist() if row["number"] == number]
    assert sum(row["uses"] for row in uses) == sum(r["text"].split().count("union") for r in POSTS)
    assert sum(row["uses"] * row["side"] for row in uses) < 0


def test_long_rows_of_words_are_cut_without_loss(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(words, "ROW_ENTRIES", 5)
    score(db := tmp_path / "night", POSTS, store=KEEP)
    assert max(len(row["uses"]) for row in rows(db, "FROM internal.words")) == 20
    cut, uncut = (words.unpacked(query("FROM internal.words", path)) for path in (db, whole))
    assert cut.to_pylist() == uncut.to_pylist()


def test_politicians_and_their_audience_are_told_apart(tmp_path):
    db, text = tmp_path / "night", "union workers hospital"
    records = [
        post(1, "@LEFT_1", text),
        post(2, "42", text, handle="right_2"),
        post(3, "ada", text, reply_to="right_2", mentions=["left_1"]),
        post(4, "ada", text, mentions=["bob", "left_1", "right_2"]),
        post(5, "bob", text),
    ]
    score(db, records, store=KEEP)
    assert [
        [*row.values()] for row in rows(db, "SELECT author, role, party FROM posts ORDER BY id")
    ] == [
        ["left_1", "politician", "Left"],
        ["right_2", "politician", "Right"],
        ["ada", "audience", "Right"],
        ["ada", "audience", "Left"],
        ["bob", "public", None],
    ]
    assert [row["author"] for row in rows(db, CITIZENS)] == ["ada", "bob"]


def test_two_platforms_may_use_one_id(tmp_path):
    records = [post(1, "ada", "union", platform=name) for name in ("x", "mastodon", "x")]
    score(tmp_path / "night", records[:1])
    score(tmp_path / "night", records[1:])
    found = rows(tmp_path / "night", "FROM posts ORDER BY serial")
    assert [row["platform"] for row in found] == ["x", "mastodon"]


def test_a_failed_commit_stores_nothing_and_stops_the_scorer(tmp_path):
    db = tmp_path / "night"
    with Scorer(db, tiny_model(), Settings()) as scorer:
        assert scorer.submit(batch([*POSTS[:10], POSTS[0], b"{"])).total() == 12
        scorer.subscribe(in_commit=lambda commit: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            scorer.submit(batch(POSTS[10:]))
        with pytest.raises(StoreError, match="has stopped"):
            scorer.commit()
    assert len(rows(db, "FROM posts")) == rows(db, "FROM windows('1 day')")[0]["posts"] == 10


def test_a_database_holds_a_run_to_its_set_up(tmp_path):
    db = tmp_path / "night"
    score(db, POSTS[:5], topics={"seed": 3})
    with pytest.raises(StoreError, match="started with the model"):
        score(db, model=tiny_model(follows=True))
    with Scorer(db, tiny_model(), Settings()) as scorer:
        assert scorer.settings.topics.seed == 3
        with pytest.raises(StoreBusyError):
            score(db)


def test_other_files_are_refused_untouched(tmp_path):
    newer, foreign, text = tmp_path / "newer", tmp_path / "foreign", tmp_path / "posts.csv"
    score(newer)
    with duckdb.connect(newer) as connection:
        connection.execute("UPDATE internal.facts SET value = 99 WHERE name = 'format'")
    with duckdb.connect(foreign) as connection:
        connection.execute("CREATE TABLE mine (a INTEGER)")
    text.write_text("id,text\n1,hello\n")
    for db, cause in [(newer, "Upgrade"), (foreign, "not a Hustings"), (text, "Cannot open")]:
        before = db.read_bytes()
        with pytest.raises(StoreError, match=cause):
            score(db)
        assert db.read_bytes() == before


@pytest.fixture
def in_bulk(monkeypatch):
    """Every ten posts make a large commit, which ends on another thread."""
    for name in ("BULK_POSTS", "MOST_PENDING"):
        monkeypatch.setattr(f"hustings.streaming.scorer.{name}", 10)


def add_in_tens(scorer, posts):
    stage = scorer.text_stage()
    for start in range(0, len(posts), 10):
        scorer.add(stage(batch(posts[start : start + 10])))
        scorer.commit_if_due()


def test_listeners_hear_of_a_large_commit_only_once_it_is_durable(tmp_path, in_bulk):
    stored = []
    with Scorer(tmp_path / "night", tiny_model(), Settings()) as scorer:
        cursor = scorer.store.cursor()
        scorer.subscribe(after_commit=lambda _: stored.append(len(cursor.sql("FROM posts"))))
        add_in_tens(scorer, POSTS[:30])
        scorer.commit()
        assert stored == [10, 20, 30, 30]
        assert scorer.outcomes["kept", ""] == 30
    score(tmp_path / "whole", POSTS[:30])
    results = "SELECT created_at, topic, ideology FROM posts ORDER BY serial"
    assert rows(tmp_path / "night", results) == rows(tmp_path / "whole", results)


def test_a_large_commit_that_fails_stops_the_scorer(tmp_path, in_bulk, monkeypatch):
    def full_disk(_connection):
        raise duckdb.IOException("No space left on device")

    with Scorer(tmp_path / "night", tiny_model(), Settings()) as scorer:
        scorer.submit(batch(POSTS[:5]))
        monkeypatch.setattr(duckdb.DuckDBPyConnection, "commit", full_disk)
        add_in_tens(scorer, POSTS[5:15])
        with pytest.raises(StoreError, match="No space left"):
            scorer.commit()
        assert scorer.outcomes["kept", ""] == 5
    assert len(rows(tmp_path / "night", "FROM posts")) == 5
