"""`hustings demo`."""

import sys
from pathlib import Path

import click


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
def command(out: Path | None, serve: bool | None, speed: int, seed: int, port: int) -> None:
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
