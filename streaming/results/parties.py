"""Whom a period's speakers sound like, and where they stand on the map of the axes."""

import json
from dataclasses import replace
from typing import Any

from ...schemas import api
from ...schemas.errors import SettingsError
from ..store.files import Connection
from .periods import Period
from .sample import sample_for
from .selection import FEWEST_PEOPLE, Selection
from .sql import Ask, asking
from .timeline import Timeline
from .topics import Merges

CELL = 0.25  # of the map, along each axis

_SPEAKERS = """
    speakers AS (
        SELECT DISTINCT {since} AS start, author
        FROM internal.citizen_posts({since}, {until}, {sample}, areas_too := true)
        WHERE NOT copied AND {where}
    )
"""
_SHARES = f"""
    WITH {_SPEAKERS}, parts AS (
        SELECT {{sample}}::DOUBLE AS sampled, * FROM internal.party_sums('speakers')
        UNION ALL BY NAME
        FROM internal.sealed_party_sums({{minutes}}, {{since}}, {{until}}) WHERE {{with_sealed}}
    )
    SELECT party, scored_authors, share, share_low AS low, share_high AS high
    FROM internal.party_shares('parts')
    WHERE largest_part >= {FEWEST_PEOPLE}
"""
_CELLS = f"""
    WITH {_SPEAKERS}, latest AS (
        SELECT author, unnest(arg_max(
            {{{{'x': if(internal.counted(terms, 0), ideology, NULL), 'axes': axes}}}}, commit
        ))
        FROM internal.citizens SEMI JOIN speakers USING (author)
        GROUP BY author
    )
    SELECT
        floor(x / {CELL}) * {CELL} AS x, floor(axes[{{number}}] / {CELL}) * {CELL} AS y,
        count(*) / sum(count(*)) OVER () AS share
    FROM latest
    WHERE x IS NOT NULL AND axes IS NOT NULL
    GROUP BY 1, 2
    QUALIFY sum(count(*)) OVER () >= {FEWEST_PEOPLE}
    ORDER BY 1, 2
"""


def estimated_parties(ask: Ask) -> list[str]:
    """Empty unless the model has three parties or more."""
    return _fact(ask, "estimated_parties")


def read_axes(ask: Ask) -> list[api.Axis]:
    return [api.Axis(**axis) for axis in _fact(ask, "axes")]


def find_axis(ask: Ask, name: str | None) -> tuple[int, tuple[str, str]]:
    """The number and poles of the axis that `alerts.axis` names; 0 for left and right."""
    if name is None:
        return 0, ("left", "right")
    axes = read_axes(ask)
    for number, axis in enumerate(axes, 1):
        if axis.name.lower() == name.lower():
            return number, axis.poles
    known = ", ".join(axis.name for axis in axes) or "no other than left and right"
    raise SettingsError(f"alerts.axis: the model has no axis {name!r}. It has: {known}.")


def read_spectrum(
    cursor: Connection,
    timeline: Timeline,
    period: Period,
    selection: Selection | None,
    topic: int | None,
    most_posts: int,
) -> api.Parties:
    ask, whole = asking(cursor), replace(period, width=period.length)
    if not ((axes := read_axes(ask)) or estimated_parties(ask)):
        return api.Parties(
            period=period.reply(), sample=1, people=None, shares=[], cell=CELL, maps={}
        )
    where = selection.as_sql(cursor) if selection else "true"
    if topic is not None:
        where += f" AND topic = {Merges(ask).current(topic):d}"
    narrowed = where != "true"
    sample = 1 if narrowed else sample_for(timeline.count(period.since, period.until), most_posts)
    view = {"where": where, "sample": sample}
    shares = ask(whole.fill(_SHARES, with_sealed=not narrowed, **view)).to_pylist()
    maps = {
        axis.name: ask(whole.fill(_CELLS, number=number, **view)).to_pylist()
        for number, axis in enumerate(axes, 1)
    }
    return api.Parties(
        period=period.reply(),
        sample=sample,
        people=shares[0]["scored_authors"] if shares else None,
        shares=sorted(shares, key=lambda row: -row["share"]),
        cell=CELL,
        maps=maps,
    )


def _fact(ask: Ask, name: str) -> list[Any]:
    found: list[Any] = json.loads(ask(f"SELECT internal.fact('{name}')")[0][0].as_py() or "[]")
    return found
