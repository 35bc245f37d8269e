"""`hustings fit`."""

from pathlib import Path
from typing import Any

import click

from . import _options


@click.command("fit")
@click.argument("posts", nargs=-1)
@click.option("--politicians", type=_options.FILE, required=True, help="A table of author,party.")
@click.option("--order", required=True, help="Parties from left to right.")
@click.option("--out", type=_options.FILE, required=True, help="The model file to write.")
@click.option("--language", help="The posts' language.")
@click.option("--method", type=click.Choice(["guided", "paper"]), help="How to find the axis.")
@click.option("--seeds", help="A table of text,topic, or `none`.")
@click.option("--follows", type=_options.FILE, help="A table of follower,followed.")
@_options.config
def command(posts: tuple[str, ...], config: Path | None, **options: Any) -> None:
    """Learn a lexicon from politicians' posts, and freeze it in a model file."""
    from ...schemas.settings import Settings
    from ..fitting import fit

    fit(list(posts), settings=Settings.load(config), **options)
