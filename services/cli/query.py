"""`hustings query`."""

import sys
from pathlib import Path

import click

from . import _options

SHOWN_ROWS = 200


@click.command("query")
@click.argument("sql")
@_options.db
@click.option("--out", type=_options.FILE, help="A .csv, .jsonl or .parquet file to write instead.")
def command(sql: str, db: Path, out: Path | None) -> None:
    """Run one SELECT on a database, stopped or live.

    A terminal gets a table, and a pipe gets CSV.
    """
    from ...streaming.export import csv_bytes, write_table
    from ..querying import check_table_destination, rows_of

    if out:
        check_table_destination(out, db)
    with rows_of(sql, db) as reader:
        if out:
            click.echo(f"Wrote {write_table(reader, out):,} rows to {out}.", err=True)
            return
        rows = reader.read_all()
    if not sys.stdout.isatty():
        click.echo(csv_bytes(rows), nl=False)
        return
    import rich

    from ._tables import as_table

    rich.print(as_table(rows.slice(0, SHOWN_ROWS)))
    if len(rows) > SHOWN_ROWS:
        click.echo(f"The first {SHOWN_ROWS} of {len(rows):,} rows. --out or a pipe gets them all.")
