"""Opening a database file, and saying plainly why one cannot be opened."""

import json
import re
from pathlib import Path
from typing import Any

import duckdb

from ...schemas.errors import StoreBusyError, StoreError

FORMAT = 1
STORAGE = "v2.0.0"  # the oldest DuckDB that can read the file

Connection = duckdb.DuckDBPyConnection

_OFFLINE = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


def connect(path: Path, *, read_only: bool, **config: Any) -> Connection:
    """A connection to a Hustings database, or for a writer also to an empty one."""
    if read_only and not path.exists():
        raise StoreError(
            f"There is no database {path}. Check --db, or make it with `hustings run`."
        )
    if "?" in str(path.resolve()) or path.name.lower().partition(".")[0] == "internal":
        raise StoreError(f"DuckDB gives the name {path} a meaning of its own. Choose another --db.")
    config = _OFFLINE | {"temp_directory": f"{path.resolve()}.tmp"} | config
    try:
        # With its prefix, DuckDB cannot take the path for a CSV file or a service's address.
        connection = duckdb.connect(f"duckdb:{path.resolve()}", read_only, config)
    except duckdb.Error as error:
        if isinstance(error, duckdb.ConnectionException) or "lock" in first_line(error).split():
            raise busy(path) from None
        raise StoreError(f"Cannot open {path}: {first_line(error)} Check --db.") from None
    try:
        if read_only or not is_empty(connection):
            _check_format(connection, path)
    except StoreError:
        connection.close()
        raise
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


def is_empty(connection: Connection) -> bool:
    return connection.execute("SELECT 1 FROM duckdb_tables() LIMIT 1").fetchone() is None


def read_facts(connection: Connection) -> dict[str, Any]:
    rows = connection.execute("SELECT name, value FROM internal.facts").fetchall()
    return {name: json.loads(value) for name, value in rows}


def busy(path: Path) -> StoreBusyError:
    return StoreBusyError(
        f"{path} is in use by another run or program. Stop that one, or choose another --db."
    )


def first_line(error: Exception) -> str:
    """DuckDB's message without its class, such as "IO Error", or the SQL that it quotes."""
    return re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."


def _check_format(connection: Connection, path: Path) -> None:
    try:
        version = read_facts(connection)["format"]
    except (duckdb.CatalogException, duckdb.BinderException, KeyError):
        raise StoreError(f"{path} is not a Hustings database. Choose another --db.") from None
    if version > FORMAT:
        raise StoreError(
            f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade Hustings."
        )
