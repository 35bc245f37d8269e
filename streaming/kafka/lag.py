"""How far the scorer is behind, by its own clock: producers' timestamps may say anything."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple


class Lag(NamedTuple):
    records: int
    seconds: float  # since the oldest of them was first seen


class Backlog:
    """Remembers when the ends of the partitions were seen, until the scorer has passed them.

    >>> backlog = Backlog()
    >>> backlog.measure(10.0, [100, 50], {0: 100, 1: 20})
    Lag(records=30, seconds=0.0)
    >>> backlog.measure(12.0, [120, 50], {0: 100, 1: 40})
    Lag(records=30, seconds=2.0)
    """

    def __init__(self) -> None:
        self._seen: deque[tuple[float, list[int]]] = deque()

    def measure(self, now: float, ends: list[int], covered: Mapping[int, int]) -> Lag:
        def uncovered(ends: list[int]) -> int:
            return sum(max(0, end - covered.get(number, 0)) for number, end in enumerate(ends))

        if not self._seen or ends != self._seen[-1][1]:
            self._seen.append((now, ends))
        while self._seen and not uncovered(self._seen[0][1]):
            self._seen.popleft()
        return Lag(uncovered(ends), round(now - self._seen[0][0], 1) if self._seen else 0.0)
