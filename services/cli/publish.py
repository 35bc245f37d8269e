"""`hustings publish`."""

from pathlib import Path
from typing import Any

import click

from . import _kafka, _options
from ._input import input_options


@click.command("publish")
@click.argument("sources", nargs=-1, required=True)
@_kafka.options
@click.option("--speed", type=float, help="Replay at this multiple of the posts' own pace.")
@click.option(
    "--positions",
    type=_options.FILE,
    help="Remember in this file how far it got, and resume there.",
)
@_options.config
@input_options
def command(
    sources: tuple[str, ...],
    kafka: dict[str, Any],
    speed: float | None,
    positions: Path | None,
    config: Path | None,
    input: dict[str, Any],
) -> None:
    """Send posts to Kafka.

    SOURCES are files, folders, feeds or standard input (-).
    """
    from ...schemas.settings import Settings
    from ..publishing import publish
    from ._tables import print_outcomes
    from ._terminal import stopping

    settings = Settings.load(config).updated(input=input, kafka=kafka)
    with stopping() as stop:
        outcomes = publish(list(sources), settings, speed=speed, positions=positions, stop=stop)
    print_outcomes(outcomes)
    if not outcomes:
        click.echo("No new records.")
