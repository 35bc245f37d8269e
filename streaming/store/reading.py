"""Running a person's SQL, which may only read."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from ...schemas.errors import StoreError
from .files import Connection, first_line

BATCH_ROWS = 122_880


@contextmanager
def selecting(
    cursor: Connection, sql: str, parameters: Sequence[Any] = (), seconds: float | None = None
) -> Iterator[pa.RecordBatchReader]:
    """The rows of one SELECT, as they come. It is interrupted once `seconds` have passed."""
    timer = threading.Timer(seconds or threading.TIMEOUT_MAX, cursor.interrupt)
    timer.daemon = True
    try:
        statements = cursor.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise StoreError("A query is one SELECT statement, and cannot change the database.")
        timer.start()
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        rows = cursor.sql(statements[0], params=parameters or None).to_arrow_reader(BATCH_ROWS)
        yield pa.RecordBatchReader.from_batches(rows.schema, _explained(rows, timer))
    except duckdb.Error as error:
        raise _failure(error, timer) from None
    finally:
        timer.cancel()


def _explained(rows: pa.RecordBatchReader, timer: threading.Timer) -> Iterator[pa.RecordBatch]:
    try:
        yield from rows
    except (OSError, pa.ArrowException) as error:  # DuckDB's errors, by way of Arrow
        raise _failure(error, timer) from None


def _failure(error: Exception, timer: threading.Timer) -> StoreError:
    if timer.finished.is_set():
        return StoreError(
            f"The query took over {timer.interval:g} s on a live database. Narrow it, or raise "
            "store.query_seconds."
        )
    return StoreError(f"{first_line(error)} docs/database.md lists the views.")
