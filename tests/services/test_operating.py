"""Forgetting, backups and private files, on stopped and live databases."""

import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from hustings.schemas.errors import SettingsError
from hustings.services import Settings, backup, export, forget
from hustings.services.control import listening, reading
from hustings.streaming.scorer import Scorer
from hustings.streaming.store import database

from tests.support import batch, post, rows, score, stream, tiny_model

DB, KEEP = Path("night.duckdb"), {"identities": "keep"}
POSTS = [post("x", "Private_Person", "union workers"), *stream(100)]
RESULTS = ["FROM citizens ORDER BY author", "SELECT posts, authors FROM windows('1 hour')"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


@contextmanager
def running(db=DB, **store):
    with Scorer(db, tiny_model(), Settings().updated(store=store)) as scorer, listening(scorer):
        yield scorer


def results(db):
    with reading(db) as reader:
        return [reader.ask(sql).to_pylist() for sql in RESULTS]


def anywhere(text):
    return any(text in path.read_bytes().lower() for path in Path().iterdir() if path.is_file())


@pytest.mark.parametrize("killed", [False, True])
def test_the_bytes_of_a_live_forget_go_at_the_stop_or_the_next_start(killed, monkeypatch):
    with monkeypatch.context() as patch, running(**KEEP) as scorer:
        scorer.submit(batch(POSTS))
        scorer.store.durable.execute("CHECKPOINT")
        assert forget("private_person", DB) == 1
        if killed:
            patch.setattr(database, "rewrite", lambda *_, **__: None)
    if killed:
        assert anywhere(b"private_person")
        score(DB, store=KEEP)
    assert not anywhere(b"private_person")


@pytest.mark.parametrize("identities", ["pseudonyms", "none"])
def test_someone_with_no_posts_yet_can_opt_out(identities):
    score(DB, POSTS[1:50], store={"identities": identities})
    assert forget("@private_person", DB) == 0
    score(DB, [POSTS[0], *POSTS[50:]], store={"identities": identities})
    assert rows(DB, "SELECT posts FROM windows('1 hour')") == [{"posts": 100}]


@pytest.mark.parametrize("restored", [DB, Path("elsewhere.duckdb")])
def test_a_restored_backup_does_not_bring_a_person_back(restored):
    score(DB, [*POSTS, b'{"author": "Private_Person"}'], store=KEEP)
    backup(DB, "copy.duckdb")
    forget("private_person", DB)
    expected = results(DB)
    Path("copy.duckdb").replace(restored)
    before = restored.read_bytes()
    assert results(restored) == expected
    assert rows(restored, "SELECT content FROM rejects") == [{"content": None}]
    assert restored.read_bytes() == before
    score(restored, [POSTS[0] | {"id": "later"}], store=KEEP)
    assert results(restored) == expected
    assert not anywhere(b"private_person")


def test_backups_and_queries_of_a_busy_run_each_see_one_commit():
    posts, done = stream(900), threading.Event()
    totals = """
        SELECT (SELECT count(*) FROM posts) AS posts, (SELECT sum(posts) FROM citizens) AS summed,
            (SELECT sum(count) FROM ingest) AS counted
    """

    def ingest():
        for start in range(10, len(posts), 10):
            if not done.is_set():
                scorer.submit(batch(posts[start : start + 10]))

    with running(db := Path("it's #1 [é]*.duckdb")) as scorer:
        scorer.submit(batch(posts[:10]))
        (writer := threading.Thread(target=ingest)).start()
        try:
            backup(db, "copy.duckdb")
            for seen in (rows(db, totals), rows("copy.duckdb", totals)):
                assert len({*seen[0].values()}) == 1
        finally:
            done.set()
            writer.join()
        scorer.submit(batch(posts))
    backup(db, "again.duckdb")
    backup(db, "again.duckdb")
    shutil.copy(f"{db}.key", "copy.duckdb.key")
    score(Path("copy.duckdb"), posts)
    assert results("copy.duckdb") == results(db)
    for precious in ("copy.duckdb", f"{db}.key", db):
        with pytest.raises(SettingsError, match="Choose another"):
            backup(db, precious)


def test_an_answer_is_withheld_if_the_file_changes_under_it():
    with running() as scorer, reading(DB) as reader:
        scorer.submit(batch(POSTS))
        with reader.rows("FROM range(50_000_000)") as answer:
            scorer.store.durable.execute("CHECKPOINT")
            with pytest.raises(Exception, match="moved on"):
                answer.read_all()
        assert len(reader.ask("FROM posts")) == len(POSTS)


def test_only_their_owner_can_read_files_about_people():
    with running() as scorer:
        for records in (POSTS[:50], POSTS[50:]):
            scorer.store.durable.execute("CHECKPOINT")
            scorer.submit(batch(records))
        forget("citizen_1", DB)
        backup(DB, "copy.duckdb")
        Path("citizens.csv").touch()
        for table in ("citizens", "posts", "rejects", "topics"):
            export(table, f"{table}.csv", db=DB)
        shared = {path.name for path in Path().iterdir() if path.stat().st_mode & 0o077}
        assert Path(f"{DB}.wal").stat().st_size and shared == {"topics.csv"}
    assert DB.stat().st_mode & 0o777 == 0o600


def test_duckdb_gets_no_more_threads_than_its_memory_can_hold(monkeypatch):
    monkeypatch.setattr(database, "usable_cores", lambda: 64)
    with running() as scorer:
        assert scorer.store.durable.sql("SELECT current_setting('threads')").fetchall() == [(4,)]
