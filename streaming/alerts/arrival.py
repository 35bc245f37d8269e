"""How the posts of a live run arrive: how long to wait for them, and how far behind the run is.

Times are in microseconds.
"""

import numpy as np

from ...schemas.arrays import Ints, numbers
from ..clock import SECOND
from ..posts import Scored
from ..scorer import Commit
from .episodes import REOPENED
from .judge import Judge

MATERIAL = 0.05  # of the posts that the stretch should hold: fewer late ones change nothing
MARGIN = 1.25
FIRST_WAIT = 150 * SECOND  # the most that is granted before a delay has been seen to recur
ACQUAINTANCE = 30 * SECOND  # of posts at their own pace, after which a feed's habits are known


class Delay:
    """How late posts have lately come, by one clock. A collector's delay is also its period."""

    def __init__(self) -> None:
        self._clock: int | None = None
        self._seen: list[tuple[int, int, bool]] = []  # when, how late, and whether it recurred

    def hear(self, times: Ints, clock: int, lateness: int, pace: float) -> int | None:
        """If posts at these `times` are too late and too many to ignore, where they begin."""
        before, self._clock = self._clock, clock
        self._seen = [seen for seen in self._seen if clock - seen[0] < 3 * seen[1]]
        if before is None or not len(late := times[times < before - lateness]):
            return None
        delay = before - int(np.quantile(late, MATERIAL, method="lower"))
        if len(late) < MATERIAL * pace * delay:
            return None
        recurs = any(min(before - at, earlier) >= delay / 2 for at, earlier, _ in self._seen)
        self._seen.append((max(before, clock), delay, recurs))
        return int(late[late >= before - MARGIN * delay].min())

    def wait(self, reached: int) -> int:
        """One delay that was followed by posts on time was an outage, and earns little patience."""
        waits = [0.0]
        for at, delay, recurs in self._seen:
            habit = recurs or reached < at + ACQUAINTANCE
            waits.append(MARGIN * delay if habit else min(MARGIN * delay, FIRST_WAIT))
        return round(max(waits))


class Patience:
    """A window is judged once later posts have come, or once none has for unusually long.

    Both waits follow the delays that have been seen, so that a collector which appends every few
    minutes is neither silent nor late.
    """

    def __init__(self) -> None:
        self._behind_posts, self._behind_clock = Delay(), Delay()
        self._last: tuple[int, int] | None = None  # the wall and event times of the last posts
        self._heard = 0

    def hear(self, commit: Commit, judge: Judge, reached: int, wall: int) -> int | None:
        """The first window that this commit's posts are a reason to judge again, if any."""
        if commit.now is None:
            return None
        times = np.concatenate([np.zeros(0, np.int64), *map(_times, commit.batches)])
        times = times[times >= judge.reopenable * judge.width]  # older ones are a backfill
        if len(times):
            if self._last and reached - self._last[1] <= 2 * (wall - self._last[0]):
                self._heard += wall - self._last[0]
            self._last = wall, reached
        usual = judge.lateness, judge.pace
        starts = [
            self._behind_posts.hear(times, min(commit.now, reached), *usual),
            self._behind_clock.hear(times, commit.now, *usual),
        ]
        return min((start // judge.width for start in starts if start is not None), default=None)

    def due(self, judge: Judge, now: int, reached: int) -> int:
        """The first window that cannot be judged yet."""
        reached = min(reached, now)
        wait = max(judge.lateness, min(self._behind_posts.wait(reached), REOPENED))
        by_posts = (reached - wait) // judge.width
        by_clock = (now - max(wait, self._behind_clock.wait(reached))) // judge.width
        if self._heard < ACQUAINTANCE and now - reached < FIRST_WAIT:
            by_clock = min(by_clock, reached // judge.width + 1)  # too soon to call it silence
        return max(by_posts, by_clock)


class LagMeter:
    """Kafka says how long the oldest waiting record has waited. Otherwise the posts' age counts,
    against the least that it has been, so that neither a replay nor a slow platform is late.
    """

    def __init__(self) -> None:
        self._best = np.inf

    def read(self, commit: Commit, wall: int) -> tuple[float, float] | None:
        """The lag and its baseline in seconds, if this commit tells."""
        if commit.backlog:
            return commit.backlog.seconds, 0.0
        if not commit.batches or commit.now is None:
            return None
        typical = np.median(_times(commit.batches[-1]))
        if typical < commit.now - REOPENED:  # a backfill is old, but has not been kept waiting
            return None
        age = max(0.0, (wall - max(commit.now, typical if typical <= wall else 0)) / SECOND)
        self._best = min(self._best, age)
        return age, self._best


def _times(batch: Scored) -> Ints:
    return numbers(batch.posts["created_at"])
