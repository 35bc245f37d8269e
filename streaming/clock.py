"""Event time: how far the stream has got, in microseconds since 1970."""

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..schemas.arrays import Array, Ints
from ..schemas.batches import TIME

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 2**62 // HOUR * HOUR

WITNESSES = 16  # a power of two
_UNKNOWN = np.iinfo(np.int64).min


class EventClock:
    """Moves only to a time that `WITNESSES` posts in a row have reached, so strays cannot move it.

    >>> clock = EventClock()
    >>> clock.observe(np.array([*range(20), 10**15, 20]))
    >>> clock.reached
    6
    """

    def __init__(self, reached: int | None = None, recent: Sequence[int] = ()) -> None:
        self.reached = reached
        self.recent: Ints = np.array(recent, np.int64)
        self._heard = time.monotonic()

    def state(self) -> tuple[int | None, list[int]]:
        """The arguments that restore it."""
        return self.reached, self.recent.tolist()

    def observe(self, times: Ints) -> None:
        self._heard = time.monotonic()
        earliest = np.concatenate((self.recent, times))
        self.recent = earliest[1 - WITNESSES :].copy()
        for shift in 2 ** np.arange(WITNESSES.bit_length() - 1):
            earliest = np.minimum(earliest[shift:], earliest[:-shift])
        wall = wall_time()
        self._reach(earliest, wall)
        # A post from the last minute needs no witness, or a quiet live feed would lag far behind.
        # In an archive, though, it is a stray.
        if self.reached is None or self.reached > wall - DAY:
            self._reach(times[np.abs(times - wall) < MINUTE], wall)

    def _reach(self, times: Ints, wall: int) -> None:
        if len(times):
            latest = min(int(times.max()), wall)
            self.reached = latest if self.reached is None else max(self.reached, latest)

    def at(self, times: Ints, places: Array) -> pa.Array:
        """The times of notices that follow so many of these posts. Ask before `observe`."""
        before = self.recent[-1:] if len(self.recent) else [_UNKNOWN]
        latest = np.concatenate((before, times))[places]
        latest = np.maximum(latest, _UNKNOWN if self.reached is None else self.reached)
        return pa.array(latest, TIME, mask=latest == _UNKNOWN)

    def now(self, live: bool) -> int | None:
        """On live input, time also passes while nothing arrives."""
        if self.reached is None or not live:
            return self.reached
        idle = int((time.monotonic() - self._heard) * SECOND)
        return min(self.reached + idle, wall_time())


def wall_time() -> int:
    return time.time_ns() // 1000
