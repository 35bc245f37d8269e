"""`hustings export`."""

from pathlib import Path

import click

from ...schemas.exports import DATABASE_EXPORTS, MODEL_EXPORTS
from . import _options


# `topic_windows`, the name of the view, is taken for `topic-windows`.
@click.command("export", context_settings={"token_normalize_func": lambda s: s.replace("_", "-")})
@click.argument("table", type=click.Choice([*MODEL_EXPORTS, *DATABASE_EXPORTS]), metavar="TABLE")
@click.option("--out", type=_options.FILE, required=True, help="A .csv, .jsonl or .parquet file.")
@click.option("--model", type=_options.FILE, help="The model file.")
@click.option("--db", type=_options.FILE, help="The database, stopped or live.")
@click.option("--width", default="1 hour", show_default=True, help="The width of a window.")
def command(table: str, out: Path, model: Path | None, db: Path | None, width: str) -> None:
    """Write a table to a file.

    From --model: politicians, terms. From --db: citizens, posts, topics, ingest, rejects, gaps,
    alerts, and by window: windows, topic-windows, distribution, volume.
    """
    from ..querying import export

    rows = export(table, out, db=db, model=model, width=width)
    click.echo(f"Wrote {rows:,} rows to {out}.", err=True)
