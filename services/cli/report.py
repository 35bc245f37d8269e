"""`hustings report`."""

from pathlib import Path
from typing import Any

import click

from . import _options


@click.command("report")
@_options.db
@click.option("--model", type=_options.FILE, help="The run's model, whose seeds are the survey.")
@_options.since
@_options.until
@click.option("--out", type=_options.FILE, help="The HTML page to write.")
@click.option(
    "--tables",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder in which to write each table as CSV.",
)
@click.option("--title", help="The page's heading.")
@click.option(
    "--balance/--no-balance",
    default=True,
    help="Weigh each audience to its politicians' mix of parties (the default).",
)
def command(out: Path | None, tables: Path | None, **options: Any) -> None:
    """Compare what politicians and the public talk about.

    The database may be stopped or live.
    """
    if not out and not tables:
        raise click.UsageError("Give --out for the page, --tables for its tables, or both.")
    from ..reporting import report

    for note in report(out=out, tables=tables, **options).notes:
        click.echo(note, err=True)
    click.echo(f"Wrote {' and '.join(str(path) for path in (out, tables) if path)}.", err=True)
