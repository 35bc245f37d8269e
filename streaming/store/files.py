"""Opening and rewriting a database file, and saying plainly why that cannot be done."""

import fcntl
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from ...schemas.errors import StoreBusyError, StoreError
from .migrations import FORMAT, show_as_current

STORAGE = "v2.0.0"  # the oldest DuckDB that can read the file

Connection = duckdb.DuckDBPyConnection

_OFFLINE = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_TABLES = """
    SELECT schema_name, table_name FROM duckdb_tables()
    WHERE database_name = ? AND (schema_name = 'internal') = ?
"""


def connect(path: Path, *, read_only: bool, **config: Any) -> Connection:
    """A connection to a Hustings database, or for a writer also to an empty one.

    A reader sees today's format and this release's views, whichever release wrote the file.
    """
    if read_only and not path.exists():
        raise StoreError(
            f"There is no database {path}. Check --db, or make it with `hustings run`."
        )
    if "?" in str(path.resolve()) or path.name.lower().partition(".")[0] == "internal":
        raise StoreError(f"DuckDB gives the name {path} a meaning of its own. Choose another --db.")
    with _opening(path):
        # With its prefix, DuckDB cannot take the path for a CSV file or a service's address.
        connection = duckdb.connect(f"duckdb:{path.resolve()}", read_only, _config(path, config))
    try:
        facts = _checked_facts(connection, path) if read_only or not is_empty(connection) else {}
    except StoreError:
        connection.close()
        raise
    if read_only and (facts["format"], facts.get("views")) != (FORMAT, views_digest()):
        connection.close()
        connection = _as_current(path, "READ_ONLY", config)
        connection.execute(script("views"))
        for schema, table in _own_tables(connection):
            shown = f"{schema}.{table}"
            connection.execute(f"CREATE VIEW IF NOT EXISTS {shown} AS FROM stored.{shown}")
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


def rewrite(path: Path, **config: Any) -> None:
    """Replace a stopped database by a copy in today's format, or else leave it as it was.

    DuckDB only marks deleted rows, so this is also what removes their bytes.
    """
    path = path.resolve()
    copy = path.with_name(path.name + ".rewritten")
    try:
        with closing(_as_current(path, "READ_WRITE", config)) as connection:
            connection.execute("CHECKPOINT stored")  # its log must not outlive the old file
            _copy(connection, copy, path.stat().st_mode)
            copy.replace(path)  # while the lock on the old file still keeps a run out
            _sync_folder(path)
    except (duckdb.Error, OSError) as error:
        raise StoreError(
            f"Cannot rewrite {path}: {first_line(error)} It is as it was. This needs as much free "
            "space as the database takes."
        ) from None


def _as_current(path: Path, access: str, config: dict[str, Any]) -> Connection:
    connection = duckdb.connect(config=_config(path, config))
    try:
        with _opening(path):
            connection.execute(f"ATTACH {_quoted(path)} AS stored (TYPE duckdb, {access})")
        version = read_facts(connection, "stored.internal")["format"]
        show_as_current(connection, version)
    except BaseException:
        connection.close()
        raise
    return connection


def _copy(connection: Connection, copy: Path, mode: int) -> None:
    """Write the schema `internal` as a new database, with any tables that a user has added."""
    _remove(copy)  # left by a kill
    try:
        connection.execute(f"ATTACH {_quoted(copy)} AS copy (STORAGE_VERSION '{STORAGE}')")
        copy.chmod(mode)
        connection.execute('USE "copy"; CREATE SCHEMA internal;' + script("schema"))
        for _, table in connection.execute(_TABLES, ["copy", True]).fetchall():
            connection.execute(f"INSERT INTO internal.{table} BY NAME FROM memory.internal.{table}")
        for schema, table in _own_tables(connection):
            connection.execute(f"CREATE TABLE {schema}.{table} AS FROM stored.{schema}.{table}")
        connection.execute(script("views"))
        digest = json.dumps(views_digest())
        connection.execute("UPDATE internal.facts SET value = ? WHERE name = 'views'", [digest])
        connection.execute('CHECKPOINT "copy"; USE memory; DETACH "copy"')
    except BaseException:
        _remove(copy)
        raise


def _own_tables(connection: Connection) -> Iterator[tuple[str, str]]:
    """The quoted names of the tables that a user has added. It makes room for each."""
    for names in connection.execute(_TABLES, ["stored", False]).fetchall():
        schema, table = ('"' + name.replace('"', '""') + '"' for name in names)
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        yield schema, table


def _remove(path: Path) -> None:
    for file in (path, path.with_name(path.name + ".wal")):
        file.unlink(missing_ok=True)


def _sync_folder(path: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _config(path: Path, config: dict[str, Any]) -> dict[str, Any]:
    return _OFFLINE | {"temp_directory": f"{path.resolve()}.tmp"} | config


def _quoted(path: Path) -> str:
    return "'" + str(path.resolve()).replace("'", "''") + "'"


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.ConnectionException, duckdb.ResourceInUseException):  # by this very process
        raise busy(path) from None
    except duckdb.Error as error:
        if _is_locked(path):
            raise busy(path) from None
        raise StoreError(f"Cannot open {path}: {first_line(error)} Check --db.") from None


def _is_locked(path: Path) -> bool:
    with suppress(OSError), path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
        try:
            fcntl.lockf(file, (fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def is_empty(connection: Connection) -> bool:
    return connection.execute("SELECT 1 FROM duckdb_tables() LIMIT 1").fetchone() is None


def read_facts(connection: Connection, schema: str = "internal") -> dict[str, Any]:
    rows = connection.execute(f"SELECT name, value FROM {schema}.facts").fetchall()
    return {name: json.loads(value) for name, value in rows}


def _checked_facts(connection: Connection, path: Path) -> dict[str, Any]:
    try:
        version = (facts := read_facts(connection))["format"]
    except (duckdb.CatalogException, duckdb.BinderException, KeyError):
        raise StoreError(f"{path} is not a Hustings database. Choose another --db.") from None
    if version > FORMAT:
        raise StoreError(
            f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade Hustings."
        )
    return facts


@functools.cache
def script(folder: str, only: str | None = None) -> str:
    """The SQL of `schema` or `views`."""
    parts = sorted((files(__package__) / folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text("utf-8") for part in parts if only in (None, part.name))


def views_digest() -> str:
    return hashlib.sha256(script("views").encode()).hexdigest()


def busy(path: Path) -> StoreBusyError:
    return StoreBusyError(
        f"{path} is in use by another run or program. Stop that one, or choose another --db."
    )


def first_line(error: Exception) -> str:
    """DuckDB's message, to show: without its class, such as "IO Error", or the SQL it quotes."""
    return re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."
