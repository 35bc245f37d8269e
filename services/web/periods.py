"""From what a viewer asks for to whole windows. Times here are minutes since 1970."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ...schemas import api
from ...schemas.times import EPOCH, MINUTE
from ..windows import window_width

FEWEST_WINDOWS = 10

_UNITS = {"m": 1, "h": 60, "d": 1440}


class View(NamedTuple):
    span: str = "all"
    until: int | None = None  # `None` follows the stream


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

    def reply(self) -> api.Period:
        since, until = moment(self.since), moment(self.until)
        return api.Period(since=since, until=until, width_minutes=self.width)


def period_of(view: View, first: int, end: int, sealed: bool = False) -> Period:
    """Round windows that cover the view, in a stream that runs from `first` to `end`.

    >>> period_of(View("6h"), first=0, end=1001)
    Period(since=645, until=1005, width=5)
    """
    end = end if view.until is None else view.until
    if view.span == "all":
        length = max(end - first, FEWEST_WINDOWS)
    else:
        length = int(view.span[:-1]) * _UNITS[view.span[-1]]
    width = window_width(length, sealed)
    until = _rounded_up(end, width)
    if view.span == "all":
        length += until - end
    return Period(until - _rounded_up(length, width), until, width)


def moment(minute: float) -> datetime:
    return EPOCH + timedelta(minutes=minute)


def minutes(time: datetime) -> float:
    """A time without a zone is UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) / MINUTE


def _rounded_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step
