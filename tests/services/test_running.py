import csv
import io
import json
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import HustingsError, StoreError
from hustings.schemas.settings import Settings
from hustings.services import export, forget, query, rename, run
from hustings.services.cli import main
from hustings.services.control import listening
from hustings.streaming import embedded
from hustings.streaming.results.exports import DATABASE_EXPORTS
from hustings.streaming.scorer import Scorer

from tests.support import START, batch, rows, stream, tiny_model

HUSTINGS = Path(sys.executable).with_name("hustings")
RUN = ["run", "posts.jsonl", "--model", "tiny.model", "--db", "night.duckdb"]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def hustings(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def kept(db):
    try:
        return len(rows(db, "SELECT 1 FROM posts"))
    except HustingsError:
        return 0


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_model().save("tiny.model")
    Path("posts.jsonl").write_text(lines(stream(100)) + "not json\n")


def test_a_run_accounts_for_every_record_once():
    assert "100 kept" in hustings(*RUN).stdout
    assert "No new records" in hustings(*RUN).stdout
    printed = hustings("query", "SELECT outcome, count FROM ingest", "--db", "night.duckdb").stdout
    assert [*csv.reader(io.StringIO(printed))][1:] == [["kept", "100"], ["rejected", "1"]]
    assert "101" in rows("night.duckdb", "FROM rejects")[0]["place"]


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("politicians", "author party ideology se"),
        ("terms", "term weight popularity"),
        ("citizens", "author posts terms ideology se"),
        ("posts", "id author created_at topic topic_label known"),
        ("topics", "topic topic_label known posts top_words"),
        ("ingest", "outcome reason count"),
    ],
)
def test_exports_have_their_columns(table, columns):
    hustings(*RUN)
    hustings("export", table, *RUN[2:], "--out", "out.csv")
    found = pd.read_csv("out.csv")
    assert found.columns[: len(columns.split())].tolist() == columns.split()
    assert len(found)


def test_an_export_replaces_an_export_but_never_an_input():
    hustings(*RUN)
    Path("politicians.csv").write_text("Author,Party\nada,Left\n")
    for table, taken in [("posts", "posts.jsonl"), ("politicians", "politicians.csv")]:
        before = Path(taken).read_bytes()
        assert "would be lost" in hustings("export", table, *RUN[2:], "--out", taken).stderr
        assert Path(taken).read_bytes() == before
        for _ in range(2):
            assert hustings("export", table, *RUN[2:], "--out", f"new-{taken}").exit_code == 0


@pytest.mark.parametrize("cores", [1, 2])
def test_a_run_that_is_stopped_early_says_so(monkeypatch, cores):
    monkeypatch.setattr(embedded, "usable_cores", lambda: cores)
    (stop := threading.Event()).set()
    assert run("posts.jsonl", "night.duckdb", stop=stop).cut_short
    resumed = run("posts.jsonl", "night.duckdb")
    assert (resumed.cut_short, resumed.kept) == (False, 100)


def test_python_does_the_same_without_a_model():
    assert run(pd.DataFrame(stream(100)), "night.duckdb").kept == 100
    for table in DATABASE_EXPORTS:
        assert export(table, "out.parquet", db="night.duckdb") == len(
            pd.read_parquet("out.parquet")
        )
    assert rows("night.duckdb", "SELECT DISTINCT terms, ideology FROM citizens") == [
        {"terms": 0, "ideology": None}
    ]


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, ["run", "missing.jsonl", "--db", "night.duckdb"], "missing.jsonl"),
        ("", RUN, "no record"),
        ("not json\nnor this\n", RUN, "readable"),
        (None, [*RUN, "--model", "posts.jsonl"], "model"),
        (None, [*RUN, "--db", "nowhere/night.duckdb"], "Check --db"),
        (None, ["query", "FROM posts", "--db", "night.duckdb"], "no database"),
        (None, ["export", "terms", "--out", "terms.csv"], "--model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(content, arguments, cause):
    if content is not None:
        Path("posts.jsonl").write_text(content)
    result = hustings(*arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["posts.jsonl", "tiny.model"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_run_resumes_as_if_it_had_not_stopped(ending):
    records = stream(4000)
    Path("posts.jsonl").write_text(lines(records[:1500]))
    command = [*RUN, "--identities", "keep"]
    with subprocess.Popen([HUSTINGS, *command, "--watch"]) as process:
        try:
            wait_until(lambda: Path("night.duckdb.live").exists() and kept("night.duckdb"), process)
            with Path("posts.jsonl").open("a") as file:
                file.write(lines(records[1500:]))
        finally:
            process.send_signal(ending)
    assert process.returncode == (0 if ending == signal.SIGTERM else -ending)
    assert kept("night.duckdb") >= 1500
    hustings(*command)
    run(records, "whole.duckdb", "tiny.model", identities="keep")
    for sql in (
        "FROM ingest",
        "FROM citizens ORDER BY 1",
        "SELECT id, topic FROM posts ORDER BY 1",
    ):
        assert rows("night.duckdb", sql) == rows("whole.duckdb", sql)


@pytest.fixture
def live():
    settings = Settings().updated(store={"query_seconds": 3})
    with Scorer(Path("live.duckdb"), tiny_model(), settings) as scorer, listening(scorer):
        scorer.submit(batch(stream(100)))
        yield scorer


def test_a_live_database_answers_and_takes_changes(live):
    assert Path("live.duckdb.live").stat().st_mode & 0o777 == 0o600
    assert export("citizens", "citizens.csv", db="live.duckdb") == 19
    removed = forget("citizen_1", "live.duckdb")
    rename(0, "Care", "live.duckdb")
    live.submit(batch(stream(100, seed=1)))
    authors = {record["author"] for record in stream(100) + stream(100, seed=1)}
    assert removed == sum(record["author"] == "citizen_1" for record in stream(100))
    assert len(query("FROM citizens", "live.duckdb")) == len(authors - {"citizen_1"})
    assert len(query("FROM topics WHERE topic_label = ?", "live.duckdb", ["Care"])) == 1


def test_a_wrong_request_does_not_stop_the_run(live):
    for request, arguments in [(forget, ["\udcff"]), (rename, ["99", "Name"])]:
        with pytest.raises(HustingsError, match=r"author|topic"):
            request(*arguments, "live.duckdb")
    assert live.submit(batch(stream(5, seed=2))).total() == 5


def test_parameters_keep_their_types_on_a_live_database(live):
    values = [START, timedelta(days=1), None, [1.5], "text"]
    (row,) = query("SELECT ? - ? AS a, ? AS b, ? AS c, ? AS d", "live.duckdb", values).to_pylist()
    assert [*row.values()] == [START - values[1], *values[2:]]


def test_a_query_larger_than_memory_spills_or_is_stopped():
    settings = Settings().updated(store={"memory_mb": 128})
    with Scorer(Path("live.duckdb"), None, settings) as scorer, listening(scorer):
        sql = "SELECT count(*) AS n FROM (SELECT DISTINCT hash(range) FROM range(12_000_000))"
        assert rows("live.duckdb", sql) == [{"n": 12_000_000}]
        with pytest.raises(StoreError, match="too much memory"):
            query("SELECT len(list(md5(range::TEXT))) FROM range(200_000_000)", "live.duckdb")


def test_a_live_query_only_reads_the_database_and_not_for_long(live):
    for sql, cause in [
        ("DELETE FROM internal.posts", "one SELECT"),
        ("SELECT 1; DROP VIEW posts", "one SELECT"),
        ("COPY posts TO 'stolen.csv'", "one SELECT"),
        ("FROM read_text('live.duckdb.key')", "disabled"),
        ("FROM windows('1 hour', sample := 10)", "at most 1"),
        ("FROM windows('1 month')", "in days"),
        ("SELECT len(range(200000000))", "too much memory|took over"),
        ("FROM nothing", "does not exist"),
        ("SELECT sum(range) FROM range(1000000000000)", "took over 3 s"),
    ]:
        with pytest.raises(StoreError, match=cause):
            query(sql, "live.duckdb")
    assert live.submit(batch(stream(5, seed=2))).total() == 5
    assert kept("live.duckdb") == 105
