"""`hustings serve`."""

from pathlib import Path

import click

from . import _options


@click.command("serve")
@_options.db
@click.option("--model", type=_options.FILE, help="Needed only to score texts through the API.")
@_options.config
@click.option("--host", help="The address to listen on. Any but loopback needs HUSTINGS_TOKEN.")
@click.option("--port", type=int, help="8765 by default; 0 picks a free one.")
def command(
    db: Path, model: Path | None, config: Path | None, host: str | None, port: int | None
) -> None:
    """Show a stopped database on the dashboard and the API."""
    from ...schemas.settings import Settings
    from ..web import serve
    from ._terminal import Terminal, stopping

    settings = Settings.load(config).updated(server={"host": host, "port": port})
    with stopping() as stop, serve(db, model, settings=settings) as url:
        Terminal().serving(url)
        stop.wait()
