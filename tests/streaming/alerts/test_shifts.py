"""Shifts, crossings and copies in a real scorer, and across a change of scale."""

import functools
import random
import zlib
from contextlib import contextmanager

import duckdb
import numpy as np
import pytest
from hustings.services import fit, update
from hustings.services.alerts import alerting, backtest
from hustings.streaming import editions
from hustings.streaming.alerts import recent
from hustings.streaming.results import gauge
from hustings.streaming.scorer import Scorer
from msgspec import json

from tests.streaming.alerts.test_watch import FROZEN, figures, in_order, minute, stored
from tests.support import POLITICIANS, SIDES, batch, post, rows, sentence

OTHERS = "lag", "silence", "new_topic", "topic_surge", "growing_story", "topic_shift"
RULES = {name: {"enabled": False} for name in OTHERS} | {"ideology_shift": {"cooldown_minutes": 30}}
SETTINGS = FROZEN.updated(alerts={"rules": RULES, "group_minutes": 0})
TRACKED = SETTINGS.updated(trackers={"Ballots": {"query": "ballot"}})


@functools.cache
def model(order="Left,Right"):
    chance = random.Random(1)
    speeches = [
        post(f"{member['author']}-{n}", member["author"], sentence(chance, member["party"]))
        for member in POLITICIANS
        for n in range(60)
    ]
    return fit(speeches, POLITICIANS, order, seeds="none")


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """A model that turns every score round."""
    model("Right,Left").save(path := tmp_path_factory.mktemp("mirror") / "mirror.model")
    return str(path)


def crowd(since, until, right, pace=30, people=None, more="", name="a"):
    """Each post has words of its own, so that it is no copy. By default, everybody is new."""
    chance = random.Random(f"{name} {since}")
    posts = []
    for number in range((until - since) * pace):
        person = chance.randrange(people) if people else f"{name}{since}_{number}"
        rightist = person < right * people if people else chance.random() < right
        words = chance.choices(SIDES["Right" if rightist else "Left"].split(), k=5)
        words += ["".join(chance.choices("bcdfgklmnprtvz", k=6)) for _ in range(8)]
        text = " ".join([*words, more])
        posts.append(post(f"{name}-{since}-{number}", f"p{person}", text, since + number / pace))
    return posts


@contextmanager
def running(db, settings=SETTINGS, live=False):
    """Gives a function that commits records, with the scorer as its attribute."""
    with Scorer(db, model(), settings, live=live) as scorer, alerting(scorer):

        def feed(records=(), final=False):
            if records:
                scorer.add(scorer.text_stage()(batch(records)))
            scorer.commit(final=final)

        feed.scorer = scorer
        yield feed


def run(db, records, settings=SETTINGS):
    with running(db, settings) as feed:
        feed(records, final=True)
    return stored(db)


def told(alerts):
    return [(alert.title, minute(alert.fired_at), alert.edition) for alert in alerts]


def test_a_shift_has_the_figures_of_the_chart(tmp_path):
    (alert,) = run(db := tmp_path / "db", crowd(0, 30, 0.3) + crowd(30, 35, 0.8))
    *before, now = (row["ideology"] for row in rows(db, "FROM windows('5 minutes')"))
    assert (alert.value, alert.baseline) == pytest.approx((now, np.mean(before)), abs=0.002)
    assert (alert.edition, alert.speakers) == (0, None)  # nobody posted twice


@pytest.mark.parametrize("speakers", ["same", "different"])
def test_a_shift_says_who_is_speaking(tmp_path, speakers):
    later = {
        "same": crowd(20, 25, 1, 100, people=1500),
        "different": in_order(crowd(20, 25, 0.3, 50, people=1500), crowd(20, 25, 1, 50, name="b")),
    }
    (alert,) = run(tmp_path / "db", crowd(0, 20, 0.3, 100, people=1500) + later[speakers])
    assert alert.speakers == speakers and f"{speakers} people are" in alert.message.lower()
    assert figures(backtest(tmp_path / "db", SETTINGS)) == figures([alert])


def test_a_paste_campaign_is_copies_and_no_shift(tmp_path):
    text = f"{SIDES['Right']} forever"
    pasted = [post(f"x{n}", f"fresh_{n}", text, 30 + n / 60) for n in range(300)]
    pasted[7]["text"] += " zanzibar"
    (alert,) = run(db := tmp_path / "db", in_order(crowd(0, 40, 0.3, 100), pasted))
    assert (alert.kind, alert.authors, alert.baseline) == ("copies", 298, 0)
    assert alert.value == pytest.approx(298 / 800) and "298 people, or 37." in alert.message
    assert alert.terms and "zanzibar" not in alert.terms
    assert figures(backtest(db, SETTINGS)) == figures([alert])


@pytest.mark.parametrize("store", [{}, {"identities": "none"}, {"retention_days": 1}])
def test_a_new_scale_raises_nothing_and_hides_nothing(tmp_path, mirror, store):
    with running(db := tmp_path / "db", TRACKED.updated(store=store)) as feed:
        feed(crowd(0, 31, 0.8, more="ballot"))
        feed.scorer.update(mirror)
        feed(crowd(31, 35, 0.8, more="ballot") + crowd(35, 40, 0.2, more="ballot"), final=True)
    assert told(alerts := stored(db)) == [
        ("Shift to the right", 40, 1),
        ("Crossed to the right: Ballots", 40, 1),
    ]
    assert figures(backtest(db, TRACKED)) == figures(alerts)


def test_a_side_from_long_ago_is_carried_to_a_new_scale(tmp_path, mirror):
    with running(db := tmp_path / "db", TRACKED) as feed:
        feed(in_order(crowd(0, 101, 0.5, 4), crowd(0, 10, 0.9, 6, more="ballot", name="b")))
        feed.scorer.update(mirror)
        feed(
            in_order(crowd(101, 110, 0.5, 4), crowd(105, 110, 0, 6, more="ballot", name="b")), True
        )
    crossings = [alert for alert in stored(db) if alert.kind == "tracker_crossing"]
    assert told(crossings) == [("Crossed to the right: Ballots", 110, 1)]


def test_a_firing_shift_outlasts_a_stopped_update(tmp_path, mirror):
    """On the old scale its baseline would lie just where the new windows do."""
    with running(db := tmp_path / "db") as feed:
        feed(crowd(0, 30, 0.8) + crowd(30, 36, 0.2))
    update(mirror, db)
    (alert,) = run(db, crowd(36, 45, 0.2))
    assert (alert.title, alert.edition, alert.state) == ("Shift to the left", 0, "firing")


@pytest.mark.parametrize("killed", [False, True])
def test_other_rules_go_on_while_shifts_wait_for_the_rescoring(
    tmp_path, mirror, monkeypatch, caplog, killed
):
    monkeypatch.setattr(editions, "FILE_SLICE", 200)
    monkeypatch.setattr(Scorer, "_renew", lambda *_: None)  # as on live input
    db = tmp_path / "db"

    def finish(feed):
        while feed.scorer.store.facts["to_rescore"]:
            feed()

    with running(db) as feed:
        feed(crowd(0, 31, 0.8, people=300))
        feed.scorer.update(mirror)
        feed(crowd(31, 35, 0.8, people=300) + crowd(35, 41, 0.1, 100))
        with feed.scorer.store.cursor() as cursor:
            assert cursor.sql("SELECT rule FROM alerts").fetchall() == [("volume_spike",)]
        if not killed:
            finish(feed)
    if killed:
        assert [alert.rule for alert in backtest(db, SETTINGS)] == ["volume_spike"]
        assert "being rescored" in caplog.text
        with running(db) as feed:
            finish(feed)
    assert told(stored(db)) == [("Shift to the right", 40, 1), ("Volume spike", 40, 1)]


@pytest.mark.parametrize("room", [0, 1500])
def test_a_file_has_the_same_alerts_however_long_it_waits_for_an_edition(
    tmp_path, mirror, monkeypatch, room
):
    """With little room, the other rules go ahead, and the shifts follow a slice at a time."""
    monkeypatch.setattr(editions, "FIRST_ON_FILES", 1000)
    moods = [(0, 70, 0.3, 20), (70, 90, 0.9, 20), (90, 100, 0.9, 60), (100, 230, 0.1, 10)]
    records = [record for mood in moods for record in crowd(*mood, more="ballot")]

    def alerts(db):
        with running(db, TRACKED.updated(ideology={"frozen": False})) as feed:
            for first in range(0, len(records), 550):
                feed(records[first : first + 550])
                feed.scorer.commit_if_due()
            feed.scorer.update(mirror)
            feed(final=True)
        return stored(db)

    at_once = alerts(tmp_path / "at once")
    monkeypatch.setattr(recent, "MOST_UNJUDGED", room)
    monkeypatch.setattr(gauge, "SLICE", 150)
    assert alerts(tmp_path / "in slices") == at_once
    edition = {alert.kind: alert.edition for alert in at_once}
    assert edition["volume_spike"] + 1 == edition["ideology_shift"] == edition["tracker_crossing"]


def test_alerts_that_wait_for_an_edition_keep_their_terms_across_a_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(editions, "FIRST_ON_FILES", 1000)
    monkeypatch.setattr(recent, "LOOSE_POSTS", 500)
    settings = SETTINGS.updated(ideology={"frozen": False})
    records = crowd(0, 70, 0.3) + crowd(70, 80, 0.9, 90, more="ballot") + crowd(80, 90, 0.9)

    def alerts(db, *parts):
        for part in parts:
            with running(db, settings) as feed:
                for first in range(0, len(part), 550):
                    feed(part[first : first + 550])
                    feed.scorer.commit_if_due()
                feed(final=part is parts[-1])
        return stored(db)

    unbroken = alerts(tmp_path / "unbroken", records)
    assert {alert.kind for alert in unbroken if alert.terms} == {"volume_spike", "ideology_shift"}
    assert alerts(tmp_path / "stopped", records[:3200], records[3200:]) == unbroken


def test_posts_beyond_the_horizon_are_no_baseline(tmp_path, mirror):
    with running(db := tmp_path / "db", SETTINGS.updated(store={"terms_horizon": 300})) as feed:
        for start in range(0, 40, 5):
            feed(crowd(start, start + 5, 0.8))
        feed.scorer.update(mirror)
        feed(crowd(40, 45, 0.8) + crowd(45, 50, 0.2), final=True)
        assert feed.scorer.store.facts["rescored_from"]
    assert told(stored(db)) == told(backtest(db, SETTINGS)) == [("Shift to the right", 50, 1)]


def test_rows_and_a_baseline_of_format_1_are_compared_only_with_their_like(tmp_path):
    with running(db := tmp_path / "db") as feed:
        feed(crowd(0, 20, 0.2) + crowd(20, 62, 0.9))
    with duckdb.connect(db) as database:
        database.execute(
            "UPDATE internal.posts SET standing = NULL, model_terms = NULL, ideology = ideology / 3"
        )
        state, cells = database.sql("SELECT state, cells FROM internal.judge").fetchall()[-1]
        state = {k: v for k, v in json.decode(state).items() if k not in ("edition", "measured")}
        cells = np.frombuffer(zlib.decompress(cells), "<i8").reshape(-1, 10)[:, :8]
        cells = zlib.compress((cells // [1, 1, 1, 1, 1, 1, 3, 9]).tobytes())
        database.execute(
            "UPDATE internal.judge SET state = ?, cells = ?, columns = 8",
            [json.encode(state), cells],
        )
    slogans = [post(f"x{n}", f"x{n}", SIDES["Left"], 62 + n / 10) for n in range(280)]
    alerts = run(db, in_order(crowd(62, 85, 0.9) + crowd(85, 90, 0.2), slogans))
    expected = [("Shift to the right", 25, 0), ("Shift to the left", 90, 0)]
    assert told(alerts) == told(backtest(db, SETTINGS)) == expected
