"""The commands that change a database."""

from pathlib import Path

import click

from . import _options


@click.command("forget")
@click.argument("author")
@_options.db
@_options.config
def forget_command(author: str, db: Path, config: Path | None) -> None:
    """Remove a person, and keep their later posts out.

    AUTHOR is the author of their posts, or their pseudonym.
    """
    from ...schemas.settings import Settings
    from ..editing import forget

    click.echo(f"Forgotten. Posts removed: {forget(author, db, Settings.load(config)):,}.")


@click.command("rename")
@click.argument("topic")
@click.argument("label")
@_options.db
def rename_command(topic: str, label: str, db: Path) -> None:
    """Give a TOPIC, named by its id or label, a new LABEL."""
    from ..editing import rename

    rename(topic, label, db)
