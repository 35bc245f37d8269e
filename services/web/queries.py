"""Running the dashboard's SQL."""

from functools import cache
from importlib.resources import files
from typing import Any

import pyarrow as pa

from ...streaming.store.files import Connection


def select(cursor: Connection, sql: str, **parameters: Any) -> pa.Table:
    return cursor.sql(sql, params=parameters or None).to_arrow_table()


@cache
def named(query: str) -> str:
    return (files(__package__) / "sql" / f"{query}.sql").read_text("utf-8")
