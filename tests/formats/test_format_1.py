"""What the first release wrote must open for ever. `make_format_1.py` made these files."""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import httpx
import pytest
from hustings.models.model import Model
from hustings.schemas.alerts import Alert
from hustings.schemas.errors import StoreError
from hustings.services import Settings, backtest, export, query, report, run, serve
from hustings.services.demo import Scenario, simulate
from hustings.streaming.alerts import growth
from hustings.streaming.export import json_lines
from hustings.streaming.results.exports import DATABASE_EXPORTS
from hustings.streaming.store import Store, files, migrations

from tests.support import rows, score

MODES = ["pseudonyms", "keep", "none"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def db(released, tmp_path, request):
    mode = getattr(request, "param", "pseudonyms")
    return Path(shutil.copy(released / f"{mode}.duckdb", tmp_path))


def assert_shows(db, expected):
    """Each view has the rows that it had, in the columns that it had."""
    with closing(files.connect(db, read_only=True)) as connection:
        for sql, then in json.loads(expected.read_text()).items():
            now = [*map(json.loads, json_lines(connection.sql(sql).to_arrow_table()).splitlines())]
            assert len(now) == len(then), sql
            if sql.endswith("FROM posts ORDER BY serial"):  # a late record in a file is now sorted
                for table in (now, then):
                    table.sort(key=lambda row: (row["created_at"], row["author"]))
            for name in then[0] if then else ():
                new, old = ([row[name] for row in table] for table in (now, then))
                close = [pytest.approx(v, rel=1e-6) if isinstance(v, float) else v for v in old]
                assert new == close, (sql, name)


@pytest.mark.parametrize("db", MODES, indirect=True)
def test_it_is_read_whole_and_left_untouched(released, db, tmp_path):
    before = db.read_bytes()
    assert_shows(db, released / f"{db.stem}.json")
    posts = query("SELECT sum(posts)::INT FROM windows('1 day')", db)[0][0].as_py()
    for table in DATABASE_EXPORTS if db.stem == "pseudonyms" else ["windows"]:
        export(table, tmp_path / f"{table}.csv", db=db)
    assert (tmp_path / "windows.csv").read_text().count("\n") == 3
    found = report(db, released / "night.model", out=tmp_path / "report.html")
    assert found.tables and "Renamed" in (tmp_path / "report.html").read_text()
    anywhere = Settings().updated(server={"port": 0})
    with serve(db, released / "night.model", settings=anywhere) as url:
        for name in ("status", "activity", "ideology", "alerts"):
            httpx.get(f"{url}api/{name}").raise_for_status()
        assert 0 < sum(topic["posts"] for topic in httpx.get(f"{url}api/topics").json()) <= posts
    assert db.read_bytes() == before
    assert [*db.parent.glob(f"{db.name}*")] == [db]


@pytest.mark.parametrize("db", MODES, indirect=True)
def test_it_resumes_to_the_scores_of_an_unbroken_run(released, db, tmp_path):
    source = tmp_path / "posts.jsonl"
    source.write_bytes(
        b"".join((released / f"{n}.jsonl").read_bytes() for n in ("first", "second"))
    )
    with duckdb.connect(db) as connection:  # the source has moved
        connection.execute("UPDATE internal.positions SET source = ?", [str(source.resolve())])
    settings = Settings().updated(store={"identities": db.stem, "key_file": released / "night.key"})
    run(source, db, released / "night.model", settings=settings)
    assert_shows(db, released / f"{db.stem}.resumed.json")
    with duckdb.connect(db, read_only=True) as connection:
        assert files.read_facts(connection)["format"] == migrations.FORMAT


def test_migration_keeps_every_view_and_a_users_own_table(released, db):
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE notes AS SELECT 7 AS mine")
        connection.execute("CREATE OR REPLACE VIEW citizens AS SELECT 'outdated' AS author")
    for _ in ("format 1", "migrated"):
        assert_shows(db, released / "pseudonyms.json")
        assert rows(db, "FROM notes") == [{"mine": 7}]
        Store(db, Settings().store).close()


def test_a_stored_gap_with_impossible_dates_is_mended(db):
    with duckdb.connect(db) as connection:
        connection.execute("UPDATE internal.gaps SET started_at = '0001-01-01'")
    with serve(db, settings=Settings().updated(server={"port": 0})) as url:
        httpx.get(f"{url}api/activity").raise_for_status()


def test_the_steps_lead_to_the_tables_of_a_new_database(db, tmp_path):
    def columns(path):
        with closing(files.connect(path, read_only=True)) as connection:
            return connection.sql(
                "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE "
                "database_name = current_database() AND schema_name = 'internal' ORDER BY ALL"
            ).fetchall()

    def tables(path):
        with duckdb.connect(path, read_only=True) as connection:
            return connection.sql("SELECT sql FROM duckdb_tables() ORDER BY ALL").fetchall()

    score(new := tmp_path / "new")
    assert columns(db) == columns(new)
    Store(db, Settings().store).close()
    assert tables(db) == tables(new)
    assert db.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_or_a_kill_during_migration_loses_nothing(released, db):
    def migrate(preamble):
        program = (
            "import os, pathlib, resource, signal; from hustings.streaming.store import files;"
            f"{preamble}; files.rewrite(pathlib.Path({str(db)!r}))"
        )
        return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    before = db.read_bytes()
    full = migrate("resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))")
    assert StoreError.__name__ in full.stderr and "It is as it was" in full.stderr
    assert [*db.parent.iterdir()] == [db]
    killed = migrate("pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)")
    assert killed.returncode == -9
    assert db.read_bytes() == before
    Store(db, Settings().store).close()
    assert len(rows(db, "FROM posts")) == len(rows(released / db.name, "FROM posts")) > 0
    assert [*db.parent.iterdir()] == [db]


def test_the_model_keeps_its_fingerprint_in_todays_format(released, db, tmp_path):
    before = (released / "night.model").read_bytes()
    Model.load(released / "night.model").save(tmp_path / "copy.model")
    copy = Model.load(tmp_path / "copy.model")
    assert (released / "night.model").read_bytes() == before
    with closing(duckdb.connect(db, read_only=True)) as stored:
        ((known,),) = stored.sql("SELECT value FROM internal.facts WHERE name = 'model'").fetchall()
    assert copy.fingerprint == json.loads(known)
    same = "area IS NOT DISTINCT FROM if(known, topic_label, NULL) AS same"
    assert rows(db, f"SELECT DISTINCT {same} FROM posts") == [{"same": True}]


@pytest.mark.parametrize(
    ("db", "pause", "span"), [("pseudonyms", 0, 40), ("none", 120, 45)], indirect=["db"]
)
def test_what_is_found_afresh_raises_no_alert(released, db, pause, span, monkeypatch):
    """Stories and a slogan are there from the first minute. Only the dam is news."""
    monkeypatch.setattr(growth, "OPENING", 100)
    night = simulate(Scenario(minutes=50, posts_per_minute=100, citizens=3000, story_at=0)).posts
    first = (released / "first.jsonl").read_text().splitlines()
    start = datetime.fromisoformat(json.loads(first[-10])["created_at"]) + timedelta(minutes=pause)
    texts = night["text"].to_pylist()[:5000]
    texts[::10] = ["Count every legal ballot, and stop the great steal"] * 500
    texts[4201::3] = [f"Zanzibar dam {word}" for word in ["burst", "broke", "fell"] * 89]
    posts = [
        {"id": n, "author": f"a{n}", "text": text, "created_at": start + timedelta(minutes=n / 100)}
        for n, text in enumerate(texts)
    ]
    settings = Settings().updated(store={"identities": db.stem, "key_file": released / "night.key"})
    for part in (posts[:1200], posts[1200:]):
        run(part, db, released / "night.model", settings=settings)

    def told(alerts):
        later = [alert for alert in alerts if alert.fired_at > start]
        return [alert for alert in later if alert.kind not in ("volume_spike", "silence")]

    (alert,) = told(Alert(**row) for row in rows(db, "FROM alerts"))
    assert "zanzibar" in alert.title.lower() and f"the {span} minutes before" in alert.message
    assert [alert.id for alert in told(backtest(db, settings))] == [alert.id]
