"""From what a reader asks for to whole windows. Whole numbers here are minutes since 1970."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from ...schemas import api
from ...schemas.arrays import Ints
from ...schemas.errors import SettingsError
from ...schemas.times import EPOCH, SEALED_WIDTHS
from .sql import Ask

FEWEST_WINDOWS, MOST_WINDOWS = 10, 100
SHOWN_SHARE = 0.85  # of a thin period's posts, which must lie in windows that have enough
ROUND_WIDTHS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
MINUTES_IN = {"m": 1, "h": 60, "d": 1440}

Moment = datetime | date | str | None


class Bounds(NamedTuple):
    """From `since` up to, but not including, `until`. `None` leaves an end open."""

    since: datetime | None
    until: datetime | None

    @classmethod
    def of(cls, since: Moment, until: Moment) -> "Bounds":
        """Times without an offset are in UTC."""
        bounds = cls(_parsed(since, "--since"), _parsed(until, "--until"))
        if bounds.since and bounds.until and bounds.since >= bounds.until:
            raise SettingsError("The period is empty: --since must come before --until.")
        return bounds

    def widened(self, unit: timedelta) -> "Bounds":
        """Every whole minute or hour that it touches.

        >>> bounds = Bounds.of("2024-11-05 20:30", "2024-11-05 22:10")
        >>> bounds = bounds.widened(timedelta(hours=1))
        >>> bounds.since.hour, bounds.until.hour
        (20, 23)
        """
        return Bounds(
            self.since and self.since - (self.since - EPOCH) % unit,
            self.until and self.until + (EPOCH - self.until) % unit,
        )

    def fill(self, sql: str, **more: object) -> str:
        """With `{since}` and `{until}` filled in, as null where they are open."""
        since, until = (f"TIMESTAMPTZ '{end}'" if end else "NULL" for end in self)
        return sql.format(since=since, until=until, **more)


class Filter(NamedTuple):
    """Which posts are wanted. Each part narrows them further."""

    q: str | None = None
    tracker: str | None = None
    side: str | None = None
    platform: str | None = None


class View(NamedTuple):
    span: str = "all"
    until: int | None = None  # `None` follows the stream
    only: Filter = Filter()


@dataclass(frozen=True)
class Period:
    since: int
    until: int
    width: int

    @property
    def length(self) -> int:
        return self.until - self.since

    @property
    def starts(self) -> range:
        return range(self.since, self.until, self.width)

    def fill(self, sql: str, **more: object) -> str:
        """With `{since}`, `{until}` and the width's `{minutes}` filled in."""
        since, until = (f"internal.moment({end:d})" for end in (self.since, self.until))
        return sql.format(since=since, until=until, minutes=self.width, **more)

    def reply(self) -> api.TimeRange:
        since, until = moment(self.since), moment(self.until)
        return api.TimeRange(since=since, until=until, width_minutes=self.width)


def period_of(view: View, first: int, end: int, sealed: bool = False) -> Period:
    """Round windows that cover the view, in a stream that runs from `first` to `end`.

    >>> period_of(View("6h"), first=0, end=1001)
    Period(since=645, until=1005, width=5)
    """
    end = end if view.until is None else view.until
    if view.span == "all":
        length = max(end - first, FEWEST_WINDOWS)
    else:
        length = int(view.span[:-1]) * MINUTES_IN[view.span[-1]]
    width = window_width(length, sealed)
    until = _rounded_up(end, width)
    if view.span == "all":
        length += until - end
    return Period(until - _rounded_up(length, width), until, width)


def window_width(minutes: float, sealed: bool = False) -> int:
    """A round width for a series this long. Sealed windows have people only at some widths.

    >>> window_width(180), window_width(180, sealed=True), window_width(7 * 1440, sealed=True)
    (2, 5, 60)
    """
    needed, day = minutes / MOST_WINDOWS, MINUTES_IN["d"]
    if sealed and minutes < 10 * day:  # too few days make no series, so hours run on
        needed = min(needed, MINUTES_IN["h"])
    fitting = (width for width in (SEALED_WIDTHS if sealed else ROUND_WIDTHS) if width >= needed)
    return next(fitting, _rounded_up(needed, day))


def windows_to_pool(counts: Ints, width: int, wanted: int, fewest: int = 2) -> Ints:
    """How many windows of this width to join, for most posts to lie in one that has `wanted`.

    At least `fewest` windows are left. There is an answer for each series along the last axis.

    >>> windows_to_pool(np.array([[3] * 60, [30] * 60]), 1, wanted=20).tolist()
    [10, 1]
    """
    windows = counts.shape[-1]
    pooled, settled = np.ones(counts.shape[:-1], np.int64), np.zeros(counts.shape[:-1], np.bool_)
    for wider in (width, *ROUND_WIDTHS, *(days * MINUTES_IN["d"] for days in (1, 2, 4, 7))):
        if wider >= width and wider % width == 0 and wider // width * fewest <= windows:
            pooled[~settled] = wider // width
            sums = np.add.reduceat(counts, range(0, windows, wider // width), axis=-1)
            settled |= (sums * (sums >= wanted)).sum(-1) >= SHOWN_SHARE * sums.sum(-1)
    return pooled


def any_sealed(ask: Ask) -> bool:
    """Whether some windows have outlived the rows of their posts."""
    return bool(ask("SELECT EXISTS (FROM internal.sealed)")[0][0].as_py())


def moment(minute: float) -> datetime:
    return EPOCH + timedelta(minutes=minute)


def minutes(time: datetime) -> float:
    """A time without a zone is UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) / timedelta(minutes=1)


def _rounded_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step


def _parsed(moment: Moment, option: str) -> datetime | None:
    if moment is None:
        return None
    try:
        parsed = datetime.fromisoformat(str(moment).strip())
        parsed = parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
        parsed + timedelta(hours=1)  # room to be rounded up
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{option}: cannot read {str(moment)!r} as a time. Write 2024-11-05, 2024-11-05T20:30 "
            "or 2024-11-05T20:30-05:00."
        ) from None
    return parsed
