"""What the routes take in their addresses. A parameter that a route does not know is refused."""

import math
import re
from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field, field_validator

from ...streaming.results.activity import Kind
from ...streaming.results.periods import Filter, View, minutes
from .queries import Queries

SPAN = r"all|[1-9][0-9]{0,3}[mhd]"
SPANS = "Up to 9999 minutes, hours or days, such as `15m`, `6h` or `7d`; or `all`."

Chart = Literal[
    "volume",
    "salience",
    "agenda",
    "distribution",
    "movement",
    "makeup",
    "rising",
    "alerts",
    "words",
    "wording",
    "politicians",
    "voice",
    "tracked",
    "sides",
    "parties",
    "map",
]


class Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Named(Nothing):
    name: str


class Looking(Nothing):
    span: str = Field("all", description=SPANS)
    until: datetime | None = None
    """The period's end, in UTC unless it has an offset; by default the stream's present."""
    topic: int | None = Field(None, ge=0, lt=2**31)
    """Only this topic's posts."""
    q: str | None = None
    """Only the posts that match: words, `"phrases"`, `prefix*`, `#tags`, politicians' `@accounts`,
    `OR`, `AND`, `NOT` and brackets."""
    tracker: str | None = None
    """Only this tracker's posts."""
    side: Literal["left", "right"] | None = None
    """Only the posts of those who are scored on this side."""
    platform: str | None = None
    """Only this platform's posts."""
    kind: Kind | None = None
    """List only policy areas, or only stories, as the largest topics."""
    group: str | None = None
    """The trackers whose share of voice is drawn; by default the first group."""
    alert: str | None = None
    """An alert's id. Evidence is then of the minutes that raised it."""

    @field_validator("span", "until", "topic", "side", "kind", "alert", mode="before")
    @classmethod
    def _as_meant(cls, value: Any) -> Any:
        """A link takes the end of its sentence with it, and the + of an offset becomes a blank."""
        if not isinstance(value, str):
            return value
        return re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", value.strip().rstrip(".,;!?)>"))

    @field_validator("span")
    @classmethod
    def _known_span(cls, span: str) -> str:
        if not re.fullmatch(SPAN, span):
            raise ValueError(SPANS)
        return span

    @field_validator("until")
    @classmethod
    def _known_year(cls, until: datetime | None) -> datetime | None:
        if until and not 1970 <= until.year < 3000:
            raise ValueError("the year should be from 1970 to 2999")
        return until

    @property
    def view(self) -> View:
        parts = (self.q, self.tracker, self.side, self.platform)
        only = Filter(*((part or "").strip() or None for part in parts))
        return View(self.span, math.ceil(minutes(self.until)) if self.until else None, only)


class Following(Looking):
    chart: Chart | None = None
    """Only the events that this chart needs."""
    key: str | None = None
    """An embedded chart's, in place of a token."""


class Embedding(Looking):
    chart: Chart


class Downloading(Looking):
    zone: ZoneInfo | None = None
    """Give times in this zone too, such as `America/New_York`."""


async def _queries(request: Request) -> Queries:
    queries: Queries = request.app.state.queries
    return queries


TheQueries = Annotated[Queries, Depends(_queries)]
TheView = Annotated[Looking, Query()]
NoParameters = Annotated[Nothing, Query()]
