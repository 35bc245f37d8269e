"""How a reader reaches the database, whether it is stopped, live, or in this process."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from ..store.database import run
from ..store.files import Connection
from ..store.reading import BATCH_ROWS

Ask = Callable[[str], pa.Table]  # runs a SELECT


def asking(cursor: Connection) -> Ask:
    return partial(run, cursor)


def batches(cursor: Connection, sql: str) -> Iterator[pa.RecordBatch]:
    """For more rows than should be held at once. The cursor's next statement ends them.

    The first is empty, so that there always is one.
    """
    reader = cursor.sql(sql).to_arrow_reader(BATCH_ROWS)
    yield pa.RecordBatch.from_pylist([], reader.schema)
    yield from reader


def literal(text: str) -> str:
    """A user's text as SQL. In hexadecimal, it can be nothing else, even to `str.format`."""
    return f"decode(unhex('{text.encode(errors='replace').hex()}'))"
