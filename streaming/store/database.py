"""The one writer's hold on the database."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.errors import StoreError
from ...schemas.settings.store import StoreSettings
from ..processor import usable_cores
from .files import (
    STORAGE,
    Connection,
    busy,
    connect,
    create_views,
    first_line,
    is_empty,
    prepare_log,
    read_facts,
    rewrite,
    script,
    views_digest,
)
from .migrations import FORMAT

log = logging.getLogger(__name__)

BULK_POSTS = 60_000
THREAD_MB = 128
LOG_MB = 48  # a longer log makes a longer checkpoint, during which nothing commits

_open_paths: set[Path] = set()  # a file lock does not keep out the process that holds it


class Store:
    """Creates, opens or migrates a database for writing. A new one is empty until `preparing`.

    Rows about one post or one person go through `personal`, and all others through `durable`.
    They are the same connection, unless `keep_people_in_memory` has been called.
    """

    def __init__(self, path: Path, settings: StoreSettings) -> None:
        self.path, self._memory_mb = path.resolve(), settings.memory_mb
        if self.path in _open_paths:
            raise busy(path)
        self._spill = self.path.with_name(self.path.name + ".tmp")
        self._config = {
            **limits_of(settings.memory_mb),
            "storage_compatibility_version": STORAGE,
            "temp_directory": str(self._spill),
        }
        self._durable = self._personal = self._open(path)
        _open_paths.add(self.path)
        self._finisher = ThreadPoolExecutor(1, "commit")
        self._finishing: Future[None] | None = None
        self._awaited: list[Future[None]] = []
        self._put_off: list[int] = []
        self._tuning = ""
        self.on_removal: list[Callable[[int, Ints], None]] = []  # told a commit and its serials
        self.expect(0)
        self.is_new = is_empty(self.durable)
        self.facts: dict[str, Any] = {} if self.is_new else read_facts(self.durable)
        self._new_facts: dict[str, Any] = {}
        if settings.identities == "none":  # people's rows are in memory, and must not spill to disk
            self.durable.execute("SET temp_directory = ''; RESET memory_limit")

    def _open(self, path: Path) -> Connection:
        connection = connect(path, read_only=False, **self._config)
        self._spill.mkdir(0o700, exist_ok=True)
        facts = {} if is_empty(connection) else read_facts(connection)
        outdated = facts.get("format", FORMAT) < FORMAT
        if not outdated and not facts.get("bytes_of_forgotten"):
            return connection
        connection.close()
        if outdated:
            log.info("Migrating %s to format %d.", path, FORMAT)
            try:
                rewrite(path, **self._config)
            except StoreError:
                shutil.rmtree(self._spill)
                raise
        else:
            self._scrub()
        return connect(path, read_only=False, **self._config)

    def _scrub(self) -> None:
        """Remove the bytes of people who were forgotten, or leave that to the next start."""
        try:
            rewrite(self.path, **self._config)
        except StoreError as error:
            log.warning("The bytes of forgotten people are still in the file. %s", error)

    @property
    def durable(self) -> Connection:
        self.settle()
        return self._durable

    @property
    def personal(self) -> Connection:
        self.settle()
        return self._personal

    @property
    def commit(self) -> int:
        """The number of the open transaction, or else of the last one."""
        return int(self.facts.get("commit", 0))

    @property
    def keeps_people(self) -> bool:
        return self._personal is self._durable

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """A transaction in which the tables exist and the views are this release's."""
        outdated = self.facts.get("views") != views_digest()
        with self.transaction():
            if self.is_new:
                self.durable.execute("CREATE SCHEMA internal;" + script("schema"))
                self.remember(format=FORMAT)
            if outdated:
                create_views(self.durable)
                self.remember(views=views_digest())
            yield
        if outdated:
            self.durable.execute("CHECKPOINT")  # DuckDB's log does not replay all DDL safely

    def keep_people_in_memory(self) -> None:
        """Give `personal` tables and views of its own, which never reach the file."""
        self.durable.execute("ATTACH ':memory:' AS \"in memory\"")
        self._personal = _in_memory(self.durable.cursor())
        self.personal.execute("CREATE SCHEMA internal;" + script("schema", "personal.sql"))
        for table, stored in self.durable.execute(_DURABLE_TABLES).fetchall():
            self.personal.execute(f"CREATE VIEW IF NOT EXISTS internal.{table} AS FROM {stored}")
        create_views(self.personal)

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[None]:
        """All or nothing. After a failure, the store is fit only to be closed.

        Without `wait`, it is made durable on another thread, and the store's next use waits.
        """
        connections = [self.durable] if self.keeps_people else [self.durable, self.personal]
        self.remember(commit=self.commit + 1)
        with self._explaining():
            for connection in connections:
                connection.begin()
            yield
            self._write_facts()
        if wait:
            self._finish(connections)
        else:
            self._finishing = self._finisher.submit(self._finish, connections)

    def finish_after(self, work: Future[None]) -> None:
        """The open transaction becomes durable only once this is done, and not if it fails."""
        self._awaited.append(work)

    def _finish(self, connections: list[Connection]) -> None:
        while self._awaited:
            self._awaited.pop().result()
        with self._explaining(OSError):
            prepare_log(self.path)
            for connection in connections:
                connection.commit()

    @property
    def settled(self) -> bool:
        return self._finishing is None or self._finishing.done()

    def settle(self) -> None:
        """Wait until the last transaction is durable, or raise why it is not."""
        if self._finishing:
            self._finishing.result()

    @contextmanager
    def _explaining(self, also: type[Exception] = duckdb.Error) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, also) as error:
            raise StoreError(
                f"Cannot write {self.path}: {first_line(error)} What was committed is safe: "
                "remove the cause and run the same command again."
            ) from error

    def expect(self, posts: int) -> None:
        """Suit DuckDB to commits of this size.

        Large ones bypass its log, and fill their row groups. Small ones leave small row groups,
        which it must merge, but only a few at a time, or a checkpoint would stall.
        """
        self._in_bulk = posts >= BULK_POSTS
        self._tune()

    def put_off_checkpoints(self, log_mb: int) -> Callable[[], None]:
        """Until the function that this returns is called, or the log has grown so long."""
        self.settle()
        self._put_off.append(log_mb)
        self._tune()
        return partial(self._put_off.remove, log_mb)

    def checkpoint_if_due(self) -> None:
        """On another thread, between small commits. DuckDB would do it within one, and delay it."""
        self.settle()
        log = Path(f"{self.path}.wal")
        if not self._put_off and log.exists() and log.stat().st_size > LOG_MB << 20:
            self._finishing = self._finisher.submit(self._checkpoint)

    def _checkpoint(self) -> None:
        # A reader that still needs rows as they were refuses it, until a later try.
        with self._explaining(), suppress(duckdb.TransactionException):
            self._durable.execute("CHECKPOINT")

    def _tune(self) -> None:
        log_mb, merges = (16, 0) if self._in_bulk else (2 * LOG_MB, 2)
        tuning = f"SET checkpoint_threshold = '{max([log_mb, *self._put_off])}MiB';"
        tuning += f"SET max_vacuum_tasks = {merges}"
        if tuning != self._tuning:
            self.durable.execute(tuning)
            self._tuning = tuning

    def cursor(self) -> Connection:
        """A connection for one reading thread. It sees what has been committed."""
        # A large query spills early, so that a commit never finds the memory taken.
        cursor = self._durable.cursor()
        if self.keeps_people:
            return cursor.execute(f"SET operator_memory_limit = '{self._memory_mb // 3}MiB'")
        return _in_memory(cursor)

    def remember(self, **facts: Any) -> None:
        """They are stored as the transaction ends."""
        self.facts |= facts
        self._new_facts |= facts

    def _write_facts(self) -> None:
        facts, self._new_facts = self._new_facts, {}
        rows = pa.table({"name": [*facts], "value": [*map(json.dumps, facts.values())]})
        replace(self.durable, "facts", rows)

    def close(self) -> None:
        self._finisher.shutdown()
        futures.wait(self._awaited)  # of a transaction that failed
        self._personal.close()
        self._durable.close()
        if self.facts.pop("bytes_of_forgotten", False):
            self._scrub()
        shutil.rmtree(self._spill, ignore_errors=True)
        _open_paths.discard(self.path)


def run(connection: Connection, statement: str, **tables: pa.Table | Mapping[str, Any]) -> pa.Table:
    """Execute a statement that reads these tables by their names, each of them once."""
    with _named(connection, tables):
        return connection.sql(statement).to_arrow_table()


@contextmanager
def _named(connection: Connection, tables: Mapping[str, Any]) -> Iterator[None]:
    for name, table in tables.items():
        rows = table if isinstance(table, pa.Table) else pa.table(table)
        connection.register(name, rows.__arrow_c_stream__())
    yield
    for name in tables:
        connection.unregister(name)


def append(connection: Connection, table: str, rows: pa.Table) -> None:
    if len(rows):
        with _named(connection, {"incoming": rows}):
            connection.execute(f"INSERT INTO internal.{table} BY NAME FROM incoming")


def delete(connection: Connection, table: str, column: str, values: list[Any]) -> None:
    """From a small table, the rows that have one of these values."""
    if values:
        connection.execute(f"DELETE FROM internal.{table} WHERE {column} IN ?", [values])


def replace(connection: Connection, table: str, rows: pa.Table) -> None:
    """Append to a small table, in place of the rows that have the same first column."""
    delete(connection, table, rows.column_names[0], rows[0].to_pylist())
    append(connection, table, rows)


def update_posts(connection: Connection, rows: pa.Table) -> None:
    """Set these columns of the posts with these serials, which rise."""
    changes = ", ".join(f"{name} = new.{name}" for name in rows.column_names if name != "serial")
    near = f"posts.serial BETWEEN {rows['serial'][0]} AND {rows['serial'][-1]}"
    statement = f"UPDATE internal.posts SET {changes} FROM new WHERE posts.serial = new.serial"
    run(connection, f"{statement} AND {near}", new=rows)


def limits_of(memory_mb: int) -> dict[str, Any]:
    """DuckDB's settings for so much memory. Each of its threads needs room of its own."""
    threads = max(1, min(usable_cores(), memory_mb // THREAD_MB))
    return {"memory_limit": f"{memory_mb}MiB", "threads": threads}


def _in_memory(cursor: Connection) -> Connection:
    return cursor.execute('USE "in memory"')


_DURABLE_TABLES = """
    SELECT table_name, printf('"%s".internal.%s', replace(database_name, '"', '""'), table_name)
    FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = 'internal'
"""
