"""The rules on drawn sums, which reach any pace in no time."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings import Settings
from hustings.streaming.alerts.judge import Judge
from hustings.streaming.alerts.wording import alerts_for
from hustings.streaming.clock import MINUTE
from hustings.streaming.results.cells import UNIT, no_cells
from hustings.streaming.results.topics import StoredTopic, Topics
from hustings.streaming.results.trends import deviance
from scipy import stats

WIDTH = 5 * MINUTE
SHARES = np.array([0.3, 0.25, 0.15, 0.1, 0.1, 0.1, 0, 0])  # the last two are discovered topics
PACES = [10, 1000, 500_000]  # posts a minute


def steady(pace, windows=60):
    """Posts per window and topic, and their mean position."""
    return np.tile(5 * pace * SHARES, (windows, 1)), np.zeros((windows, len(SHARES)))


def drawn(rates, means, seed=0):
    chance, rows = np.random.default_rng(seed), []
    for window, (counts, centres) in enumerate(zip(chance.poisson(rates), means, strict=True)):
        cells = []
        for topic in np.flatnonzero(counts):
            n = counts[topic]
            mean = chance.normal(centres[topic], n**-0.5)
            squares = n * mean**2 + (chance.chisquare(n - 1) if n > 1 else 0)
            cells.append([window, topic, n, n, n, n, n * mean * UNIT, squares * UNIT**2, n, 0])
        if cells:
            rows += [[window, -1, *np.sum(cells, axis=0)[2:]], *cells]
    return np.array(rows).astype(np.int64)


def topics(merges, born=0):
    ids = range(len(SHARES))
    columns = [
        ids,
        ids,
        [f"Topic {id}" for id in ids],
        [id < 6 for id in ids],
        ["" for id in ids],
        [born * WIDTH if id >= 6 else None for id in ids],
        [merges[id][0] if id in merges else None for id in ids],
        [merges[id][1] * WIDTH if id in merges else None for id in ids],
        [False for id in ids],
    ]
    return Topics(lambda sql: pa.table(columns, names=StoredTopic._fields))


def judged(rates, means, *, seed=0, step=None, gaps=(), merges=None, born=0, sent=None, **rules):
    """The alerts, each in its last state. Notifications go to `sent`, with their window."""
    judge = Judge(Settings().updated(alerts={"rules": rules}).alerts)
    judge.begin(0)
    cells, known, alerts = drawn(rates, means, seed), topics(merges or {}, born), []
    edges = [*range(0, len(rates), step or len(rates)), len(rates)]
    for since, until in itertools.pairwise(edges):
        part = cells[(cells[:, 0] >= since) & (cells[:, 0] < until)]
        alerts += alerts_for(judge.advance(part, until, known, gaps), judge, known.labels, {})
        if sent is not None:
            sent += [(until - 1, due) for due in judge.state.notifications.take(until * WIDTH)]
    return [*{alert.id: alert for alert in alerts}.values()]


def window_of(moment):
    """The window that ends at this moment."""
    return round(moment.timestamp() / 300) - 1


def brief(alerts):
    return [(alert.rule, alert.topic, window_of(alert.fired_at)) for alert in alerts]


def test_deviance_is_the_g_test():
    expected = stats.power_divergence([40, 200], [240 / 13, 240 * 12 / 13], lambda_=0).statistic
    assert deviance(np.array([40]), np.array([200]), 1 / 12) == pytest.approx([expected])


@pytest.mark.parametrize("pace", PACES)
def test_a_week_with_a_daily_rhythm_gives_one_false_alert_at_most(pace):
    rates, means = steady(pace, 7 * 288)
    rates *= 1 + 0.8 * np.cos(np.arange(len(rates)) / 288 * 2 * np.pi)[:, None]
    assert len(judged(rates, means)) <= 1


@pytest.mark.parametrize("pace", PACES)
def test_a_spike_fires_with_its_figures_and_is_no_surge(pace):
    rates, means = steady(pace)
    rates[30:34] *= 4
    (alert,) = judged(rates, means)
    assert brief([alert]) == [("volume_spike", None, 30)]
    assert (alert.value, alert.baseline) == pytest.approx((4 * pace, pace), rel=0.15)
    assert (alert.state, window_of(alert.resolved_at)) == ("resolved", 34)


@pytest.mark.parametrize("pace", PACES)
def test_a_fivefold_surge_fires_within_two_windows(pace):
    rates, means = steady(pace)
    rates[30:36, 2] *= 5
    for seed in range(10):
        ((rule, topic, window),) = brief(judged(rates, means, seed=seed))
        assert (rule, topic) == ("topic_surge", 2) and window in (30, 31)


@pytest.mark.parametrize(("pace", "by"), [(10, 0.8), (1000, 0.3), (500_000, -0.3)])
def test_a_shift_fires_within_two_windows(pace, by):
    rates, means = steady(pace)
    means[30:] += by
    (alert,) = judged(rates, means, topic_shift={"enabled": False})
    assert window_of(alert.fired_at) in (30, 31)
    assert alert.value - alert.baseline == pytest.approx(by, rel=0.3)
    assert alert.title == f"Shift to the {'right' if by > 0 else 'left'}"


def test_a_certain_but_tiny_change_is_no_alert():
    rates, means = steady(500_000)
    rates[30:] *= 1.3
    rates[30:, 3] *= 1.5
    means[30:] += 0.1
    assert judged(rates, means) == []


def test_a_shift_within_one_topic_names_it():
    rates, means = steady(1000)
    means[30:, 4] -= 0.6
    assert brief(judged(rates, means)) == [("topic_shift", 4, 30)]


def test_a_shift_of_the_whole_stream_is_one_alert():
    rates, means = steady(1000)
    means[30:36] += 0.6
    assert brief(judged(rates, means)) == [("ideology_shift", None, 30)]


def test_a_topic_does_not_surge_because_the_others_fall_silent():
    rates, means = steady(1000)
    rates[30:, 1:] *= 0.05
    assert judged(rates, means) == []


def test_a_new_topic_fires_once_but_not_as_the_stream_starts():
    rates, means = steady(1000)
    rates[1:, 6], rates[30:, 7] = 800, 800
    assert brief(judged(rates, means)) == [("new_topic", 7, 30)]


@pytest.mark.parametrize("step", [1, None])
def test_a_merge_is_not_a_surge(step):
    rates, means = steady(1000)
    rates[:30, 6:], rates[30:, 6] = [100, 900], 1000
    means[:30, 7], means[30:, 6] = 1, 0.9
    assert judged(rates, means, merges={7: (6, 30)}, step=step) == []
    assert ("topic_surge", 6, 30) in brief(judged(rates, means))


def test_a_later_merge_does_not_hide_a_surge():
    rates, means = steady(1000)
    rates[:45, 6:], rates[45:, 6] = [100, 900], 1000
    rates[30:33, 6] = 600
    assert brief(judged(rates, means, merges={7: (6, 45)})) == [("topic_surge", 6, 30)]


def test_the_end_of_a_known_outage_is_not_a_spike():
    rates, means = steady(1000)
    rates[20:34] *= 0.05
    assert judged(rates, means, gaps=[(20 * WIDTH, 34 * WIDTH)]) == []
    assert brief(judged(rates, means)) == [("volume_spike", None, 34)]


@pytest.mark.parametrize("step", [1, 7, None])
def test_silence_fires_and_resolves_and_its_end_is_not_a_spike(step):
    rates, means = steady(10, 100)
    rates[30:70] = 0
    (alert,) = judged(rates, means, step=step)
    assert brief([alert]) == [("silence", None, 30)]
    assert window_of(alert.resolved_at) == 70
    assert alert.baseline == pytest.approx(10, rel=0.15)


def test_windows_without_any_post_or_baseline_are_harmless():
    judge = Judge(Settings().alerts)
    judge.begin(0)
    assert judge.advance(no_cells(), 100, topics({7: (6, 3)}), [(0, 10**9)]) == []


def test_a_thin_stream_may_pause():
    assert judged(*steady(0.3, 2000)) == []


@pytest.mark.parametrize("step", [7, None])
def test_a_thin_stream_may_sleep_at_night_but_not_for_a_day(step):
    rates, means = steady(0.5, 700)
    rates[50:170] = rates[300:650] = 0
    (alert,) = judged(rates, means, step=step)
    assert alert.kind == "silence"
    assert (alert.fired_at - alert.started_at).total_seconds() == 24 * 3600
    assert len(judged(rates, means, step=step, silence={"thin_minutes": 0})) == 2


def test_a_pending_rule_fires_only_if_the_change_lasts():
    rates, means = steady(1000, 90)
    rates[20:22] *= 5
    rates[60:70] *= 5
    alerts = judged(rates, means, volume_spike={"pending_minutes": 10})
    assert brief(alerts) == [("volume_spike", None, 62)]


def test_the_cool_down_holds_back_a_repeat_but_not_a_much_larger_change():
    rates, means = steady(1000, 90)
    rates[[20, 26, 32, 70]] *= np.array([3, 3, 12, 3])[:, None]
    assert [window for *_, window in brief(judged(rates, means))] == [20, 32, 70]
    assert len(judged(rates, means, volume_spike={"cooldown_minutes": 0})) == 4


def test_a_rule_can_watch_chosen_topics(caplog):
    rates, means = steady(1000)
    rates[30:34, 3:5] *= 2
    mine = {"kind": "topic_surge", "ratio": 1.5, "topics": ["topic 4", "Typo"]}
    assert brief(judged(rates, means, mine=mine)) == [("mine", 4, 30)]
    assert "'Typo', which is no topic" in caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_alerts_do_not_depend_on_how_windows_are_batched(seed):
    chance = np.random.default_rng(seed)
    rates, means = steady(30, 150)
    rates[50:, 6], rates[90:, 7] = 30, 30
    rates *= np.exp(chance.normal(0, 0.7, rates.shape) + chance.normal(0, 0.4, (150, 1)))
    rates[chance.random(150) < 0.04] = 0
    means += chance.normal(0, 0.3, means.shape) + chance.normal(0, 0.15, (150, 1))
    rules = {"topic_surge": {"pending_minutes": 5 * (seed % 2), "cooldown_minutes": 20}}
    whole = judged(rates, means, **rules)
    assert len({alert.kind for alert in whole}) >= 4
    for step in (1, 4, 37):
        assert judged(rates, means, step=step, **rules) == whole


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ({"volume_spik": {"ratio": 3}}, "volume_spik needs a `kind`"),
        ({"volume_spike": {"ration": 3}}, "ration: no such setting"),
        ({"volume_spike": {"ratio": 1}}, "greater than 1"),
        ({"mine": {"kind": "storm"}}, "'volume_spike', 'topic_surge'"),
        ({"topic_surge": {"pending_minutes": 45}}, "half of the baseline"),
    ],
)
def test_a_wrong_rule_is_refused(rules, problem):
    with pytest.raises(SettingsError, match=problem):
        Settings().updated(alerts={"rules": rules})


def event():
    """A story breaks amid a spike. Two areas surge in the next ten minutes, and one much later."""
    rates, means = steady(1000, 80)
    rates[30:34] *= 3
    rates[30:34, 6] = 2000
    rates[31:34, 3] *= 4
    rates[32:34, 4] *= 6
    rates[60:63, 2] *= 5
    return rates, means


def test_one_event_is_one_notification_and_its_sequels_wait():
    alerts = judged(*event(), step=1, sent=(sent := []))
    assert [(window, alert.title) for window, alert in sent] == [
        (30, "Volume spike (Topic 6)"),
        (33, "Topic surge: Topic 4"),
        (60, "Topic surge: Topic 2"),
    ]
    assert sent[0][1].message.endswith("Also: New topic: Topic 6.")
    assert sent[1][1].message.endswith("Also: Topic surge: Topic 3.")
    assert len(alerts) == 5
    assert {alert.notification for alert in alerts} == {alert.notification for _, alert in sent}
    judged(*event(), sent=(at_once := []))
    assert [alert for _, alert in at_once] == [alert for _, alert in sent]


def test_a_rule_of_ones_own_does_not_wait():
    judged(*event(), step=1, sent=(sent := []), desk={"kind": "topic_surge", "topics": [3]})
    assert [(window, alert.topic) for window, alert in sent if alert.rule == "desk"] == [(31, 3)]


@pytest.mark.parametrize("pace", [20, 500_000])
def test_a_story_that_grows_over_hours_is_told_once(pace):
    rates, means = steady(pace, 400)
    rates[110:, 6] = rates[130:, 7] = 5 * pace * 0.01
    alerts = judged(rates, means, born=100, step=1, sent=(sent := []))
    assert [alert.title for alert in alerts] == [f"Growing story: Topic {id}" for id in (6, 7)]
    assert 120 < sent[0][0] < 160 and sent[1][0] == sent[0][0] + 36
    assert judged(rates, means, born=100) == alerts
    assert judged(rates, means, born=0) == []  # it was there before the stream began
    rates[30:, 6:] = rates[-1, 6]
    assert bool(judged(rates, means, born=30)) == (pace > 20)  # too few posts tell what is usual
