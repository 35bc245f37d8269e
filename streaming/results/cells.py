"""What the alert rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic or tracker. Whole numbers add up
exactly, so results do not depend on how the windows were batched.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints, numbers
from ...schemas.batches import NO_ONE
from ..clock import MINUTE, NEVER
from ..store.alerts import unpacked
from ..store.database import run
from ..store.files import Connection
from ..store.profiles import standing_on
from .sql import Ask

# The columns of a cell. `X` is where a person stood after their last post in the cell. `CITIZENS`
# are those whose posts were checked for copies, and `COPIERS` those of them who posted one.
WINDOW, TOPIC, POSTS, POSTS_SQUARED, AUTHORS, SCORED, X, X_SQUARED, CITIZENS, COPIERS = range(10)
COLUMNS = 10
POSITIONS = slice(SCORED, X_SQUARED + 1)  # the columns that an edition changes
EVERYTHING = -1  # in place of a topic
MOST_POSTS = 5  # that count for one account in a cell
UNIT = 4096  # of `X`, per unit of the scale

# How a person's posts in a cell give their position. Posts that lie beyond an edition's reach stand
# on an earlier scale. Rows of format 1 have no `standing`, so their own words must do.
STANDING = "arg_max({{standing}}, serial) FILTER (serial >= {first:d})"
OWN_WORDS = "avg(ideology)"

BY_CITIZEN = f"politician < 0 AND author <> {NO_ONE}"
# Doubles hold these whole numbers exactly, and DuckDB adds them faster than integers.
_CELLS = f"""
    WITH people AS (
        SELECT
            number, topic, least(count(*), {MOST_POSTS})::DOUBLE AS posts,
            CASE WHEN bool_or(wrote) THEN trunc({{position}} * {UNIT})::DOUBLE END AS x,
            bool_or(pasted) AS copier
        FROM (
            SELECT
                (epoch_us(created_at) - {{start:d}}) // {{width:d}} AS number, *,
                {BY_CITIZEN} AND NOT copied AS wrote,
                CASE WHEN {BY_CITIZEN} AND model_terms IS NOT NULL THEN copied END AS pasted
            FROM {{posts}}
            WHERE created_at >= make_timestamptz({{start:d}})
                AND created_at < make_timestamptz({{end:d}})
        )
        GROUP BY number, topic, author
    )
    SELECT
        number, topic, sum(posts), sum(posts * posts), count(*), count(x),
        coalesce(sum(x), 0), coalesce(sum(x * x), 0), count(copier), count(*) FILTER (copier)
    FROM people GROUP BY ALL ORDER BY ALL
"""
_STORED = """
    SELECT cells, columns, edition, baseline_for FROM internal.measures
    WHERE minutes = {minutes:d} AND coalesce(internal.fact('measured_axis')::INTEGER, 0) = {axis:d}
"""
_SUBJECTS = (
    f"(SELECT * REPLACE ({EVERYTHING} AS topic) FROM {{posts}})",
    "(FROM {posts} WHERE topic <> -1 AND topic <> area)",  # stories
    "(SELECT * REPLACE (area AS topic) FROM {posts} WHERE area >= 0)",  # areas, with their stories
)
_MATCHED = """(
    SELECT posts.* REPLACE (tracker AS topic)
    FROM {posts} AS posts JOIN internal.matches USING (serial)
    WHERE tracker IN {trackers} AND minute >= {first:d} AND minute < {last:d}
)"""
_COPIED = """
    SELECT serial FROM internal.posts
    WHERE copied
        AND created_at >= make_timestamptz({since:d}) AND created_at < make_timestamptz({until:d})
"""
_SCALES = """
    SELECT
        internal.fact('edition')::INTEGER AS edition, internal.fact('rescored_from') AS reach,
        internal.fact('posts')::BIGINT AS posts,
        (SELECT max(serial) + 1 FROM internal.posts WHERE model_terms IS NULL) AS format_1
"""
# The median of the last few posts before a serial, since one of them may have a stray date.
_TIME_OF = """
    SELECT median(epoch_us(created_at))
    FROM (FROM internal.posts WHERE serial < {serial:d} ORDER BY serial DESC LIMIT 5)
"""
_TRACKED = """
    SELECT tracker, name, epoch_us(began), coalesce(posts, 0)::BIGINT
    FROM internal.trackers LEFT JOIN (
        SELECT tracker, sum(posts) AS posts FROM internal.tracker_minutes
        WHERE minute < make_timestamptz({before:d}) GROUP BY ALL
    ) USING (tracker)
    ORDER BY tracker DESC
"""


class Tracked(NamedTuple):
    """What the rules need to know about a tracker."""

    name: str
    since: int | None  # the time from which it is whole, if that is not the beginning
    earlier: int  # its posts before the baseline


class Rescaling(NamedTuple):
    """From `window` on, positions are on another scale. `baseline` has earlier windows on it."""

    window: int
    edition: int | None
    baseline: Ints


@dataclass(frozen=True)
class Gauge:
    """Measures the cells of windows that are `width` microseconds wide."""

    ask: Ask
    width: int
    position: str = STANDING.format(first=0)
    posts: str = "internal.posts"
    axis: int = 0  # 0 for left and right

    def cells(self, since: int, until: int, trackers: Collection[int] = ()) -> Ints:
        """Of the windows from `since` up to `until`.

        Posts without a topic count only towards `EVERYTHING`, and politicians' only as volume.
        """
        parts = [self._cells(posts.format(posts=self.posts), since, until) for posts in _SUBJECTS]
        if trackers:
            parts.append(self.tracker_cells(since, until, trackers))
        cells = np.concatenate(parts)
        return cells[np.lexsort((cells[:, TOPIC], cells[:, WINDOW]))]

    def tracker_cells(self, since: int, until: int, trackers: Collection[int]) -> Ints:
        minutes = {"first": since * self.width // MINUTE, "last": until * self.width // MINUTE}
        matched = _MATCHED.format(posts=self.posts, trackers=[*trackers], **minutes)
        return self._cells(matched, since, until)

    def _cells(self, posts: str, since: int, until: int) -> Ints:
        span = {"start": since * self.width, "end": until * self.width, "width": self.width}
        position = self.position.format(
            standing=standing_on(self.axis) if self.axis else "standing"
        )
        rows = self.ask(_CELLS.format(posts=posts, position=position, **span))
        cells = np.column_stack([*map(numbers, rows.columns)]).astype(np.int64)
        cells[:, WINDOW] += since
        return cells


def measure_rows(
    cursor: Connection,
    posts: pa.Table,
    since: int,
    until: int,
    width: int,
    trackers: Collection[int] = (),
    axis: int = 0,
) -> Ints:
    """The cells of these posts alone."""
    gauge = Gauge(lambda sql: run(cursor, sql, late=posts), width, posts="late", axis=axis)
    return gauge.cells(since, until, trackers)


def read_tracked(ask: Ask, baseline_start: int) -> dict[int, Tracked]:
    rows = zip(*ask(_TRACKED.format(before=baseline_start)).to_pydict().values(), strict=True)
    return {tracker: Tracked(*about) for tracker, *about in rows}


def tracked_serials(ask: Ask, tracker: int, since: int, until: int) -> Ints:
    """Of its posts between these times."""
    within = f"minute >= {since // MINUTE:d} AND minute < {until // MINUTE:d}"
    found = ask(f"SELECT serial FROM internal.matches WHERE tracker = {tracker:d} AND {within}")
    return numbers(found["serial"])


def copied_serials(ask: Ask, since: int, until: int) -> Ints:
    return numbers(ask(_COPIED.format(since=since, until=until))["serial"])


def stored_cells(ask: Ask, minutes: int, axis: int = 0) -> tuple[Ints, list[Rescaling]]:
    """Those that a run kept because its posts would not last, and its changes of scale."""
    parts, rescalings, end = [no_cells()], [], np.inf
    for row in reversed(ask(_STORED.format(minutes=minutes, axis=axis)).to_pylist()):
        cells = widened(unpacked(row["cells"], row["columns"]))
        if row["baseline_for"] is not None:
            rescalings.append(Rescaling(row["baseline_for"], row["edition"], cells))
        else:  # a window that was judged again was also stored again
            parts.append(cells[cells[:, WINDOW] < end])
            end = min(end, cells[0, WINDOW])
    return np.concatenate(parts[::-1]), rescalings[::-1]


def row_rescalings(ask: Ask, width: int) -> tuple[int | None, list[Rescaling]]:
    """The window in which the rows of format 1 end, and each change of scale among the rows."""
    (facts,) = ask(_SCALES).to_pylist()
    reach = json.loads(facts["reach"] or "[]")  # pairs of an edition and its first serial
    edition = reach[0][0] - 1 if reach else facts["edition"]
    rescalings = [Rescaling(0, edition, no_cells())]

    def begins(serial: int, edition: int | None) -> int | None:
        if (moment := ask(_TIME_OF.format(serial=serial))[0][0].as_py()) is None:
            rescalings[-1] = rescalings[-1]._replace(edition=edition)
            return None
        window = int(moment // width)  # it holds both scales, so nothing is compared with it
        rescalings.extend(Rescaling(window + later, edition, no_cells()) for later in (0, 1))
        return window

    if facts["format_1"] == facts["posts"]:
        return NEVER // width, rescalings
    end_of_format_1 = facts["format_1"] and begins(facts["format_1"], edition)
    for edition, serial in reach:
        begins(serial, edition)
    return end_of_format_1, rescalings


def is_rescoring(ask: Ask) -> bool:
    return ask("SELECT internal.fact('to_rescore')")[0][0].as_py() not in (None, "null")


def widened(cells: Ints) -> Ints:
    """Format 1 had fewer columns."""
    return np.pad(cells, ((0, 0), (0, COLUMNS - cells.shape[1])))


def no_cells() -> Ints:
    return np.zeros((0, COLUMNS), np.int64)
