import numpy as np
from hustings.streaming.results.periods import Period, View, period_of
from hustings.streaming.results.timeline import Timeline
from hypothesis import given
from hypothesis import strategies as st


def test_a_feed_that_has_just_died_is_a_gap_before_it_can_look_like_a_fall():
    posts = np.array([*[1000] * 30, 150])
    timeline = Timeline.of(np.arange(31), posts, clock=31.1, wall=31.1)
    period = Period(0, 32, 1)
    minutes, observed = timeline.observed(period, timeline.outages(period, gaps=[]))
    assert set(observed[minutes > 0]) == {1000}


def test_a_stream_that_resumes_after_days_keeps_both_ends():
    minutes = np.array([*range(600), 9000, 9001])
    timeline = Timeline.of(minutes, np.full(602, 100), clock=9001.5, wall=9001.5)
    assert (timeline.first, timeline.end, timeline.strays) == (0, 9002, 0)


@given(st.integers(0, 3 * 10**7), st.integers(1, 10**7))
def test_all_is_covered_by_a_readable_number_of_windows(first, length):
    period = period_of(View(), first, first + length)
    assert period.since <= first and first + length <= period.until
    assert period.length % period.width == 0 and 10 <= len(period.starts) <= 101
