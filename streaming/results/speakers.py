"""How the words of a subject's people have changed from one span to the next."""

from typing import NamedTuple

from .cells import EVERYTHING
from .gauge import BY_CITIZEN
from .sql import Ask

_MOVES = f"""
    WITH people AS (
        SELECT
            avg(ideology) FILTER (created_at < make_timestamptz({{since:d}})) AS earlier,
            avg(ideology) FILTER (created_at >= make_timestamptz({{since:d}})) AS later
        FROM internal.posts
        WHERE created_at >= make_timestamptz({{first:d}})
            AND created_at < make_timestamptz({{until:d}})
            AND {BY_CITIZEN} AND NOT copied AND {{topic:d}} IN (topic, area, {EVERYTHING})
        GROUP BY author
    )
    SELECT
        coalesce(avg(later) - avg(earlier), 0), count(later - earlier),
        coalesce(avg(later - earlier), 0), coalesce(sem(later - earlier), 0)
    FROM people
"""


class Moves(NamedTuple):
    """Each post is scored by its own words, so a change of mind shows at once."""

    of_all: float
    stayers: int  # the people who posted in both spans
    of_stayers: float
    error: float  # of that


def read_moves(ask: Ask, topic: int, first: int, since: int, until: int) -> Moves:
    """The spans meet at `since`. Times are in microseconds."""
    row = ask(_MOVES.format(topic=topic, first=first, since=since, until=until))
    return Moves(*(column[0].as_py() for column in row.columns))
