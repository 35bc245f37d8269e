"""What the alert rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic or tracker. Whole numbers add up
exactly, so results do not depend on how the windows were batched.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints, numbers
from ...schemas.batches import NO_ONE
from ..clock import MINUTE
from ..store.alerts import unpacked
from ..store.database import run
from ..store.files import Connection
from .sql import Ask

# The columns of a cell. `X` is a person's mean position over their posts in the cell.
WINDOW, TOPIC, POSTS, POSTS_SQUARED, AUTHORS, SCORED, X, X_SQUARED = range(8)
COLUMNS = 8
EVERYTHING = -1  # in place of a topic
MOST_POSTS = 5  # that count for one account in a cell
UNIT = 4096  # of `X`, per unit of the scale

# Doubles hold these whole numbers exactly, and DuckDB adds them faster than integers.
_CELLS = f"""
    WITH people AS (
        SELECT
            number, CASE WHEN grouping(topic) THEN {EVERYTHING} ELSE topic END AS subject,
            least(count(*), {MOST_POSTS})::DOUBLE AS posts, trunc(avg(x)) AS x
        FROM (
            SELECT
                (epoch_us(created_at) - {{start:d}}) // {{width:d}} AS number, topic, author,
                CASE WHEN politician < 0 AND author <> {NO_ONE}
                    THEN trunc(ideology * {UNIT})::DOUBLE END AS x
            FROM {{posts}}
            WHERE created_at >= make_timestamptz({{start:d}})
                AND created_at < make_timestamptz({{end:d}})
        )
        GROUP BY GROUPING SETS ({{whole}} (number, topic, author))
        HAVING grouping(topic) OR topic <> -1
    )
    SELECT
        number, subject, sum(posts), sum(posts * posts), count(*), count(x),
        coalesce(sum(x), 0), coalesce(sum(x * x), 0)
    FROM people GROUP BY ALL ORDER BY ALL
"""
_STORED = "SELECT cells FROM internal.measures WHERE minutes = {minutes:d}"
# An area's cell holds the posts of its stories too.
_STORIES = "(SELECT * REPLACE (if(topic = area, -1, topic) AS topic) FROM {posts})"
_AREAS = "(SELECT * REPLACE (area AS topic) FROM {posts} WHERE area >= 0)"
_MATCHED = """(
    SELECT posts.* REPLACE (tracker AS topic)
    FROM {posts} AS posts JOIN internal.matches USING (serial)
    WHERE tracker IN {trackers} AND minute >= {first:d} AND minute < {last:d}
)"""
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


def measure(ask: Ask, since: int, until: int, width: int, trackers: Collection[int] = ()) -> Ints:
    """The cells of the windows from `since` up to `until`, counted in `width` microseconds.

    Posts without a topic count only towards `EVERYTHING`, and politicians' only as volume.
    """
    return _with_trackers(ask, "internal.posts", trackers, since, until, width)


def measure_rows(
    cursor: Connection,
    posts: pa.Table,
    since: int,
    until: int,
    width: int,
    trackers: Collection[int] = (),
) -> Ints:
    """The same, of these posts alone."""
    span = since, until, width
    return _with_trackers(lambda sql: run(cursor, sql, late=posts), "late", trackers, *span)


def measure_trackers(
    ask: Ask,
    trackers: Collection[int],
    since: int,
    until: int,
    width: int,
    posts: str = "internal.posts",
) -> Ints:
    minutes = {"first": since * width // MINUTE, "last": until * width // MINUTE}
    matched = _MATCHED.format(posts=posts, trackers=[*trackers], **minutes)
    return _cells(ask, matched, "", since, until, width)


def _with_trackers(
    ask: Ask, posts: str, trackers: Collection[int], since: int, until: int, width: int
) -> Ints:
    parts = [
        _cells(ask, _STORIES.format(posts=posts), "(number, author),", since, until, width),
        _cells(ask, _AREAS.format(posts=posts), "", since, until, width),
    ]
    if trackers:
        parts.append(measure_trackers(ask, trackers, since, until, width, posts))
    cells = np.concatenate(parts)
    return cells[np.lexsort((cells[:, TOPIC], cells[:, WINDOW]))]


def _cells(ask: Ask, posts: str, whole: str, since: int, until: int, width: int) -> Ints:
    span = {"start": since * width, "end": until * width, "width": width}
    rows = ask(_CELLS.format(posts=posts, whole=whole, **span))
    cells = np.column_stack([*map(numbers, rows.columns)]).astype(np.int64)
    cells[:, WINDOW] += since
    return cells


def read_tracked(ask: Ask, baseline_start: int) -> dict[int, Tracked]:
    rows = zip(*ask(_TRACKED.format(before=baseline_start)).to_pydict().values(), strict=True)
    return {tracker: Tracked(*about) for tracker, *about in rows}


def tracked_serials(ask: Ask, tracker: int, since: int, until: int) -> Ints:
    """Of its posts between these times."""
    within = f"minute >= {since // MINUTE:d} AND minute < {until // MINUTE:d}"
    found = ask(f"SELECT serial FROM internal.matches WHERE tracker = {tracker:d} AND {within}")
    return numbers(found["serial"])


def stored_cells(ask: Ask, minutes: int) -> Ints:
    """Those that a run kept because its posts would not last, in order."""
    blobs = ask(_STORED.format(minutes=minutes))[0].to_pylist()
    parts, end = [no_cells()], np.inf
    for blob in reversed(blobs):  # a window that was judged again was also stored again
        cells = unpacked(blob).reshape(-1, COLUMNS)
        parts.append(cells[cells[:, WINDOW] < end])
        end = min(end, cells[0, WINDOW])
    return np.concatenate(parts[::-1])


def no_cells() -> Ints:
    return np.zeros((0, COLUMNS), np.int64)
