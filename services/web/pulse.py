"""How a live run is getting on, as of its last commit."""

import time
from collections import deque
from typing import Any

from ...streaming.clock import SECOND, wall_time
from ...streaming.scorer import Commit, Scorer

RATE_SECONDS = 10


class Pulse:
    def __init__(self, scorer: Scorer) -> None:
        self._clock, self.live = scorer.clock, scorer.live
        self._reached = self.now = scorer.clock.reached
        self._started = self._heard = time.monotonic()
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=10_000)
        self.records = 0
        self.backlog: dict[str, Any] | None = None  # Kafka's
        scorer.listeners.append(self._committed)

    def _committed(self, commit: Commit) -> None:
        self._reached, self.now = self._clock.reached, commit.now
        self.backlog = commit.store.facts.get("lag")
        if records := commit.receipt.passed.total():
            self._heard = time.monotonic()
            self._arrivals.append((self._heard, records))
            self.records += records

    @property
    def lag_seconds(self) -> float | None:
        if self.backlog:
            return float(self.backlog["seconds"])
        if not self.live or self._reached is None:
            return None
        return max(wall_time() - self._reached, 0) / SECOND

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._heard

    @property
    def records_per_second(self) -> float:
        now = time.monotonic()
        since = max(now - RATE_SECONDS, self._started)
        records = sum(count for at, count in self._arrivals.copy() if at > since)
        return records / max(now - since, 1)
