"""What the alert rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic. Whole numbers add up exactly, so
results do not depend on how the windows were batched.
"""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints, numbers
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
                CASE WHEN politician < 0 THEN trunc(ideology * {UNIT})::DOUBLE END AS x
            FROM {{posts}}
            WHERE created_at >= make_timestamptz({{start:d}})
                AND created_at < make_timestamptz({{end:d}})
        )
        GROUP BY GROUPING SETS ((number, author), (number, topic, author))
        HAVING grouping(topic) OR topic >= 0
    )
    SELECT
        number, subject, sum(posts), sum(posts * posts), count(*), count(x),
        coalesce(sum(x), 0), coalesce(sum(x * x), 0)
    FROM people GROUP BY ALL ORDER BY ALL
"""
_STORED = "SELECT cells FROM internal.measures WHERE minutes = {minutes:d}"


def measure(ask: Ask, since: int, until: int, width: int) -> Ints:
    """The cells of the windows from `since` up to `until`, counted in `width` microseconds.

    Posts without a topic count only towards `EVERYTHING`, and politicians' only as volume.
    """
    return _cells(ask, "internal.posts", since, until, width)


def measure_rows(cursor: Connection, posts: pa.Table, since: int, until: int, width: int) -> Ints:
    """The same, of these posts alone."""
    return _cells(lambda sql: run(cursor, sql, late=posts), "late", since, until, width)


def _cells(ask: Ask, posts: str, since: int, until: int, width: int) -> Ints:
    rows = ask(_CELLS.format(posts=posts, start=since * width, end=until * width, width=width))
    cells = np.column_stack([*map(numbers, rows.columns)]).astype(np.int64)
    cells[:, WINDOW] += since
    return cells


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
