"""Running a person's SQL, which may only read."""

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
    cursor: Connection, sql: str, parameters: Sequence[Any] = ()
) -> Iterator[pa.RecordBatchReader]:
    """The rows of one SELECT, as they come."""
    try:
        statements = cursor.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise StoreError("A query is one SELECT statement, and cannot change the database.")
        rows = cursor.sql(statements[0], params=parameters or None).to_arrow_reader(BATCH_ROWS)
        yield pa.RecordBatchReader.from_batches(rows.schema, _explained(rows))
    except duckdb.Error as error:
        raise _failure(error) from None


def _explained(rows: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    try:
        yield from rows
    except (OSError, pa.ArrowException) as error:  # DuckDB's errors, by way of Arrow
        raise _failure(error) from None


def _failure(error: Exception) -> StoreError:
    if isinstance(error, duckdb.OutOfMemoryException):
        return StoreError("The query needs too much memory. Narrow it, or raise store.memory_mb.")
    return StoreError(f"{first_line(error)} See docs/database.md.")
