"""The small commands, with the slips that their users make."""

import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import InputError
from hustings.services import forget, rename
from hustings.services.cli import main
from hustings.services.cli.results import export_command
from hustings.services.querying import write_query
from hustings.streaming.results.exports import DATABASE_EXPORTS

from tests.support import post, rows, score, stream


def hustings(line, *more):
    return CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    score(tmp_path / "db", [post(1, "left_1", "hospital nurses union"), *stream(100)])
    return tmp_path / "db"


def test_forget_warns_if_no_post_was_stored(db, caplog):
    assert forget("a_handle", db) == 0 and "not its handle" in caplog.text


def test_forget_says_what_stays_of_a_politician(db, caplog):
    assert forget("citizen_1", db) and not caplog.text
    assert forget("@Left_1", db) == 1 and "belong to the model" in caplog.text


def test_a_topic_is_renamed_by_its_label_or_its_id(db):
    assert hustings("rename health Hospitals --db db").exit_code == 0
    assert "Choose another label" in hustings("rename 1 hospitals --db db").output
    assert hustings("rename 1 Pupils --db db").output == "Edit 2: topic 1 renamed “Pupils”.\n"
    assert hustings("undo --db db").output.startswith("Undid edit 2")
    assert rows(db, "SELECT topic_label FROM topics WHERE topic = 0") == [
        {"topic_label": "Hospitals"}
    ]
    for topic, reason in (("Pupils", "No topic"), ("Health", "No topic"), (10**30, "No topic")):
        with pytest.raises(InputError, match=reason):
            rename(topic, "Care", db)


@pytest.mark.parametrize(
    "command", ["words", "alerts backtest", "export posts", "query FROM(SELECT(1))"]
)
def test_no_table_is_written_over_posts(db, command):
    (posts := db.with_name("posts.csv")).write_text(saved := "id,author,created_at,text\n")
    assert "looks like an input" in hustings(f"{command} --db db --out posts.csv").output
    assert posts.read_text() == saved


def test_an_export_takes_its_views_spelling(db):
    for name in ("topic-windows", "topic_windows"):
        hustings(f"export {name} --db db --out {name}.csv")
    assert (
        db.with_name("topic_windows.csv").read_text()
        == db.with_name("topic-windows.csv").read_text()
    )


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_citizens_parties_are_private_and_can_be_written_again(db, ending):
    for _ in range(2):
        assert hustings(f"export citizen-parties --db db --out out.{ending}").exit_code == 0
    assert db.with_name(f"out.{ending}").stat().st_mode & 0o077 == 0


INPUTS = {
    "list.csv": b"author,party,name,probability\n",
    "titled.csv": b"Candidates;;\n\nScreen name;Partei;Ideology\nann;Gr\xfcne;-1\n",
    "wide.csv": "author,party\nann,Left\n".encode("utf-16"),
    "follows.jsonl": b'{"follower": "ann", "followed": "bo"}\n',
    "labels.csv": b"author,reference\nann,0.5\n",
    "comments.csv": b"id,user,date,body\n1,ann,03/11/2020,Vote\n",
    "feed.jsonl": b'{"did":"did:plc:a","time_us":1,"kind":"identity","identity":{}}\n',
    "own-names.csv": b"nr,wer,wann,inhalt\n1,ann,2024-11-05,Ja\n",
    "own-names.jsonl": b'{"nr": 1, "wer": "ann", "wann": "2024-11-05", "inhalt": "Ja"}\n',
    "own-names.parquet": pd.DataFrame({"wer": ["ann"], "inhalt": ["Ja"]}).to_parquet(),
    "nested.jsonl": b'{"nr":1,"tweet":{"text":"' + b"long " * 20_000 + b'"}}\n',
    "from-r.csv": b'"author","party","ideology","se"\n"ann","Left",-1,0.1\n',
    "placed.csv": b"author,party,ideology,se\n12,Left,-1,0.1\n",
    "numbered.csv": b"follower,followed\n1,2\n",
}


@pytest.mark.parametrize("name", INPUTS)
def test_no_table_is_written_over_what_the_readers_take(db, name):
    db.with_name(name).write_bytes(INPUTS[name])
    assert "looks like an input" in hustings(f"export posts --db db --out {name}").output


def test_a_list_is_not_replaced_by_a_result_with_its_columns(db):
    db.with_name("list.csv").write_text("author,party\nann,Left\n")
    sql = "SELECT author, party FROM politicians"
    assert "looks like an input" in hustings("query --db db --out list.csv", sql).output


QUERIES = [
    "SELECT author, party, ideology FROM posts",
    "SELECT round(-1e-9, 12), NULL, true, current_date, [1], {a: 1} AS b FROM range(9000)",
    "SELECT 1.50, TIME '20:00', 1e300, 'nan'::DOUBLE, '=1' AS \"=é\", 'a \"b\"\nc' AS lines",
    "SELECT NULL",
    "FROM posts LIMIT 0",
]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_result_replaces_any_earlier_one(db, ending):
    for sql in QUERIES:
        write_query(sql, db, f"out.{ending}", private=False)
    for name in DATABASE_EXPORTS:
        assert hustings(f"export {name} --db db --out out.{ending}").exit_code == 0
    for _ in range(2):
        write_query("SELECT author, party FROM politicians", db, f"out.{ending}", private=False)


def test_the_help_names_every_export():
    assert set(re.findall(r"[\w-]+", export_command.help)) >= DATABASE_EXPORTS.keys()


@pytest.mark.parametrize("output", ["", ">&-"])
def test_the_process_ends_quietly_and_leaves_no_folder(db, output):
    (temporary := db.with_name("temporary")).mkdir()
    launch = [sys.executable, "-c", "from hustings.services.cli import launch; launch()"]
    command = [*launch, "export", "posts", "--db", db, "--out", "posts.csv"]
    ended = subprocess.run(
        ["sh", "-c", f'exec "$@" {output}', "sh", *command],
        env=os.environ | {"TMPDIR": str(temporary)},
        capture_output=True,
        check=True,
    )
    assert b"Traceback" not in ended.stderr and not [*temporary.iterdir()]
    assert len(pd.read_csv("posts.csv")) == 101
