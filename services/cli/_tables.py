"""Tables in the terminal."""

import re
from typing import Any

import pyarrow as pa
from rich import box
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(value: Any) -> Text:
    """A value as text that can neither be markup nor move the cursor."""
    shown = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return Text(_CONTROL.sub(" ", shown))


def as_table(rows: pa.Table) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for field in rows.schema:
        is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        table.add_column(
            plain(field.name), justify="right" if is_number else "left", overflow="fold"
        )
    for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        table.add_row(*map(plain, row))
    return table
