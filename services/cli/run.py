"""The commands that read posts, and those that keep running."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from . import _options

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
@click.option(
    "--frozen", is_flag=True, default=None, help="Keep one lexicon for good, and never renew it."
)
@click.option(
    "--keep-text/--no-keep-text",
    default=None,
    help="Keep citizens' posts, encrypted, for editors to read and to replay.",
)
@click.option("--serve", is_flag=True, help="Serve the dashboard and the API until stopped.")
@click.option("--host", help="The address to serve on. Any but loopback needs a token.")
@click.option("--port", type=int, help="The port to serve on.")
@click.option("--webhook", multiple=True, metavar="URL", help="Send signed alerts here.")
@_options.kafka
@click.option(
    "--role",
    type=click.Choice(["all", "scorer", "text"]),
    default="all",
    help="With --kafka, the agents that this process runs; all by default.",
)
@_options.inputs
def run_command(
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

    with stopping() as stop, Terminal(lambda: _settings(**options)) as watcher:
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

            summary = run(list(sources) or None, db, model, **shared)
            if summary.cut_short:
                raise SystemExit(130)  # so that `run && export` publishes no partial night
            if summary.kept_almost_none:
                raise click.ClickException("Almost no record was kept. The reasons are above.")


def _settings(
    config: Path | None,
    identities: str | None,
    keep_text: bool | None,
    frozen: bool | None,
    host: str | None,
    port: int | None,
    webhook: tuple[str, ...],
    **sections: dict[str, Any],
) -> "Settings":
    from ...schemas.settings import Settings

    settings = Settings.load(config)
    return settings.updated(
        store={"keep_text": keep_text, "identities": identities},
        ideology={"frozen": frozen},
        server={"host": host, "port": port},
        alerts={"webhooks": [*settings.alerts.webhooks, *webhook] if webhook else None},
        **sections,
    )


@click.command("inspect")
@click.argument("sources", nargs=-1, required=True)
@_options.config
@_options.files
def inspect_command(sources: tuple[str, ...], config: Path | None, input: dict[str, Any]) -> None:
    """Show how files would be read. Nothing is written.

    It gives each file's format, the column that became each field, its first posts, and any doubts.
    """
    from ...schemas.settings import Settings
    from ..inspecting import inspect
    from ._tables import print_outcomes, print_table, say

    for found in inspect(list(sources), settings=Settings.load(config).updated(input=input)):
        say(f"{found.name} is read as: {', '.join(found.formats) or 'nothing'}")
        say(*(f"{ours:>18} <- {theirs}" for ours, theirs in found.columns.items()))
        say("", f"Its first {found.outcomes.total():,} records:")
        print_outcomes(found.outcomes)
        if len(posts := found.posts.select(["id", "author", "created_at", "text"])[:5]):
            say("")
            print_table(
                posts.set_column(3, "text", [[text[:120] for text in posts["text"].to_pylist()]])
            )
        say(
            "", *(f"Doubt: {doubt}" for doubt in found.doubts), "" if found.doubts else "No doubts."
        )


@click.command("serve")
@_options.db
@click.option("--model", type=_options.FILE, help="To score texts, if the database holds no model.")
@_options.config
@click.option("--host", help="The address to listen on. Any but loopback needs HUSTINGS_TOKEN.")
@click.option("--port", type=int, help="8765 by default; 0 picks a free one.")
def serve_command(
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


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder in which to keep the posts, the model and the database.",
)
@click.option(
    "--serve/--exit",
    default=None,
    help="Replay the night on the dashboard until stopped, or stream it at full speed and end. "
    "By default it serves in a terminal, and ends otherwise.",
)
@click.option(
    "--speed",
    type=click.IntRange(min=1),
    default=30,
    show_default=True,
    help="How many times faster than life the replay runs.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Simulate another night.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The dashboard's; a free one by default.",
)
def demo_command(out: Path | None, serve: bool | None, speed: int, seed: int, port: int) -> None:
    """Monitor a simulated election night.

    It ends by comparing what it found with what it simulated.
    """
    click.echo("Starting. The first run compiles, which takes up to half a minute.", err=True)
    from ...schemas.settings import Settings
    from ..demo import demo
    from ._commentary import Commentary
    from ._terminal import stopping

    serve = sys.stdout.isatty() if serve is None else serve
    settings = Settings().updated(server={"port": port})
    with stopping() as stop:
        commentary = Commentary(speed, stop)
        findings = demo(
            out,
            serve=serve,
            seed=seed,
            speed=speed,
            settings=settings,
            stop=stop,
            spectator=commentary,
        )
    if findings:
        commentary.next_steps(out, serve)
