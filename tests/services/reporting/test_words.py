from collections import Counter

import duckdb
import pytest
from click.testing import CliRunner
from hustings.schemas.errors import SettingsError
from hustings.services import query, word_counts
from hustings.services.cli import main

from tests.support import post, score, stream


@pytest.fixture
def db(tmp_path):
    posts = stream(600, minutes=180)
    score(tmp_path / "db", posts[:300], posts[300:])
    return tmp_path / "db", posts


def counted(table):
    return dict(zip(table["word"].to_pylist(), table["uses"].to_pylist(), strict=True))


def spoken(posts):
    return Counter(word for post in posts for word in post["text"].split())


def test_counts_are_those_of_the_texts(db):
    path, posts = db
    found, expected = counted(word_counts(path)), spoken(posts)
    assert len(found) > 30 and found == {word: expected[word] for word in found}
    assert [*found.values()] == sorted(found.values(), reverse=True)


def test_a_period_widens_to_whole_hours(db):
    path, posts = db
    found = counted(word_counts(path, since="2024-06-01T23:20+02:00", until="2024-06-01 21:21"))
    assert found["hospital"] == spoken(posts[200:400])["hospital"]
    assert len(word_counts(path, "topic,side", since="2025-01-01")) == 0


def test_any_breakdown_adds_up_to_the_whole(db, monkeypatch):
    monkeypatch.setattr("hustings.streaming.store.reading.BATCH_ROWS", 3)
    table = word_counts(db[0], "hour,topic,role,party,platform,side").to_pandas()
    assert table.groupby("word").uses.sum().to_dict() == counted(word_counts(db[0]))
    assert table.hour.nunique() == 3 and set(table.role) == {"public"}
    labels = query("SELECT topic_label FROM posts ORDER BY serial", db[0])[0].to_pylist()
    expected = Counter(
        label for label, row in zip(labels, db[1], strict=True) if "hospital" in row["text"]
    )
    assert table.query("word == 'hospital'").groupby("topic_label").uses.sum().to_dict() == expected
    assert table.query("word == 'liberty'").groupby("side").uses.sum().idxmax() == "right"


def test_a_stem_with_two_numbers_is_one_word(db):
    before = counted(word_counts(db[0]))
    with duckdb.connect(db[0]) as connection:
        connection.execute(
            "UPDATE internal.vocabulary SET key = (SELECT key FROM internal.vocabulary WHERE "
            "word = 'nurses'), word = 'nurses' WHERE word = 'doctors'"
        )
    after = counted(word_counts(db[0]))
    assert after["nurses"] == before["nurses"] + before["doctors"] and "doctors" not in after


def test_a_rare_word_is_never_listed(tmp_path):
    score(tmp_path / "db", [*stream(50), post("x", "ann", "hospital visit with Quennell")])
    assert "quennell" not in counted(word_counts(tmp_path / "db"))


def test_the_command_writes_the_top_words(db, tmp_path):
    out = tmp_path / "words.csv"
    arguments = ["words", "--db", db[0], "--by", "hour", "--top", "2", "--out", out]
    assert CliRunner().invoke(main, [*map(str, arguments)]).exit_code == 0
    header, *lines = out.read_text().splitlines()
    assert header == "hour,word,uses" and len(lines) == 6


def test_an_unknown_column_is_named(db):
    with pytest.raises(SettingsError, match="'author'"):
        word_counts(db[0], ["author"])
