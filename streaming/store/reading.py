"""Running a person's SQL, which may only read."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import duckdb
import pyarrow as pa

from ...schemas.errors import StoreError
from ...schemas.settings.store import StoreSettings
from .files import Connection, first_line

BATCH_ROWS = 122_880
CHECK_SECONDS = 0.01

# Table functions that DuckDB allows in a read-only transaction, though they act on the process.
_SIDE_EFFECTS = re.compile(r'(?i)(checkpoint|able_(logging|profiling)|truncate_duckdb_logs)"?\s*\(')
_UNSPILLABLE_MB = "SELECT memory_usage_bytes >> 20 FROM duckdb_memory() WHERE tag = 'ALLOCATOR'"


@contextmanager
def selecting(
    cursor: Connection, sql: str, parameters: Sequence[Any] = (), live: StoreSettings | None = None
) -> Iterator[pa.RecordBatchReader]:
    """The rows of one SELECT, as they come. A `live` run limits its time and memory."""
    guard = _Guard(cursor)
    try:
        statements = cursor.extract_statements(sql)
        kinds = [statement.type for statement in statements]
        if kinds != [duckdb.StatementType.SELECT] or _SIDE_EFFECTS.search(sql):
            raise StoreError("A query is one SELECT statement, and cannot change the database.")
        if live:
            guard.start(live)
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        rows = cursor.sql(statements[0], params=parameters or None).to_arrow_reader(BATCH_ROWS)
        yield pa.RecordBatchReader.from_batches(rows.schema, _explained(rows, guard))
    except duckdb.Error as error:
        raise guard.failure(error) from None
    finally:
        guard.end()


class _Guard:
    """Interrupts a query before it can starve the commits that share its process."""

    def __init__(self, cursor: Connection) -> None:
        self._cursor, self._complaint = cursor, ""
        self._done = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, limits: StoreSettings) -> None:
        arguments = self._cursor.cursor(), limits
        self._thread = threading.Thread(target=self._watch, args=arguments, daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._done.set()
        if self._thread:
            self._thread.join()

    def _watch(self, observer: Connection, limits: StoreSettings) -> None:
        deadline = time.monotonic() + limits.query_seconds
        with closing(observer), suppress(duckdb.Error):  # the run may end first
            while not self._done.wait(CHECK_SECONDS):
                if time.monotonic() > deadline:
                    self._stop(f"took over {limits.query_seconds:g} s", "query_seconds")
                elif observer.execute(_UNSPILLABLE_MB).fetchall()[0][0] > limits.memory_mb / 2:
                    self._stop("needs too much memory", "memory_mb")

    def failure(self, error: Exception) -> StoreError:
        return StoreError(self._complaint or f"{first_line(error)} See docs/database.md.")

    def _stop(self, fault: str, key: str) -> None:
        self._complaint = f"The query {fault} for a live database. Narrow it, or raise store.{key}."
        self._cursor.interrupt()


def _explained(rows: pa.RecordBatchReader, guard: _Guard) -> Iterator[pa.RecordBatch]:
    try:
        yield from rows
    except (OSError, pa.ArrowException) as error:  # DuckDB's errors, by way of Arrow
        raise guard.failure(error) from None
