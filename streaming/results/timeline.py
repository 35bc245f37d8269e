"""When the stream was observed: its beginning, its end and its outages."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Bools, Floats, Ints, numbers
from ...schemas.settings.alerts import Silence
from ..clock import MINUTE, wall_time
from .periods import Bounds, Period
from .sql import Ask

NEIGHBOURHOOD = 30  # minutes either side of a silence, which set the rate to expect in it
TOLERATED_GAP = 0.1  # of a minute
FAR = 30, 30 * 1440  # the least and the most minutes that part two clusters of posts
STRAY_SHARE, STRAY_POSTS = 0.01, 16  # a cluster below either may be wrongly dated
SILENCE = "no posts arrived"
OPENING_POSTS = 15

_MINUTES = """
    SELECT internal.minute_number(minute) AS minute, posts
    FROM (
        SELECT minute, sum(posts)::BIGINT AS posts FROM internal.minutes
        WHERE internal.within(minute, {since}, {until}) GROUP BY minute
    )
    WHERE posts > 0
    ORDER BY minute
"""
_OPENING = f"""
    SELECT epoch_us(created_at) FROM internal.posts WHERE serial < {OPENING_POSTS} ORDER BY ALL
"""
# A gap that lost nothing is an outage whose posts the feed sent again.
_GAPS = """
    SELECT epoch_us(started_at), epoch_us(ended_at), reason, coalesce(lost, 0)
    FROM gaps WHERE lost IS DISTINCT FROM 0 ORDER BY started_at
"""


class Gap(NamedTuple):
    """An outage that a source recorded. Times are microseconds since 1970."""

    since: int
    until: int
    reason: str
    lost: int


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

    def by_window(self, period: Period, since: int) -> Ints:
        """The posts in each window, from this minute on."""
        inside = (self.minutes >= since) & (self.minutes < period.until)
        windows = (self.minutes[inside] - period.since) // period.width
        return np.bincount(windows, self.posts[inside], len(period.starts)).astype(np.int64)

    def outages(self, period: Period, gaps: Sequence[Gap]) -> list[Outage]:
        """These and the silences, joined where they overlap. A recorded reason goes first."""
        recorded = [Outage(gap.since / MINUTE, gap.until / MINUTE, gap.reason) for gap in gaps]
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
        paces = np.minimum(before, after) / NEIGHBOURHOOD
        silent = ends - starts >= silence_after(paces, Silence())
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


def read_timeline(ask: Ask, clock: int | None = None, within: Bounds | None = None) -> Timeline:
    """`clock` is a live run's event time, in microseconds."""
    minutes, posts = map(numbers, ask((within or Bounds(None, None)).fill(_MINUTES)).columns)
    return Timeline.of(minutes, posts, clock and clock / MINUTE, wall_time() / MINUTE)


def feed_start(ask_people: Ask, ask: Ask, live: bool = False) -> int | None:
    """When listening began, in microseconds, which is where a baseline may begin.

    It is where the first posts to arrive are: old ones trickle into any feed. If many are
    older, the input is in some other order; but on `live` input, those far older are a backfill.
    """
    opening: list[int] = ask_people(_OPENING)[0].to_pylist()
    if not opening:
        return None
    start, timeline = opening[len(opening) // 2], read_timeline(ask)
    earlier = timeline.posts[timeline.minutes < start // MINUTE].sum()
    in_order = earlier <= len(opening) + timeline.posts.sum() / 10
    minutes = timeline.minutes[timeline.minutes <= start // MINUTE]
    if live:
        minutes = np.split(minutes, np.flatnonzero(np.diff(minutes) > FAR[0]) + 1)[-1]
    return start if in_order else int(minutes[0]) * MINUTE


def read_clock(ask: Ask) -> tuple[int | None, list[int]]:
    """The time that the event clock had reached at the last commit, and those of the last posts."""
    stored = ask("SELECT internal.fact('clock')::VARCHAR")[0][0].as_py()
    reached, last_posts, *_ = json.loads(stored) if stored else (None, [])
    return reached, last_posts


def oldest_post(ask: Ask) -> int | None:
    """The time of the oldest post whose row is still stored."""
    oldest: int | None = ask("SELECT epoch_us(min(created_at)) FROM internal.posts")[0][0].as_py()
    return oldest


def read_gaps(ask: Ask) -> list[Gap]:
    """Those in which posts may have been lost, in order."""
    return [*map(Gap, *(column.to_pylist() for column in ask(_GAPS).columns))]


def silence_after(paces: Floats, rule: Silence, minutes: float = 1) -> Floats:
    """How many windows of so many `minutes` must be empty, at these paces, to be no chance.

    >>> silence_after(np.array([10, 0.5]), Silence()).tolist()  # a thin stream sleeps at night
    [2.0, 1440.0]
    """
    lull = np.where(paces < minutes, rule.thin_minutes / minutes, 0)
    with np.errstate(divide="ignore"):
        return np.maximum(rule.min_posts / paces, lull)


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
