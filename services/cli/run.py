"""`hustings run`."""

from pathlib import Path
from typing import Any

import click

from . import _options
from ._input import input_options


@click.command("run")
@click.argument("sources", nargs=-1)
@_options.db
@click.option("--model", type=_options.FILE, help="Without one, only topics are discovered.")
@_options.config
@click.option(
    "--identities",
    type=click.Choice(["pseudonyms", "keep", "none"]),
    help="How citizens are stored; under pseudonyms by default.",
)
@click.option("--serve", is_flag=True, help="Serve the dashboard and the API until stopped.")
@input_options
def command(
    sources: tuple[str, ...],
    db: Path,
    model: Path | None,
    config: Path | None,
    identities: str | None,
    serve: bool,
    input: dict[str, Any],
) -> None:
    """Score posts from files, folders, feeds or standard input (-) into a database.

    The same command again resumes where it stopped.
    """
    if not sources and not serve:
        raise click.UsageError("Name a source of posts, or give --serve.")
    from ...schemas.settings import Settings
    from ..running import run
    from ._terminal import Terminal, stopping

    settings = Settings.load(config).updated(input=input, store={"identities": identities})
    with stopping() as stop, Terminal() as watcher:
        run(
            list(sources) or None,
            db,
            model,
            settings=settings,
            serve=serve,
            stop=stop,
            watcher=watcher,
        )
