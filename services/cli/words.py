"""`hustings words`."""

from pathlib import Path
from typing import Any

import click

from . import _options


@click.command("words")
@_options.db
@click.option(
    "--by", default="", metavar="NAME,...", help="Any of hour, topic, role, party, platform, side."
)
@_options.since
@_options.until
@click.option("--top", type=click.IntRange(min=1), help="Keep this many words of each group.")
@click.option("--out", type=_options.FILE, required=True, help="A .csv, .jsonl or .parquet file.")
def command(out: Path, **options: Any) -> None:
    """Write how often each word was used.

    It counts every whole hour that the period touches.
    """
    from ..reporting import word_counts

    click.echo(f"Wrote {len(word_counts(out=out, **options)):,} rows to {out}.", err=True)
