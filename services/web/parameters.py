"""The parameters that several routes share."""

import math
import re
from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from ...streaming.results.periods import View, minutes
from .queries import Queries

SPAN = r"all|[1-9][0-9]{0,3}[mhd]"
SPANS = "Up to 9999 minutes, hours or days, such as `15m`, `6h` or `7d`; or `all`."


async def _queries(request: Request) -> Queries:
    queries: Queries = request.app.state.queries
    return queries


async def _view(
    span: Annotated[str, Query(description=SPANS)] = "all",
    until: Annotated[
        datetime | None, Query(description="The period's end; by default the stream's present.")
    ] = None,
) -> View:
    if not re.fullmatch(SPAN, span):
        raise HTTPException(422, f"span: {SPANS}")
    if until and not 1970 <= until.year < 3000:
        raise HTTPException(422, "until: the year should be from 1970 to 2999.")
    return View(span, math.ceil(minutes(until)) if until else None)


TheQueries = Annotated[Queries, Depends(_queries)]
TheView = Annotated[View, Depends(_view)]
TheTopic = Annotated[int | None, Query(ge=0, lt=2**31, description="Only this topic's posts.")]
