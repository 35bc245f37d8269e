"""Shows a database of any format as one of today's, without changing it.

A step is a file in this folder, named `v<format>_<order>_<what>`: SQL, or Python with a function
`upgrade(connection)`. The steps from the stored format on run in order, on a copy in memory of the
schema `internal`. The stored tables can be read meanwhile as `old.<table>`.

The `LARGE` tables are copied without their rows. A step may add a column to one, and the stored
rows then show its DEFAULT; or drop a column; or drop the table and make it a view of `old`.

Readers use the result as it is, and a writer copies it into a new file. So the two always agree.
"""

import importlib
import re
from importlib.resources import files

import duckdb

FORMAT = 2

LARGE = {
    "blocks",
    "citizens",
    "files",
    "links",
    "matches",
    "measures",
    "minutes",
    "names",
    "posts",
    "rejects",
    "sealed",
    "sealed_parties",
    "tombstones",
    "tracker_minutes",
    "vocabulary",
    "words",
}

_TABLES = """
    SELECT table_name, sql FROM duckdb_tables() WHERE database_name = ? AND schema_name = 'internal'
"""
_COLUMNS = """
    SELECT column_name, data_type, coalesce(column_default, 'NULL') FROM duckdb_columns()
    WHERE database_name = ? AND schema_name = 'internal' AND table_name = ? ORDER BY column_index
"""


def show_as_current(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Fill an empty database in memory from the one that is attached as `stored`."""
    connection.execute("CREATE SCHEMA internal; CREATE SCHEMA old")
    stored = dict(connection.execute(_TABLES, ["stored"]).fetchall())
    for table, definition in stored.items():
        connection.execute(f"CREATE VIEW old.{table} AS FROM stored.internal.{table}")
        if version == FORMAT:
            connection.execute(f"CREATE VIEW internal.{table} AS FROM old.{table}")
        else:
            connection.execute(definition)
            if table not in LARGE:
                connection.execute(f"INSERT INTO internal.{table} FROM old.{table}")
    for step in steps(version):
        if step.endswith(".sql"):
            connection.execute((files(__name__) / step).read_text("utf-8"))
        else:
            importlib.import_module(f"{__name__}.{step.removesuffix('.py')}").upgrade(connection)
    if version < FORMAT:
        connection.execute("UPDATE internal.facts SET value = ? WHERE name = 'format'", [FORMAT])
    for table, _ in connection.execute(_TABLES, ["memory"]).fetchall():
        if table in LARGE and table in stored:
            show_stored_rows(connection, table)


def steps(version: int) -> list[str]:
    """The files that lead on from this format, in order."""
    names = (re.fullmatch(r"v(\d+)_\w+\.(sql|py)", file.name) for file in files(__name__).iterdir())
    numbered = sorted((int(name[1]), name[0]) for name in names if name)
    return [name for target, name in numbered if target > version]


def show_stored_rows(connection: duckdb.DuckDBPyConnection, table: str, more: str = "") -> None:
    """Make a large table a view of its stored rows, with `more` columns worked out from them."""
    stored = connection.table(f"old.{table}").columns
    columns = ", ".join(
        f'({f"kept.{name}" if name in stored else default})::{kind} AS "{name}"'
        for name, kind, default in connection.execute(_COLUMNS, ["memory", table]).fetchall()
    )
    connection.execute(f"DROP TABLE internal.{table}")
    rows = f"SELECT {columns}, {more} FROM old.{table} AS kept"
    connection.execute(f"CREATE VIEW internal.{table} AS {rows}")
