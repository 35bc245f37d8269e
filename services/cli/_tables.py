"""Text and tables in the terminal."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click
import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...streaming.export import csv_bytes

SHOWN_ROWS = 200

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(value: Any, floats: str = ".6g") -> Text:
    """A value as text that can neither be markup nor move the cursor."""
    shown = "" if value is None else format(value, floats if isinstance(value, float) else "")
    return Text(_CONTROL.sub(" ", shown))


def say(*lines: str) -> None:
    """Each line whole, so that a log or `grep` gets it in one piece."""
    for line in lines:
        click.echo(plain(line).plain)


def print_table(rows: pa.Table, floats: str = ".6g") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for field in rows.schema:
        is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        table.add_column(
            plain(field.name), justify="right" if is_number else "left", overflow="fold"
        )
    for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        table.add_row(*(plain(value, floats) for value in row))
    Console().print(table)


def print_result(rows: pa.Table, shown: Sequence[str] | None = None) -> None:
    """A pipe gets all of it as CSV, and a terminal the first rows of the `shown` columns."""
    if not sys.stdout.isatty():
        click.echo(csv_bytes(rows), nl=False)
        return
    print_table((rows.select(shown) if shown else rows).slice(0, SHOWN_ROWS))
    if len(rows) > SHOWN_ROWS:
        say(f"The first {SHOWN_ROWS} of {len(rows):,} rows. --out or a pipe gets them all.")


def print_outcomes(outcomes: Counter[tuple[str, str]]) -> None:
    for (outcome, reason), count in outcomes.most_common():
        say(f"{count:>12,} {outcome}{reason and ': '}{reason}")
