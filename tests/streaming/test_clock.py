"""Stray dates, alone or in bursts, neither expire rows nor silence rules."""

import numpy as np
import pytest
from hustings.streaming.clock import DAY, HOUR, MINUTE, SECOND, EventClock, wall_time
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streaming.alerts.test_watch import NIGHT, monitor
from tests.support import post, rows, score, stream

YEAR = 365 * 1440  # minutes
EPOCH = 18_000 * DAY


def strays(count, minute=YEAR):
    return [post(f"stray-{n}", f"stray_{n}", "union", minute + n / 100) for n in range(count)]


def test_one_stray_date_does_not_move_the_clock_but_a_quiet_live_feed_does():
    clock = EventClock(live=True)
    for time in [*range(100, 120), 0, wall_time() // 2, 120]:
        clock.observe(np.array([time]))
    assert clock.now() > clock.reached == 104
    clock.observe(np.array([fresh := wall_time()]))
    assert clock.reached == 104
    quiet = EventClock({"clock": [fresh - HOUR, []]})
    quiet.observe(np.array([fresh]))
    assert quiet.reached == fresh


@settings(max_examples=40)
@given(
    place=st.integers(0, 600),
    size=st.integers(1, 500),
    ahead=st.sampled_from([3 * HOUR, 31 * DAY, 365 * DAY]),
    step=st.sampled_from([0, SECOND, DAY]),
    cuts=st.lists(st.integers(1, 1200), max_size=5, unique=True),
)
def test_the_clock_recovers_from_any_burst_whatever_the_batches(place, size, ahead, step, cuts):
    true = EPOCH + np.arange(1200) * SECOND
    times = np.insert(true, place, EPOCH + ahead + np.arange(size) * step)
    clock = EventClock()
    for part in np.split(times, sorted(cuts)):
        clock = EventClock(clock.facts() | {"posts": place})
        clock.observe(part)
    assert clock.reached == true[-16]


def test_the_clock_follows_a_real_outage_and_is_not_sent_back_by_a_backfill():
    clock, later = EventClock(), EPOCH + 2 * HOUR + np.arange(2000) * SECOND
    clock.observe(EPOCH - np.arange(2000)[::-1] * SECOND)
    clock.observe(later[:100])
    assert clock.reached == EPOCH
    clock.observe(later[100:])
    clock.observe(EPOCH + np.arange(100) * MINUTE)
    assert (clock.reached, clock.returned_to) == (later[-16], None)


def test_a_live_feed_that_resumes_at_the_present_is_followed_at_once():
    clock = EventClock({"clock": [wall_time() - 30 * DAY, []], "posts": 10**6}, live=True)
    clock.observe(np.full(16, now := wall_time()))
    assert clock.reached == now


@pytest.mark.parametrize(("count", "minute"), [(16, YEAR), (140, YEAR), (100, 3 * 1440)])
def test_a_burst_expires_nothing_even_at_the_end_of_a_run(tmp_path, count, minute):
    posts, db = stream(400), tmp_path / "night"
    score(db, posts[:300], strays(count, minute), store={"retention_days": 1})
    score(db, posts[300:320], posts[320:])
    assert len(rows(db, "FROM posts")) == 400 + count


@pytest.mark.parametrize(
    ("place", "count", "minute"), [(1300, 16, YEAR), (0, 100, YEAR), (1300, 200, 95)]
)
def test_rules_fire_as_if_there_had_been_no_burst(tmp_path, place, count, minute):
    def fired(name, *runs):
        alerts = [
            a for run in runs for a in monitor(tmp_path / name, run, 450, final=run is runs[-1])
        ]
        return {(a.kind, a.fired_at) for a in alerts if a.kind in ("volume_spike", "topic_surge")}

    night = NIGHT[:3200]
    assert fired("burst", night[:place] + strays(count, minute), night[place:]) == fired(
        "plain", night
    )
    assert rows(tmp_path / "burst", "FROM alerts WHERE kind = 'volume_spike'")
