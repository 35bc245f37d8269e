"""Format 1 gave a post one topic. If that is a known one, it is the post's area too.

This makes views of three large tables, so it comes after every step that adds a column to them.
"""

import duckdb

from . import show_stored_rows


def upgrade(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(
        "CREATE TABLE internal.corrections "
        "(area INTEGER NOT NULL, given INTEGER NOT NULL, weight DOUBLE NOT NULL)"
    )
    # Its known topics have the ids from 0 up.
    ((known,),) = connection.execute("SELECT count(*) FROM old.topics WHERE known").fetchall()
    for table in ("posts", "minutes", "words"):
        show_stored_rows(connection, table, f"if(kept.topic < {known}, kept.topic, -1) AS area")
