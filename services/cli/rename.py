"""`hustings rename`."""

from pathlib import Path

import click

from . import _options


@click.command("rename")
@click.argument("topic", type=click.IntRange(0, 2**31 - 1))
@click.argument("label")
@_options.db
def command(topic: int, label: str, db: Path) -> None:
    """Give a topic, by its id, a label of your own."""
    from ..editing import rename

    rename(topic, label, db)
