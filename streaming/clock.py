"""Event time: how far the stream has got, in microseconds since 1970."""

import time
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..schemas.arrays import Array, Bools, Ints
from ..schemas.batches import TIME

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 2**62 // HOUR * HOUR

WITNESSES = 16  # a power of two
_UNKNOWN = np.iinfo(np.int64).min


LEAP = 30 * MINUTE
PLAUSIBLE = 7 * DAY  # a shorter leap may well be an outage
ESTABLISHED = 1000  # posts, after which those from the month before the start are a backfill
MOST_NEEDED = 10_000  # posts
MOST_LEAPS = 8  # the weightiest are remembered
PROVEN = 1_000_000  # posts


@dataclass
class Leap:
    """A jump of the clock, which a burst of stray dates would also make."""

    start: int | None  # `None` where the stream began
    end: int
    needed: int  # supporters, before the clock follows it
    weight: float  # its length, times the posts since the leap before
    support: int = WITNESSES  # the posts since that are as late as its end
    against: int = 0  # and those that go on from its start instead

    @property
    def followed(self) -> bool:
        return self.support >= self.needed

    def skips(self, times: Ints) -> Bools:
        if self.start is None:
            return times < self.end - (30 * DAY if self.support >= ESTABLISHED else 4 * LEAP)
        return (times >= self.start - LEAP) & ~self.supported_by(times)

    def supported_by(self, times: Ints) -> Bools:
        return times >= self.end - LEAP // 2

    def undone_at(self, times: Ints, earliest: Ints, latest: Ints) -> int:
        """The first of these posts at which the stream has plainly come back, or their number."""
        back = self.skips(earliest) & self.skips(latest)
        if back.any():
            support = self.support + np.cumsum(self.supported_by(times))
            against = self.against + np.cumsum(self.skips(times))
            back &= (support < self.needed) | (against > support)
        return int(back.argmax()) if back.any() else len(times)


class EventClock:
    """Moves only to a time that `WITNESSES` posts in a row have reached, so strays cannot move it.

    A whole burst of them looks like the end of an outage. So the clock follows a leap only once it
    has two posts for each minute skipped, and goes back if the stream does.

    >>> clock = EventClock()
    >>> clock.observe(np.array([*range(200), *[10**15] * 50]))
    >>> clock.reached
    199
    >>> clock.observe(np.arange(200, 220))
    >>> clock.reached
    204
    """

    def __init__(self, facts: Mapping[str, Any] | None = None, *, live: bool = False) -> None:
        facts, self.live = facts or {}, live
        reached, recent = facts.get("clock", (None, ()))
        furthest, leaps = facts.get("leaps", (reached, ()))
        self._furthest: int | None = furthest
        self._posts: int = facts.get("posts", 0)
        self.leaps = [Leap(*leap) for leap in leaps]
        self.recent: Ints = np.array(recent, np.int64)
        self.returned_to: int | None = None  # from a leap that it had followed; see `Commit`
        self._heard = time.monotonic()

    def facts(self) -> dict[str, Any]:
        """What restores it."""
        leaps = [list(astuple(leap)) for leap in self.leaps]
        return {"clock": [self.reached, self.recent.tolist()], "leaps": [self._furthest, leaps]}

    @property
    def reached(self) -> int | None:
        return next((leap.start for leap in self.leaps if not leap.followed), self._furthest)

    @property
    def disputed(self) -> bool:
        """Whether most of the latest posts go on from before a leap."""
        return any(leap.skips(self.recent).mean() > 0.5 for leap in self.leaps)

    def observe(self, times: Ints) -> None:
        self._heard, wall = time.monotonic(), wall_time()
        earliest = latest = np.concatenate((self.recent, times))
        self.recent = earliest[1 - WITNESSES :].copy()
        for shift in 2 ** np.arange(WITNESSES.bit_length() - 1):
            earliest = np.minimum(earliest[shift:], earliest[:-shift])
            latest = np.maximum(latest[shift:], latest[:-shift])
        runs = np.stack((times[len(times) - len(earliest) :], np.minimum(earliest, wall), latest))
        self._posts += len(times) - len(earliest)
        while runs.size:
            runs = runs[:, self._advance(runs[0], runs[1], runs[2], wall) :]
        # A post from the last minute needs no witness, or a quiet live feed would lag far behind.
        # In an archive, though, it is a stray.
        is_current = self._furthest is None or self._furthest > wall - DAY
        if is_current and len(fresh := times[np.abs(times - wall) < MINUTE]):
            self._furthest = max(self._furthest or 0, min(int(fresh.max()), wall))
            self.leaps = [leap for leap in self.leaps if PLAUSIBLE < _length(leap) < NEVER]

    def _advance(self, times: Ints, earliest: Ints, latest: Ints, wall: int) -> int:
        """Take posts up to the first that undoes a leap. Returns how many that was."""
        if self._furthest is None:
            self._furthest = int(earliest[0])
            self.leaps = [Leap(None, self._furthest, needed=0, weight=1e30)]
        path = np.maximum.accumulate(np.concatenate(([self._furthest], earliest)))
        steps = np.diff(path)
        places = np.flatnonzero(steps > LEAP)
        calm = self.leaps[-1].support if self.leaps else self._posts
        weights = steps[places] * np.diff(places, prepend=-1.0 - calm)
        chosen = np.sort(np.argsort(-weights, kind="stable")[:MOST_LEAPS])
        # Each leap, and the first of these posts that follows it.
        leaps = [(leap, 0) for leap in self.leaps]
        for at, weight in zip(places[chosen].tolist(), weights[chosen].tolist(), strict=True):
            start, end = path[at : at + 2].tolist()
            needed = min(2 * (end - start) // MINUTE, MOST_NEEDED, self._posts + at)
            is_present = self.live and abs(int(latest[at]) - wall) < MINUTE and end > wall - MINUTE
            leaps.append((Leap(start, end, 0 if is_present else needed, weight), at + 1))
        undone = [at + leap.undone_at(times[at:], earliest[at:], latest[at:]) for leap, at in leaps]
        taken = min([*undone, len(times) - 1]) + 1
        for leap, at in leaps:
            leap.support += int(leap.supported_by(times[at:taken]).sum())
            leap.against += int(leap.skips(times[at:taken]).sum())
        self._furthest, self._posts = int(path[taken]), self._posts + taken
        if taken - 1 in undone:
            wrong, _ = leaps[first := undone.index(taken - 1)]
            leaps = leaps[:first]
            start = int(earliest[taken - 1]) if wrong.start is None else wrong.start
            self._furthest = max(start, int(earliest[taken - 1]))
            if wrong.followed:
                self.returned_to = min(start, self.returned_to or start)
        doubtful = [leap for leap, _ in leaps if leap.support < PROVEN]
        weightiest = sorted(doubtful, key=lambda leap: -leap.weight)[:MOST_LEAPS]
        self.leaps = [leap for leap in doubtful if leap in weightiest]
        return taken

    def end(self) -> None:
        """No more posts will come, so follow the leaps that need no great proof."""
        for leap in self.leaps:
            if _length(leap) <= PLAUSIBLE:
                leap.needed = 0

    def at(self, times: Ints, places: Array) -> pa.Array:
        """The times of notices that follow so many of these posts. Ask before `observe`."""
        before = self.recent[-1:] if len(self.recent) else [_UNKNOWN]
        latest = np.concatenate((before, times))[places]
        latest = np.maximum(latest, _UNKNOWN if self.reached is None else self.reached)
        return pa.array(latest, TIME, mask=latest == _UNKNOWN)

    def now(self) -> int | None:
        """On live input, time also passes while nothing arrives."""
        if self.reached is None or not self.live:
            return self.reached
        idle = int((time.monotonic() - self._heard) * SECOND)
        return min(self.reached + idle, wall_time())


def _length(leap: Leap) -> int:
    return NEVER if leap.start is None else leap.end - leap.start


def wall_time() -> int:
    return time.time_ns() // 1000
