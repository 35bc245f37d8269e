"""A post's policy area stands apart from its story, in every figure."""

import dataclasses
import random

import numpy as np
import pytest
from hustings.models.topics.checking import correction
from hustings.schemas.settings import Settings
from hustings.services import report, run, word_counts
from hustings.streaming.scorer import Scorer
from hustings.streaming.stages import TextStage

from tests.support import SUBJECTS, batch, post, rows, stream, tiny_model

CONFUSIONS = np.array([[120, 10, 40], [5, 100, 5], [30, 0, 90]])
DAY = "topic_windows('1 day')"


def news():
    """Health and schools, then a story about a hospital, and some posts about nothing."""
    chance, posts = random.Random(0), stream(3000, authors=300, minutes=60)
    for number in range(2000, 3000, 3):
        health = " ".join(chance.sample(SUBJECTS["Health"].split(), 3))
        posts[number]["text"] = f"Brimley Zorvath scandal {health}"
    idle = [post(f"idle{n}", "ann", f"zork{n} blarg{n} quux{n}", 59) for n in range(40)]
    return [*posts, *idle, post("short", "bo", "hospital", 59)]


def checked_model():
    topics = dataclasses.replace(tiny_model().topics, confusions=CONFUSIONS)
    return dataclasses.replace(tiny_model(), topics=topics)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("areas") / "a.duckdb"
    run(news(), path, checked_model(), frozen=True)
    return path


def sizes(db):
    found = rows(db, "SELECT area, count(*) AS posts FROM posts GROUP BY ALL")
    return {row["area"]: row["posts"] for row in found}


def test_a_story_keeps_its_posts_in_their_area(db):
    health = sum(any(w in p["text"] for w in SUBJECTS["Health"].split()) for p in news()) - 1
    assert sizes(db) == {"Health": health, "Schools": 3000 - health, None: 41}
    (story,) = rows(db, "FROM topics WHERE topic_label ILIKE '%zorvath%' AND posts > 200")
    assert story["areas"] == "Health 100%"
    (area,) = rows(db, "FROM topics WHERE topic_label = 'Health'")
    assert area["posts"] <= health - story["posts"] and area["area_posts"] == health
    (window,) = rows(db, f"FROM {DAY} WHERE topic_label = 'Health'")
    (people,) = rows(db, "SELECT count(DISTINCT author) AS n FROM posts WHERE area = 'Health'")
    assert (window["posts"], window["authors"]) == (health, people["n"])
    assert rows(db, "SELECT sum(posts)::INT AS n FROM volume('1 day')") == [{"n": 3041}]


def test_every_reader_corrects_the_shares_alike(db):
    counts = [sizes(db)[area] for area in ("Health", "Schools", None)]
    expected = (correction(CONFUSIONS) @ counts)[:2] / 3040
    assert abs(expected[0] - counts[0] / 3040) > 0.05
    shares = rows(db, f"SELECT citizen_salience AS share FROM {DAY} WHERE known ORDER BY topic")
    assert [row["share"] for row in shares] == pytest.approx(expected)
    salience = report(db).tables["salience"].sort_by("topic").to_pylist()
    assert [row["salience"] for row in salience if row["known"]] == pytest.approx(expected)


def test_an_area_has_the_words_of_its_stories(db):
    words = word_counts(db, by="area").to_pylist()
    assert [row["area"] for row in words if row["word"] == "zorvath"] == ["Health"]


def test_the_scorer_overrules_an_agent_with_other_settings(tmp_path):
    with Scorer(tmp_path / "a.duckdb", tiny_model(), Settings()) as scorer:
        deaf = Settings().updated(topics={"ignore": SUBJECTS["Health"].split()})
        scorer.add(TextStage(tiny_model(), deaf, scorer.identity)(batch(stream(50))))
        scorer.commit(final=True)
    assert sizes(tmp_path / "a.duckdb").keys() == {"Health", "Schools"}
