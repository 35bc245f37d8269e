"""A post's policy area stands apart from its story, in every figure."""

import dataclasses
import random
from collections import Counter

import numpy as np
import pytest
from hustings.models.text import Analyzer
from hustings.models.topics import fit_topics
from hustings.models.topics.checking import correction
from hustings.schemas.settings import Settings
from hustings.services import report, run, update, word_counts
from hustings.streaming.scorer import Scorer
from hustings.streaming.stages import TextStage

from tests.streaming.alerts.test_watch import chatter, monitor, stored
from tests.support import SUBJECTS, batch, post, rows, stream, tiny_model

CONFUSIONS = np.array([[120, 10, 40], [5, 100, 5], [30, 0, 90]])
DAY = "topic_windows('1 day')"


def news():
    """Health and schools, then a story about a hospital, and some posts about nothing."""
    chance, posts = random.Random(0), stream(3000, authors=30_000, minutes=60)
    for number in range(2000, 3000, 3):
        health = " ".join(chance.sample(SUBJECTS["Health"].split(), 3))
        posts[number]["text"] = f"Brimley Zorvath scandal {health}"
    idle = [post(f"idle{n}", f"a{n}", f"zork{n} blarg{n} quux{n}", 59) for n in range(40)]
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


def reseeded(tmp_path):
    """Schools goes, Health stays, and Teaching comes before it."""
    words = [*SUBJECTS["Schools"].split(), *SUBJECTS["Health"].split()]
    topics = fit_topics(words, ["Teaching"] * 8 + ["health"] * 8, None, Analyzer())
    dataclasses.replace(tiny_model(), topics=topics).save(tmp_path / "new.model")
    return tmp_path / "new.model"


def test_an_update_gives_the_areas_of_a_run_that_always_had_them(tmp_path):
    db, fresh, new = tmp_path / "a.duckdb", tmp_path / "b.duckdb", reseeded(tmp_path)
    run(news()[:2500], db, checked_model(), frozen=True)
    before = {row["topic_label"]: row for row in rows(db, "FROM topics")}
    update(new, db)
    run(news()[2500:], db, checked_model())
    run(news(), fresh, new, frozen=True)
    for sql in (
        "SELECT topic_label, area, probability FROM posts ORDER BY serial",
        f"SELECT topic_label, posts, citizen_salience FROM {DAY} ORDER BY ALL",
    ):
        assert rows(db, sql) == rows(fresh, sql)
    said = (word_counts(path, by="area").to_pylist() for path in (db, fresh))
    ours, theirs = (
        Counter({(w["area"], w["word"][:4]): w["uses"] for w in words}) for words in said
    )
    # Each model has its own spellings, and a word counts only once a few people have used it.
    differences = (ours - theirs) + (theirs - ours)
    assert [word for word, uses in differences.items() if uses > 5] == []
    after = {row["topic_label"]: row for row in rows(db, "FROM topics")}
    assert after["health"]["topic"] == before["Health"]["topic"]
    assert after["Teaching"]["topic"] > max(row["topic"] for row in before.values())
    assert (after["Schools"]["retired"], after["Schools"]["area_posts"]) == (True, 0)


def test_a_new_area_is_no_surge(tmp_path):
    monitor(db := tmp_path / "a.duckdb", chatter(0, 40))
    update(reseeded(tmp_path), db)
    monitor(db, chatter(40, 60))
    assert "Teaching" in sizes(db) and stored(db) == []


def test_topic_settings_may_change_and_then_carry_over(tmp_path):
    db, posts = tmp_path / "a.duckdb", stream(90)
    deaf = Settings().updated(topics={"ignore": SUBJECTS["Health"].split()})
    for first, settings in ((0, None), (30, deaf), (60, None)):
        run(posts[first : first + 30], db, tiny_model(), settings=settings)
    health = "SELECT DISTINCT serial // 30 AS run FROM posts WHERE area = 'Health'"
    assert rows(db, health) == [{"run": 0}]
