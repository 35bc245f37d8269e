"""Opening and rewriting a database file, and saying plainly why that cannot be done."""

import fcntl
import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import duckdb

from ...schemas.errors import StoreBusyError, StoreError
from . import forgotten
from .migrations import FORMAT, show_as_current

PRIVATE = 0o600
STORAGE = "v2.0.0"  # the oldest DuckDB that can read the file

Connection = duckdb.DuckDBPyConnection
Access = Literal["READ_ONLY", "READ_WRITE", "UNLOCKED"]

_OFFLINE = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_TABLES = """
    SELECT schema_name, table_name FROM duckdb_tables()
    WHERE database_name = ? AND (schema_name = 'internal') = ?
"""


def open_duckdb(database: str = ":memory:", read_only: bool = False, **config: Any) -> Connection:
    """In a notebook or a spawned process, DuckDB would draw a bar during each slow statement."""
    connection = duckdb.connect(database, read_only, config)  # noqa: TID251
    return connection.execute("SET enable_progress_bar = false")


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
    is_new = not path.exists()
    with _opening(path):
        # With its prefix, DuckDB cannot take the path for a CSV file or a service's address.
        connection = open_duckdb(f"duckdb:{path.resolve()}", read_only, **_config(path, config))
    if is_new:  # DuckDB will not take an empty file, so it cannot be made beforehand
        path.chmod(PRIVATE)
    try:
        facts = _checked_facts(connection, path) if read_only or not is_empty(connection) else {}
    except StoreError:
        connection.close()
        raise
    if read_only and not _is_fit_to_show(connection, path, facts):
        connection.close()
        connection = _shown(_as_current(_attached(path, "READ_ONLY", config)), path)
    return connection.execute("SET GLOBAL TimeZone = 'UTC'")


def connect_unlocked(path: Path, **config: Any) -> Connection:
    """A reader of a database that a run has open. It must not be in that run's process."""
    connection = _attached(path, "UNLOCKED", config).execute("USE stored")
    if not _is_fit_to_show(connection, path, read_facts(connection)):
        _shown(_as_current(connection.execute("USE memory")), path)
    return connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")


def header(path: Path) -> bytes:
    """The file's first blocks, which each checkpoint changes. Likewise not in the run's process."""
    with path.open("rb") as file:
        return file.read(3 * 4096)


def _is_fit_to_show(connection: Connection, path: Path, facts: dict[str, Any]) -> bool:
    current = (facts["format"], facts.get("views")) == (FORMAT, views_digest())
    return current and not len(forgotten.still_known(connection, path, facts))


def _shown(connection: Connection, path: Path) -> Connection:
    """Add this release's views, without the people who have been forgotten since."""
    if len(people := forgotten.still_known(connection, path, read_facts(connection))):
        from .forgetting import hide  # it needs Numba, which readers seldom wait for

        hide(connection, people)
    create_views(connection)
    for schema, table in _own_tables(connection):
        connection.execute(
            f"CREATE VIEW IF NOT EXISTS {schema}.{table} AS FROM stored.{schema}.{table}"
        )
    return connection


def rewrite(path: Path, **config: Any) -> None:
    """Replace a stopped database by a copy in today's format, or else leave it as it was.

    DuckDB only marks deleted rows, so this is also what removes their bytes.
    """
    path = path.resolve()
    copy = path.with_name(path.name + ".rewritten")
    try:
        with closing(_as_current(_attached(path, "READ_WRITE", config))) as connection:
            connection.execute("CHECKPOINT stored")  # its log must not outlive the old file
            # Format 1 left its mode to the umask, so only a later one can have been chosen.
            chosen = read_facts(connection, "old")["format"] > 1
            _copy(connection, copy, path.stat().st_mode if chosen else PRIVATE, is_backup=False)
            copy.replace(path)  # while the lock on the old file still keeps a run out
            _sync_folder(path)
    except (duckdb.Error, OSError) as error:
        raise StoreError(
            f"Cannot rewrite {path}: {first_line(error)} It is as it was. This needs as much free "
            "space as the database takes."
        ) from None


def back_up(
    path: Path, out: Path, check: Callable[[], None], *, locked: bool = False, **config: Any
) -> None:
    """Write a copy in today's format, whole or not at all. `check` may raise, to withhold it."""
    out = out.resolve()
    copy = out.with_name(out.name + ".partial")
    try:
        access: Access = "READ_ONLY" if locked else "UNLOCKED"
        with closing(_as_current(_attached(path, access, config))) as connection:
            _copy(connection, copy, PRIVATE, is_backup=True)
        check()
        Path(f"{out}.wal").unlink(missing_ok=True)  # an earlier copy's
        copy.replace(out)
        _sync_folder(out)
    except (duckdb.Error, OSError) as error:
        raise StoreError(f"Cannot write {out}: {first_line(error)} Check --out.") from None
    finally:
        _remove(copy)


def _attached(path: Path, access: Access, config: dict[str, Any]) -> Connection:
    """An empty database in memory, with the file attached as `stored`."""
    connection = open_duckdb(**_config(path, config))
    address, mode = str(path.resolve()), access
    if access == "UNLOCKED":
        from .unlocked import UnlockedFiles  # only a live reader waits for its import

        connection.register_filesystem(UnlockedFiles())
        address, mode = f"unlocked://{address}", "READ_ONLY"
    try:
        with nullcontext() if access == "UNLOCKED" else _opening(path):
            connection.execute(f"ATTACH {_quoted(address)} AS stored (TYPE duckdb, {mode})")
    except StoreError:
        connection.close()
        raise
    return connection


def _as_current(connection: Connection) -> Connection:
    show_as_current(connection, read_facts(connection, "stored.internal")["format"])
    return connection


def _copy(connection: Connection, copy: Path, mode: int, *, is_backup: bool) -> None:
    """Write the schema `internal` as a new database, with any tables that a user has added."""
    _remove(copy)  # left by a kill
    try:
        connection.execute(f"ATTACH {_quoted(copy)} AS copy (STORAGE_VERSION '{STORAGE}')")
        copy.chmod(mode)
        prepare_log(copy)
        connection.begin()  # or each checkpoint would begin a log that others can read
        connection.execute('USE "copy"; CREATE SCHEMA internal;' + script("schema"))
        for _, table in connection.execute(_TABLES, ["copy", True]).fetchall():
            connection.execute(f"INSERT INTO internal.{table} BY NAME FROM memory.internal.{table}")
        for schema, table in _own_tables(connection):
            connection.execute(f"CREATE TABLE {schema}.{table} AS FROM stored.{schema}.{table}")
        create_views(connection)
        facts = {"views": views_digest(), "bytes_of_forgotten": False, "is_backup": is_backup}
        for name, value in facts.items():
            connection.execute("DELETE FROM internal.facts WHERE name = ?", [name])
            connection.execute(
                "INSERT INTO internal.facts VALUES (?, ?)", [name, json.dumps(value)]
            )
        connection.execute('COMMIT; CHECKPOINT "copy"; USE memory; DETACH "copy"')
    except BaseException:
        _remove(copy)
        raise


def _own_tables(connection: Connection) -> Iterator[tuple[str, str]]:
    """The quoted names of the tables that a user has added. It makes room for each."""
    for names in connection.execute(_TABLES, ["stored", False]).fetchall():
        schema, table = ('"' + name.replace('"', '""') + '"' for name in names)
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        yield schema, table


def prepare_log(path: Path) -> None:
    """Give the next log the database's mode. DuckDB would leave it to the umask."""
    with suppress(FileExistsError):
        os.close(os.open(f"{path}.wal", os.O_CREAT | os.O_EXCL, path.stat().st_mode & 0o777))


def _remove(path: Path) -> None:
    for file in (path, path.with_name(path.name + ".wal")):
        file.unlink(missing_ok=True)


def _sync_folder(path: Path) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _config(path: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Readers spill into a private folder, each file's into its own."""
    if "temp_directory" not in config:
        own = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
        config = config | {"temp_directory": f"{_spill_folder().name}/{own}"}
    return _OFFLINE | config


@functools.cache
def _spill_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="hustings-", ignore_cleanup_errors=True)


def _quoted(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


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


def create_views(connection: Connection) -> None:
    connection.execute(script("views"))
    name_axes(connection, read_facts(connection))


def name_axes(connection: Connection, facts: Mapping[str, Any]) -> None:
    """Give each further axis its own columns in `citizens`. A fit allows only plain names."""
    if "axes" not in facts:
        return
    columns, joins = ["citizen.* EXCLUDE (key, axes, axes_se)"], ""
    for number, axis in enumerate(facts["axes"], 1):
        columns.append(f'axes[{number}]::DOUBLE AS "{axis["name"]}"')
        columns.append(f'axes_se[{number}]::DOUBLE AS "{axis["name"]}_se"')
    for number, axis in enumerate(facts["network_axes"]):
        columns.append(f'n{number}.position AS "{axis["name"]}_network"')
        joins += f" LEFT JOIN internal.network_axis({number}) n{number} ON n{number}.author = key"
    described = f"internal.described_citizens AS citizen{joins}"
    connection.execute(
        f"CREATE OR REPLACE VIEW citizens AS SELECT {', '.join(columns)} FROM {described}"
    )


def views_digest() -> str:
    return hashlib.sha256(script("views").encode()).hexdigest()


def busy(path: Path) -> StoreBusyError:
    return StoreBusyError(
        f"{path} is in use by another run or program. Stop that one, or choose another --db."
    )


def first_line(error: Exception) -> str:
    """DuckDB's message, to show: without its class, such as "IO Error", or the SQL it quotes."""
    return re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0]).rstrip(".!") + "."
