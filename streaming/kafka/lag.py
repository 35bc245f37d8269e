"""How far the scorer is behind, by its own clock: producers' timestamps may say anything."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

MOST_HELD = 2_000_000  # records; far more than one partition gets ahead of another


class Lag(NamedTuple):
    records: int
    seconds: float  # since the oldest of them was first seen


class _Sighting(NamedTuple):
    at: float
    ends: list[int]
    covered: int
    clock: int | None


class Sightings:
    """Remembers the ends of the partitions, until the scorer has passed them.

    Partitions are caught up at different speeds, so the fastest would move the event clock past
    windows that the others have yet to fill. `settled` is where that clock stood when the latest
    ends that are now covered were seen.

    >>> backlog = Sightings()
    >>> backlog.measure(10.0, [100, 50], {0: 100, 1: 20}, clock=7), backlog.settled
    (Lag(records=30, seconds=0.0), None)
    >>> backlog.measure(12.0, [120, 50], {0: 100, 1: 40}, clock=8), backlog.settled
    (Lag(records=30, seconds=2.0), None)
    >>> backlog.measure(13.0, [120, 50], {0: 110, 1: 50}, clock=9), backlog.settled
    (Lag(records=10, seconds=1.0), 7)
    """

    def __init__(self) -> None:
        self.settled: int | None = None
        self._uncovered: deque[_Sighting] = deque()
        self._holding: deque[_Sighting] = deque()  # the latest of those

    def measure(
        self, now: float, ends: list[int], covered: Mapping[int, int], clock: int | None
    ) -> Lag:
        def missing(ends: list[int]) -> int:
            return sum(max(0, end - covered.get(number, 0)) for number, end in enumerate(ends))

        latest = _Sighting(now, ends, sum(covered.values()), clock)
        self._holding.append(latest)
        if not self._uncovered or ends != self._uncovered[-1].ends:
            self._uncovered.append(latest)
        while self._uncovered and not missing(self._uncovered[0].ends):
            self._uncovered.popleft()
        while self._holding and (
            not missing(self._holding[0].ends)
            or latest.covered - self._holding[0].covered > MOST_HELD
        ):
            self.settled = self._holding.popleft().clock
        return Lag(missing(ends), round(now - self._uncovered[0].at, 1) if self._uncovered else 0.0)
