"""What happens in a simulated election, and when. Times are minutes from its start."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np

from ...schemas.arrays import Floats

POLLS_CLOSE = 120


class Surge(NamedTuple):
    """Citizens post `factor` times as much about a topic."""

    topic: str
    at: int
    factor: float = 5
    minutes: int = 30


class Shift(NamedTuple):
    """One side grows louder, so that the average post comes from about `by` further right."""

    at: int
    by: float = 0.5
    topic: str | None = None  # all of them, if none is named


LATE_SHIFT = Shift(145, by=0.7)


@dataclass(frozen=True)
class Scenario:
    """By default, the demo's night."""

    seed: int = 0
    start: datetime = datetime(2025, 3, 15, 20, tzinfo=UTC)
    minutes: int = 180
    posts_per_minute: float = 400
    citizens: int = 8000
    rhythm: Literal["night", "day", "flat"] = "night"
    story_at: int | None = 90
    surge: Surge | None = None
    shift: Shift | None = LATE_SHIFT

    @classmethod
    def steady_day(cls, **changes: Any) -> "Scenario":
        """A day with its usual rhythm, in which nothing happens but `changes`."""
        start = datetime(2025, 3, 14, tzinfo=UTC)
        calm = cls(0, start, 1440, posts_per_minute=150, rhythm="day", story_at=None, shift=None)
        return replace(calm, **changes)

    def time(self, minute: float) -> datetime:
        return self.start + timedelta(minutes=minute)

    def loudness(self) -> Floats:
        """Each minute's volume, as a multiple of the usual."""
        minute = np.arange(self.minutes, dtype=float)
        if self.rhythm == "day":
            hour = self.start.hour + (self.start.minute + minute) / 60
            return 1 + 0.7 * np.cos((hour - 17) / 24 * 2 * np.pi)
        if self.rhythm == "night":
            build_up = 0.75 + 0.35 * np.minimum(minute / POLLS_CLOSE, 1)
            return build_up + 0.04 * np.sin(minute / 4) + 1.8 * self.burst(POLLS_CLOSE, 12)
        return np.ones(self.minutes)

    def burst(self, at: int, half_life: float) -> Floats:
        """Zero before `at`; then it climbs towards 1 within minutes, and fades."""
        age = np.maximum(np.arange(self.minutes) - at + 1.0, 0)
        return np.asarray((1 - 0.4**age) * 0.5 ** (age / half_life))
