"""`hustings query`."""

from pathlib import Path

import click

from . import _options


@click.command("query")
@click.argument("sql")
@_options.db
@_options.out_instead
def command(sql: str, db: Path, out: Path | None) -> None:
    """Run one SELECT on a database, stopped or live.

    A terminal gets a table, and a pipe gets CSV.
    """
    from ...streaming.export import write_table
    from ..querying import check_table_destination, query, rows_of

    if out:
        check_table_destination(out, db)
        with rows_of(sql, db) as rows:
            click.echo(f"Wrote {write_table(rows, out):,} rows to {out}.", err=True)
    else:
        from ._tables import print_result

        print_result(query(sql, db))
