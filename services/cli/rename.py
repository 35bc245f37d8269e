"""`hustings rename`."""

from pathlib import Path

import click

from . import _options


@click.command("rename")
@click.argument("topic")
@click.argument("label")
@_options.db
def command(topic: str, label: str, db: Path) -> None:
    """Give a TOPIC, named by its id or label, a new LABEL."""
    from ..editing import rename

    rename(topic, label, db)
