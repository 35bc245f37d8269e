"""When the stream was observed: its beginning, its end and its outages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Bools, Ints
from .periods import Period

NEIGHBOURHOOD = 30  # minutes either side of a silence, which set the rate to expect in it
FEWEST_NEIGHBOURS = 10  # posts
MISSED = 20  # a silence in which this many posts were expected is no chance: e^-20
TOLERATED_GAP = 0.1  # of a minute
FAR = 30, 30 * 1440  # the least and the most minutes that part two clusters of posts
STRAY_SHARE, STRAY_POSTS = 0.01, 16  # a cluster below either may be wrongly dated
SILENCE = "no posts arrived"


class Outage(NamedTuple):
    since: float
    until: float
    reason: str


@dataclass(frozen=True)
class Timeline:
    """Posts in each minute that has any. Times are minutes since 1970."""

    minutes: Ints
    posts: Ints
    first: int
    now: float

    @classmethod
    def of(cls, minutes: Ints, posts: Ints, clock: float | None, wall: float) -> Self:
        """The event clock trails the last few posts, so they may take `now` beyond it."""
        if not len(minutes):
            return cls(minutes, posts, math.floor(wall), wall)
        first, last = _without_strays(minutes, posts)
        now = min(last if clock is None else max(last, clock), wall)
        return cls(minutes, posts, min(first, math.floor(now)), now)

    @property
    def end(self) -> int:
        """The end of the minute that is still open."""
        return math.floor(self.now) + 1

    @property
    def strays(self) -> int:
        return int(self.posts.sum()) - self.count(self.first, self.end + 1)

    def count(self, since: int, until: int) -> int:
        return int(self.posts[slice(*np.searchsorted(self.minutes, [since, until]))].sum())

    def outages(self, period: Period, recorded: Sequence[Outage]) -> list[Outage]:
        """These and the silences, joined where they overlap. A recorded reason goes first."""
        joined: list[Outage] = []
        for outage in sorted([*recorded, *self._silences(period)]):
            if outage.until <= outage.since:
                continue
            if joined and outage.since <= joined[-1].until:
                last = joined.pop()
                reason = outage.reason if last.reason == SILENCE else last.reason
                outage = Outage(last.since, max(last.until, outage.until), reason)
            joined.append(outage)
        return joined

    def _silences(self, period: Period) -> list[Outage]:
        """Stretches too quiet to be chance: the feed or the run was down, and left no record."""
        inside = (self.minutes >= self.first) & (self.minutes < self.end)
        minutes, posts = self.minutes[inside], self.posts[inside]
        if not len(minutes):
            return []
        sums = np.concatenate(([0], np.cumsum(posts)))
        starts, ends = minutes + 1, np.append(minutes[1:], self.now)
        before = sums[1:] - sums[np.searchsorted(minutes, starts - NEIGHBOURHOOD)]
        after = sums[np.searchsorted(minutes, ends + NEIGHBOURHOOD)] - sums[1:]
        after[-1] = before[-1]
        around = np.minimum(before, after)
        silent = (around >= FEWEST_NEIGHBOURS) & (
            around * (ends - starts) >= MISSED * NEIGHBOURHOOD
        )
        silent &= (ends >= period.since) & (starts <= period.until)
        # It began within the minute before, and ended within the minute after.
        return [
            Outage(since - 1, min(until + 1, self.now), SILENCE)
            for since, until in zip(starts[silent].tolist(), ends[silent].tolist(), strict=True)
        ]

    def observed(self, period: Period, outages: Sequence[Outage]) -> tuple[Ints, Ints]:
        """For each window, the whole minutes that were observed and the posts in them."""
        # The stream began within its first minute, and its last is still open.
        since = min(max(period.since, self.first + 1), period.until)
        until = max(min(period.until, self.end - 1), since)
        whole = _undisturbed(since, until, outages)
        inside = (self.minutes >= since) & (self.minutes < until)
        posts = np.zeros(until - since, np.int64)
        posts[self.minutes[inside] - since] = self.posts[inside]
        windows = (np.arange(since, until)[whole] - period.since) // period.width
        size = len(period.starts)
        sums = np.bincount(windows, posts[whole], size).astype(np.int64)
        return np.bincount(windows, minlength=size), sums


def _undisturbed(since: int, until: int, outages: Sequence[Outage]) -> Bools:
    missed = np.zeros(until - since)
    for outage in outages:
        minutes = np.arange(
            max(since, math.floor(outage.since)), min(until, math.ceil(outage.until))
        )
        overlap = np.minimum(minutes + 1, outage.until) - np.maximum(minutes, outage.since)
        missed[minutes - since] += overlap
    return missed <= TOLERATED_GAP


def _without_strays(minutes: Ints, posts: Ints) -> tuple[int, int]:
    """The first and last minute, but for small clusters of posts far from all the rest."""
    sums = np.cumsum(posts)
    total = sums[-1]
    lower, upper = minutes[np.searchsorted(sums, [total / 4, total * 3 / 4], side="right")]
    far = np.clip((upper - lower) / 2, *FAR)  # half the time that the middle half of posts span
    breaks = np.flatnonzero(np.diff(minutes) > far) + 1
    begins, ends = np.append(0, breaks), np.append(breaks, len(minutes)) - 1
    sizes = np.add.reduceat(posts, begins)
    small = max(total * STRAY_SHARE, STRAY_POSTS)
    real = np.flatnonzero(sizes >= min(small, sizes.max() / 4))  # a tiny stream is all small
    return int(minutes[begins[real[0]]]), int(minutes[ends[real[-1]]])
