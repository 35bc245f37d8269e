"""`--keep-text`: what is kept, what takes it away, and replaying it."""

from contextlib import closing

import pytest
from hustings.schemas.errors import InputError, SettingsError, StoreError
from hustings.schemas.settings import Settings
from hustings.schemas.settings.store import StoreSettings
from hustings.services import forget, run
from hustings.streaming.sources import read_posts
from hustings.streaming.store.blocks import _stored
from hustings.streaming.store.files import connect, read_facts
from hustings.streaming.store.texts import cipher_of

from tests.support import batch, post, rows, score, stream, tiny_model

KEEP = {"keep_text": True}
ODD = [
    post("a", "Zoë", "Quinces & médlars 🍐\n<b>", 1, platform="x", reply_to="left_1", lang="en"),
    post("b", "left_1", "Our persimmon policy", 2, mentions=["right_2"]),
]


def decrypted(db):
    """All the text in the file's blocks, whether or not its post still has a row."""
    with closing(connect(db, read_only=True)) as connection:
        cipher = cipher_of(read_facts(connection), db, StoreSettings())
        blocks = [
            b for kind in ("texts", "archive") for b in _stored(connection, cipher, kind, "true")
        ]
        return [text for block in blocks for text in block.posts["text"].to_pylist()]


def test_by_default_only_politicians_text_is_kept(tmp_path):
    score(db := tmp_path / "night.duckdb", ODD)
    assert decrypted(db) == ["Our persimmon policy"]
    with pytest.raises(InputError, match="without --keep-text"):
        read_posts(db)


def test_a_replay_gives_the_same_night_and_resumes(tmp_path):
    db, replay, records = tmp_path / "night.duckdb", tmp_path / "replay.duckdb", ODD + stream(300)
    score(db, records[:100], records[100:200], store=KEEP)
    assert read_posts(db).to_pylist() == batch(records[:200]).posts.to_pylist()
    assert not any(word in db.read_bytes() for word in (b"Quinces", "Zoë".encode(), b"citizen_1"))
    run(db, replay, tiny_model())
    score(db, records[200:], store=KEEP)
    run(db, replay, tiny_model())
    assert rows(replay, "FROM ingest") == rows(db, "FROM ingest")
    sql = "SELECT created_at, topic, ideology, role, party, platform FROM posts ORDER BY serial"
    assert rows(replay, sql) == rows(db, sql)

    db.with_suffix(".duckdb.key").write_text("another key, just as long")
    with pytest.raises(SettingsError, match="another key"):
        read_posts(db)


def test_deletions_edits_forgetting_and_retention_erase_the_text(tmp_path):
    db, later = tmp_path / "night.duckdb", stream(200, minutes=60)
    later = [
        record | {"created_at": record["created_at"].replace("T20", "T23")} for record in later
    ]
    doomed = [post(name, name, f"{name} words", 200) for name in ("deleted", "edited", "forgotten")]
    changes = [{"notice": "delete", "id": "deleted"}, doomed[1] | {"text": "new", "revision": 1}]
    run([*ODD, *doomed, *later], db, tiny_model(), keep_text=True)
    assert len(decrypted(db)) == 205
    settings = Settings().updated(store=KEEP | {"retention_days": 0.05})
    run(changes, db, tiny_model(), settings=settings)
    forget("forgotten", db)
    assert sorted(decrypted(db)) == sorted(["new", *(record["text"] for record in later)])


def test_an_archive_gets_no_hole_by_accident(tmp_path):
    score(db := tmp_path / "night.duckdb", ODD, store=KEEP)
    with pytest.raises(StoreError, match="--keep-text again"):
        score(db, stream(5))
    score(db, stream(5), store={"keep_text": False})
    assert len(read_posts(db)) == 2
    with pytest.raises(SettingsError, match="stores no post"):
        score(tmp_path / "none.duckdb", [], store=KEEP | {"identities": "none"})
