"""`hustings forget`."""

from pathlib import Path

import click

from . import _options


@click.command("forget")
@click.argument("author")
@_options.db
@_options.config
def command(author: str, db: Path, config: Path | None) -> None:
    """Remove a person, and keep their later posts out.

    AUTHOR is the author of their posts, or their pseudonym.
    """
    from ...schemas.settings import Settings
    from ..editing import forget

    click.echo(f"Forgotten. Posts removed: {forget(author, db, Settings.load(config)):,}.")
