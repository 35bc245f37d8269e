"""The rules in a real scorer."""

import random
import threading
from datetime import timedelta
from itertools import groupby, pairwise

import numpy as np
import pytest
from hustings.schemas.alerts import Alert
from hustings.schemas.batches import Gap
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings import Settings
from hustings.services import fit
from hustings.services.alerts import alerting, backtest
from hustings.streaming import clock
from hustings.streaming.alerts import backtest as replaying
from hustings.streaming.alerts import growth, recent, terms, watch
from hustings.streaming.alerts.review import Review
from hustings.streaming.scorer import Backlog, Scorer
from hustings.streaming.store.alerts import snapshot

from tests.support import POLITICIANS, START, SUBJECTS, batch, post, rows, sentence, tiny_model

STORY = "reservoir burst flooding valley evacuation"
# One of these short posts places its author. test_shifts.py has the editions.
FROZEN = Settings().updated(ideology={"frozen": True, "min_terms": 3})


def chatter(since, until, pace=40, *, right=0.5, story="", name="a"):
    """Posts at an even pace a minute, nearly all by different people."""
    chance = random.Random(f"{name} {since}")
    return [
        post(
            f"{name}-{since}-{number}",
            f"citizen_{chance.randrange(50_000)}",
            story or sentence(chance, "Right" if chance.random() < right else "Left"),
            since + number / pace,
        )
        for number in range((until - since) * pace)
    ]


def in_order(*parts):
    return sorted((record for part in parts for record in part), key=lambda p: p["created_at"])


NIGHT = in_order(
    chatter(0, 70),
    chatter(40, 50, 80, story=STORY, name="story"),
    chatter(70, 90, right=0.9),
    chatter(100, 110),
)


def monitor(db, records, size=10**6, *, final=True, live=False, gaps=(), **sections):
    """Run the records through a scorer, and return the alerts that were delivered."""
    delivered = []
    with (
        Scorer(db, tiny_model(), FROZEN.updated(**sections), live=live) as scorer,
        alerting(scorer, delivered.append),
    ):
        stage = scorer.text_stage()
        for first in range(0, len(records), size):
            posts = batch(records[first : first + size])
            posts.receipt.gaps += gaps if first == 0 else []
            scorer.add(stage(posts))
            scorer.commit(final=final and first + size >= len(records))
    return delivered


def stored(db):
    return [Alert(**row) for row in rows(db, "FROM alerts")]


def figures(alerts):
    """All but the words."""
    wording = {"terms", "title", "message", "topic_label"}
    return sorted((alert.model_dump(exclude=wording) for alert in alerts), key=lambda a: a["id"])


def minute(moment):
    return (moment - START) / timedelta(minutes=1)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    db = tmp_path_factory.mktemp("night") / "night.duckdb"
    return db, monitor(db, NIGHT)


def test_each_alert_says_what_changed_and_why(night):
    db, delivered = night
    alerts = {alert.rule: alert for alert in stored(db)}
    fired = {rule: minute(alert.fired_at) for rule, alert in alerts.items()}
    assert fired == {"volume_spike": 45, "new_topic": 45, "ideology_shift": 75, "silence": 95}
    assert alerts["volume_spike"].message.startswith(
        "120 posts a minute from 20:40 to 20:45 UTC on 2024-06-01, 3.0 times the 40 of the"
    )
    for rule in ("volume_spike", "new_topic"):  # as the model spells them
        assert {term[:5] for term in alerts[rule].terms} == {word[:5] for word in STORY.split()}
    assert alerts["ideology_shift"].title == "Shift to the right"
    assert {"liberty", "faith", "thrift", "borders"} & {*alerts["ideology_shift"].terms}
    event, *later = delivered
    assert event.title.startswith("New topic") and event.message.endswith("Also: Volume spike.")
    assert event.notification == alerts["volume_spike"].notification
    assert [(alert.rule, alert.state) for alert in later] == [
        ("ideology_shift", "firing"),
        ("silence", "firing"),
        ("silence", "resolved"),
    ]
    assert rows(db, "FROM undelivered") == []


@pytest.mark.parametrize("size", [173, 1500])
def test_alerts_do_not_depend_on_commits(night, tmp_path, size):
    monitor(tmp_path / "db", NIGHT, size)
    assert figures(stored(tmp_path / "db")) == figures(stored(night[0]))
    assert [a.terms for a in stored(tmp_path / "db")] == [a.terms for a in stored(night[0])]


def rare_words(since, until, pace):
    """A story whose words few people share, so that another sample gives other terms."""
    chance = random.Random(since)
    words = ["".join(chance.choices("bcdfgklmnprtvz", k=7)) for _ in range(40)]
    posts = chatter(since, until, pace, story=STORY, name="rare")
    return [{**it, "text": f"tunnel collapse {' '.join(chance.sample(words, 4))}"} for it in posts]


@pytest.mark.parametrize("reach", [{"REACH_POSTS": 1500}, {"REACH_WINDOWS": 14}])
def test_terms_do_not_depend_on_commits_or_on_when_memory_is_tidied(tmp_path, monkeypatch, reach):
    """Windows are too busy to keep whole, and a story grows for longer than memory reaches."""
    limits = {"KEPT_PER_WINDOW": 110, "LOOSE_POSTS": 700, "LOOSE_BATCHES": 3} | reach
    for name, limit in limits.items():
        monkeypatch.setattr(recent, name, limit)
    monkeypatch.setattr(terms, "SAMPLE", 60)
    monkeypatch.setattr(growth, "OPENING", 100)
    records = in_order(
        chatter(0, 170, 20),
        chatter(170, 190, 20, right=0.95),
        chatter(150, 160, 40, story=STORY, name="story"),
        rare_words(65, 190, 3),
    )
    rules = {"growing_story": {"min_authors": 250}, "new_topic": {"min_share": 0.3}}
    sections = {"alerts": {"rules": rules}, "trackers": {"Dam": {"query": "reservoir"}}}
    found = []
    for size in (10**6, 1100, 290):
        monitor(tmp_path / str(size), records, size, **sections)
        found.append(stored(tmp_path / str(size)))
    assert {"growing_story", "tracker_appears", "ideology_shift"} <= {a.rule for a in found[0]}
    assert all(alert.terms for alert in found[0])
    assert found[0] == found[1] == found[2]


def test_restarts_neither_lose_nor_repeat_an_alert(night, tmp_path):
    cuts = [0, 1500, 2300, 2700, 3900, 4450, len(NIGHT)]
    delivered = [
        alert
        for first, last in pairwise(cuts)
        for alert in monitor(tmp_path / "db", NIGHT[first:last], final=last == len(NIGHT))
    ]
    assert figures(delivered) == figures(night[1])
    assert figures(stored(tmp_path / "db")) == figures(stored(night[0]))
    assert [a.terms for a in stored(tmp_path / "db")] == [a.terms for a in stored(night[0])]


@pytest.mark.parametrize("store", [{}, {"identities": "none"}, {"retention_days": 0.01}])
def test_the_backtest_equals_the_run_whatever_is_kept(night, tmp_path, store, monkeypatch):
    monkeypatch.setattr(replaying, "SLICE", 700)
    monitor(db := tmp_path / "db", NIGHT, 500, store=store)
    assert figures(backtest(db)) == figures(stored(db)) == figures(stored(night[0]))


def test_a_backtest_tries_other_rules_and_stores_nothing(night):
    rules = {"volume_spike": {"ratio": 4}, "silence": {"enabled": False}}
    alerts = backtest(night[0], Settings().updated(alerts={"rules": rules, "window_minutes": 2}))
    assert [(a.rule, minute(a.fired_at)) for a in alerts[:1]] == [("new_topic", 42)]
    assert {a.rule for a in alerts} == {"new_topic", "ideology_shift"}
    assert len(stored(night[0])) == 4


def test_a_backtest_that_needs_posts_which_were_not_kept_is_refused(tmp_path):
    monitor(tmp_path / "db", NIGHT[:900], store={"identities": "none"})
    with pytest.raises(SettingsError, match="keeps no posts"):
        backtest(tmp_path / "db", Settings().updated(alerts={"window_minutes": 2}))


def test_a_window_must_not_outlast_its_posts(tmp_path):
    with pytest.raises(SettingsError, match="kept for 60 minutes"):
        monitor(tmp_path / "db", [], store={"identities": "none"}, alerts={"window_minutes": 120})


def test_one_account_fakes_nothing(tmp_path):
    text = "liberty faith thrift patriots hospital doctors nurses"
    flood = [post(f"flood-{n}", "loud", text, 40 + n / 2000) for n in range(10_000)]
    assert monitor(tmp_path / "db", in_order(chatter(0, 60), flood)) == []


def test_a_spike_of_more_of_the_same_names_common_words_and_no_chance_or_fading_ones(tmp_path):
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfgklmnprtvz", k=7)) for _ in range(500)]
    common, rare = words[:8], words[8:]
    records = [
        record | {"text": " ".join([chance.choice(common), *chance.sample(rare, 4)])}
        for record in chatter(0, 30) + chatter(30, 35, 90)
    ]
    for record in records[:1200:2] + records[1200::4]:
        record["text"] += " eclipse"
    (alert,) = monitor(tmp_path / "db", records)
    assert len(alert.terms) == 6 and {*alert.terms} <= {*common}


def test_a_word_of_few_people_is_never_shown(tmp_path):
    secret = [post(f"x{n}", f"friend_{n % 2}", f"{STORY} zanzibar", 41) for n in range(60)]
    alerts = monitor(tmp_path / "db", in_order(NIGHT[:2900], secret))
    assert alerts and all(a.terms and "zanzibar" not in a.terms for a in alerts)


@pytest.mark.parametrize("removal", ["none", "forget", "delete"])
def test_the_words_of_removed_posts_are_never_shown(tmp_path, removal):
    secret = [post(f"x{n}", f"friend_{n}", "zanzibar", 31) for n in range(12)]
    with Scorer(db := tmp_path / "db", tiny_model(), FROZEN) as scorer, alerting(scorer):
        scorer.submit(batch(in_order(chatter(0, 33, 10), secret)))
        for record in secret[2:]:
            if removal == "forget":
                scorer.forget(record["author"])
            elif removal == "delete":
                scorer.submit(batch([{"notice": "delete", "id": record["id"]}]))
        scorer.submit(batch(chatter(33, 35, 50, story="dam") + chatter(35, 37, 10)))
    assert (alerts := stored(db))
    assert any("zanzibar" in alert.terms for alert in alerts) == (removal == "none")


@pytest.mark.parametrize("place", [0, 700])
def test_stray_dates_change_nothing(night, tmp_path, place):
    strays = [
        {**post(year, "stray", "hello there"), "created_at": f"{year}-01-02T00:00:00Z"}
        for year in (1970, 2025, 2099)
    ]
    alerts = monitor(tmp_path / "db", NIGHT[:place] + strays + NIGHT[place:], 600)
    assert [(a.rule, a.fired_at) for a in alerts] == [(a.rule, a.fired_at) for a in night[1]]
    assert figures(backtest(tmp_path / "db")) == figures(stored(tmp_path / "db"))


def test_old_posts_in_a_new_feed_do_not_make_its_start_a_spike(tmp_path):
    records = chatter(60, 80, 100)
    records[20:20] = chatter(0, 60, 2, name="old")
    assert monitor(tmp_path / "db", records) == []


@pytest.mark.parametrize("size", [600, 10**6])
def test_a_steady_file_in_any_order_is_quiet(tmp_path, size):
    records = chatter(0, 120, 60)
    random.Random(0).shuffle(records)
    assert monitor(tmp_path / "shuffled", records, size * 3) == []
    overlapping = chatter(0, 60, 20) + chatter(0, 120, 80, name="second")
    assert monitor(tmp_path / "two", overlapping, size) == []


def test_partitions_that_catch_up_one_by_one_are_no_spike(tmp_path):
    ahead, *behind = (chatter(0, 80, 15, name=name) for name in "abcd")
    records = ahead[:900] + [record for part in behind for record in part[:900]]
    records += in_order(*(part[900:] for part in (ahead, *behind)))
    assert monitor(tmp_path / "db", records, 900, live=True) == []


def test_a_file_that_starts_with_the_newest_post_is_judged(night, tmp_path):
    monitor(tmp_path / "db", NIGHT[::-1])
    assert "volume_spike" in {alert.rule for alert in stored(tmp_path / "db")}


def test_the_end_of_a_reported_outage_is_not_a_spike(tmp_path):
    records = chatter(0, 30) + chatter(30, 90, 3) + chatter(90, 110)
    gap = Gap("feed", "rate limit", START + timedelta(minutes=30), START + timedelta(minutes=90))
    assert monitor(tmp_path / "known", records, gaps=[gap]) == []
    assert [alert.rule for alert in monitor(tmp_path / "unknown", records)] == ["volume_spike"]


def test_a_late_post_counts_within_the_allowance(tmp_path):
    records = chatter(22, 46) + chatter(40, 45, 100, name="late") + chatter(46, 60)
    assert monitor(tmp_path / "a", records, 240, alerts={"lateness_seconds": 120})[0].value == 140
    assert monitor(tmp_path / "b", records, 240) == []


@pytest.mark.parametrize("size", [90, 10**6])
def test_stragglers_join_the_baseline_once_whatever_the_commits(tmp_path, size):
    """Their one author counts five times in each window. The stream's first is no baseline."""
    late = [{**record, "author": "slow"} for record in chatter(0, 30, 10, name="late")]
    monitor(db := tmp_path / "db", chatter(0, 32), final=False)
    monitor(db, late, size, final=False)
    (alert,) = monitor(db, chatter(32, 35) + chatter(35, 40, 100))
    assert alert.baseline == pytest.approx((30 * 40 + 5 * 5) / 30, abs=1e-4)


def test_changed_settings_resolve_what_they_orphan(tmp_path):
    monitor(db := tmp_path / "db", NIGHT[:2300], final=False)
    assert {alert.state for alert in stored(db)} == {"firing"}
    changed = {"window_minutes": 2, "rules": {"volume_spike": {"enabled": False}}}
    assert monitor(db, NIGHT[2300:3400], alerts=changed) == []
    assert {alert.state for alert in stored(db)} == {"resolved"}


class Live:
    """A live scorer whose wall clock the test moves."""

    def __init__(self, scorer, monkeypatch):
        self.scorer, self.stage, self.minute = scorer, scorer.text_stage(), 0.0
        monkeypatch.setattr(clock, "time", self)

    def monotonic(self):
        return self.minute * 60

    def time_ns(self):
        return round((START.timestamp() + self.monotonic()) * 1e6) * 1000

    def at(self, minute, records=()):
        self.minute = minute
        if records:
            self.scorer.add(self.stage(batch(records)))
        self.scorer.commit()


@pytest.fixture
def live(tmp_path, monkeypatch):
    with Scorer(tmp_path / "db", tiny_model(), FROZEN, live=True) as scorer, alerting(scorer):
        yield Live(scorer, monkeypatch)


def states(live):
    with live.scorer.store.cursor() as cursor:
        return cursor.sql("SELECT rule, state FROM alerts").fetchall()


def test_a_live_feed_that_stops_is_noticed_while_nothing_arrives(live):
    live.at(30, chatter(0, 30))
    live.at(35)
    assert states(live) == []
    live.at(35.5)
    assert states(live) == [("silence", "firing")]
    live.at(61, chatter(55, 61))
    assert states(live) == [("silence", "resolved")]


def test_lag_fires_when_a_run_falls_behind_and_stays_there(live):
    live.at(1, chatter(0, 1))
    live.at(5, chatter(1, 2))
    assert states(live) == []
    live.at(6.5, chatter(2, 3))
    assert states(live) == [("lag", "firing")]
    live.at(7, chatter(3, 7))
    assert states(live) == [("lag", "resolved")]


def test_a_replay_is_not_lag(live):
    for step in range(6):
        live.at(10_000 + step, chatter(2 * step, 2 * step + 2))
    assert states(live) == []


def test_lag_follows_what_kafka_reports(live):
    for now, seconds in enumerate([0, 150, 210]):
        live.scorer.behind(Backlog(10**6, seconds, None))
        live.at(now)
    assert states(live) == [("lag", "firing")]


SPIKE = in_order(chatter(0, 40), chatter(25, 28, 200, story=STORY, name="story"))
BY_THE_MINUTE = {"window_minutes": 1}


def collected(db, monkeypatch, collectors, history=0, **sections):
    """Each collector is (records, its period, its first time), in tenths of a minute."""
    settings = FROZEN.updated(alerts=BY_THE_MINUTE, **sections)
    with Scorer(db, tiny_model(), settings, live=True) as scorer, alerting(scorer):
        live, waiting = Live(scorer, monkeypatch), [[*records] for records, *_ in collectors]
        for tenth in range(history * 10, 401, 5):
            due = []
            for left, (_, period, first) in zip(waiting, collectors, strict=True):
                if tenth == history * 10 or (tenth - first) % period == 0:
                    now = post("", "", "", tenth / 10)["created_at"]
                    due += [record for record in left if record["created_at"] < now]
                    left[:] = [record for record in left if record["created_at"] >= now]
            live.at(tenth / 10, in_order(due))
    return stored(db)


@pytest.fixture(scope="module")
def spike(tmp_path_factory):
    monitor(db := tmp_path_factory.mktemp("spike") / "db", SPIKE, alerts=BY_THE_MINUTE)
    assert {alert.rule for alert in stored(db)} == {"volume_spike", "new_topic"}
    return figures(stored(db))


@pytest.mark.parametrize("store", [{}, {"identities": "none"}])
def test_a_collector_that_appends_every_two_minutes(spike, tmp_path, monkeypatch, store):
    alerts = collected(tmp_path / "db", monkeypatch, [(SPIKE, 20, 0)], history=20, store=store)
    assert figures(alerts) == spike
    assert figures(backtest(tmp_path / "db", Settings().updated(alerts=BY_THE_MINUTE))) == spike


def test_two_collectors_that_append_at_different_moments(spike, tmp_path, monkeypatch):
    collectors = [(SPIKE[::2], 5, 0), (SPIKE[1::2], 30, 5)]
    alerts = collected(tmp_path / "db", monkeypatch, collectors, history=18)
    assert [(a.rule, a.fired_at) for a in alerts if a.rule == "volume_spike"] == [
        (a["rule"], a["fired_at"]) for a in spike if a["rule"] == "volume_spike"
    ]
    assert [a.value for a in alerts if a.rule == "volume_spike"] == [240]
    assert {alert.rule for alert in alerts} == {"volume_spike", "new_topic"}


@pytest.mark.parametrize("store", [{}, {"identities": "none"}])
def test_commits_go_on_while_a_busy_window_is_judged(spike, tmp_path, monkeypatch, store):
    """Each review is held up for three commits, which bring further windows."""
    go_on, held, review = threading.Semaphore(0), [], Review.__call__

    def slow(self, *asks):
        if threading.current_thread() is not threading.main_thread():
            held.append(self.until)
            assert go_on.acquire(timeout=30)
        return review(self, *asks)

    def release(commit):
        if commit.store.commit % 3 == 0:
            go_on.release()
            watching._watch.close()

    monkeypatch.setattr(watch, "MANY_POSTS", 0)
    monkeypatch.setattr(Review, "__call__", slow)
    settings = FROZEN.updated(alerts=BY_THE_MINUTE, store=store)
    with (
        Scorer(db := tmp_path / "db", tiny_model(), settings, live=True) as scorer,
        alerting(scorer) as watching,
    ):
        scorer.subscribe(after_commit=release)
        live = Live(scorer, monkeypatch)
        for _, records in groupby(SPIKE, lambda record: record["created_at"][:16]):
            live.at(live.minute + 1, [*records])
        go_on.release()
        scorer.commit(final=True)
    assert len(held) > 5 and max(np.diff(held)) > 1
    assert figures(stored(db)) == spike and all(alert.terms for alert in stored(db))
    assert figures(backtest(db, settings)) == spike


def test_a_busy_window_is_judged_as_it_stood_before_an_update(live, tmp_path, monkeypatch):
    """The update moves every post to an area that the baseline does not have."""
    chance = random.Random(1)
    speeches = [
        post(f"{member['author']}-{n}", member["author"], sentence(chance, member["party"]))
        for member in POLITICIANS
        for n in range(60)
    ]
    seeds = [{"topic": f"New {topic}", "text": words} for topic, words in SUBJECTS.items()] * 40
    fit(speeches, POLITICIANS, "Left,Right", seeds=seeds).save(path := tmp_path / "new.model")
    monkeypatch.setattr(watch, "MANY_POSTS", 0)
    live.at(31, chatter(0, 31))
    live.scorer.commit(final=True)
    live.minute = 36
    live.scorer.add(live.stage(batch(chatter(31, 36))))
    live.scorer.update(str(path))
    live.scorer.commit(final=True)
    assert states(live) == []


@pytest.mark.parametrize("identities", ["pseudonyms", "none"])
def test_a_snapshot_does_not_see_later_commits(tmp_path, identities):
    counts = "SELECT (SELECT count(*) FROM internal.posts), sum(posts) FROM internal.minutes"
    settings = FROZEN.updated(store={"identities": identities})
    with Scorer(tmp_path / "db", tiny_model(), settings) as scorer:
        scorer.submit(batch(SPIKE[:10]))
        with snapshot(scorer.store) as cursor:
            scorer.submit(batch(SPIKE[10:30]))
            assert cursor.sql(counts).fetchall() == [(10, 10)]


def test_a_slow_collector_is_silent_once_and_its_spike_is_found(spike, tmp_path, monkeypatch):
    alerts = collected(tmp_path / "db", monkeypatch, [(SPIKE, 100, 0)], history=20)
    assert [a.state for a in alerts if a.rule == "silence"] == ["resolved"]
    assert figures(a for a in alerts if a.rule != "silence") == spike


def test_a_steady_feed_that_stops_is_noticed_at_once(tmp_path, monkeypatch):
    (alert,) = collected(tmp_path / "db", monkeypatch, [(chatter(0, 38), 5, 0)], history=36)
    assert (alert.rule, minute(alert.fired_at)) == ("silence", 39)


def test_a_backfill_raises_nothing(live):
    """It holds the live posts up for minutes, and its story is new to the sampler."""
    old = in_order(chatter(-900, -870), chatter(-880, -870, 80, story=STORY, name="story"))
    live.at(40, chatter(0, 40))
    for part in range(10):
        live.at(40.1 + part, old[200 * part : 200 * part + 200])
    for now in range(50, 71, 5):
        live.at(now, chatter(40 if now == 50 else now - 5, now))
    assert states(live) == []


def test_a_backfill_among_the_first_live_posts_raises_nothing(live):
    old = in_order(chatter(-900, -860), chatter(-870, -860, 80, story=STORY, name="story"))
    live.at(2, chatter(0, 1) + old + chatter(1, 2))
    live.at(6, chatter(2, 6))
    assert states(live) == []
