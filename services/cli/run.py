"""`hustings run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from . import _kafka, _options
from ._input import input_options

if TYPE_CHECKING:
    from ...schemas.settings import Settings


@click.command("run")
@click.argument("sources", nargs=-1)
@click.option("--db", type=_options.FILE, help="The DuckDB database; made if it is not there.")
@click.option("--model", type=_options.FILE, help="Without one, only topics are discovered.")
@_options.config
@click.option(
    "--identities",
    type=click.Choice(["pseudonyms", "keep", "none"]),
    help="How citizens are stored; under pseudonyms by default.",
)
@click.option("--serve", is_flag=True, help="Serve the dashboard and the API until stopped.")
@click.option("--host", help="The address to serve on. Any but loopback needs a token.")
@click.option("--port", type=int, help="The port to serve on.")
@click.option("--webhook", multiple=True, metavar="URL", help="Send signed alerts here.")
@_kafka.options
@click.option(
    "--role",
    type=click.Choice(["all", "scorer", "text"]),
    default="all",
    help="With --kafka, the agents that this process runs; all by default.",
)
@input_options
def command(
    sources: tuple[str, ...],
    db: Path | None,
    model: Path | None,
    role: Literal["all", "scorer", "text"],
    serve: bool,
    **options: Any,
) -> None:
    """Score posts into a database.

    They come from files, folders, feeds, standard input (-) or Kafka. The same command again
    resumes where it stopped.
    """
    settings = _settings(**options)
    on_kafka = bool(options["kafka"]["servers"] or (settings.kafka.servers and not sources))
    if on_kafka and sources:
        raise click.UsageError("With --kafka, send files and feeds through `hustings publish`.")
    if not on_kafka and role != "all":
        raise click.UsageError("--role needs --kafka.")
    if not (on_kafka or sources or serve):
        raise click.UsageError("Name a source of posts, or give --kafka or --serve.")
    if db is None and role != "text":
        raise click.UsageError("Missing option '--db'.")

    from ._terminal import Terminal, stopping

    with stopping() as stop, Terminal() as watcher:
        shared: dict[str, Any] = {
            "settings": settings,
            "serve": serve,
            "stop": stop,
            "watcher": watcher,
        }
        if on_kafka or db is None:
            from ..distributed import run_on_kafka

            run_on_kafka(db, model, role=role, **shared)
        else:
            from ..running import run

            if run(list(sources) or None, db, model, **shared).cut_short:
                raise SystemExit(130)  # so that `run && export` publishes no partial night


def _settings(
    config: Path | None,
    identities: str | None,
    host: str | None,
    port: int | None,
    webhook: tuple[str, ...],
    **sections: dict[str, Any],
) -> "Settings":
    from ...schemas.settings import Settings

    settings = Settings.load(config)
    return settings.updated(
        store={"identities": identities},
        server={"host": host, "port": port},
        alerts={"webhooks": [*settings.alerts.webhooks, *webhook] if webhook else None},
        **sections,
    )
