"""The commands that only talk to Kafka."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import _options

if TYPE_CHECKING:
    from ...streaming.kafka.status import Status


@click.command("publish")
@click.argument("sources", nargs=-1, required=True)
@_options.kafka
@click.option("--speed", type=float, help="Replay at this multiple of the posts' own pace.")
@click.option(
    "--positions",
    type=_options.FILE,
    help="Remember in this file how far it got, and resume there.",
)
@click.option("--model", type=_options.FILE, help="Its politicians' posts need no keyword.")
@_options.config
@_options.inputs
def publish_command(
    sources: tuple[str, ...],
    kafka: dict[str, Any],
    speed: float | None,
    positions: Path | None,
    model: Path | None,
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
    if model:
        from ...models.model import Model

        settings = settings.exempting(Model.load(model).roster.accounts)
    with stopping() as stop:
        outcomes = publish(list(sources), settings, speed=speed, positions=positions, stop=stop)
    print_outcomes(outcomes)
    if not outcomes:
        click.echo("No new records.")


@click.command("status")
@_options.kafka
@_options.config
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for scripts.")
def status_command(kafka: dict[str, Any], config: Path | None, as_json: bool) -> None:
    """Show the lag, rates and rejects of a run on Kafka."""
    from ...schemas.settings import Settings
    from ..distributed import status

    found = status(Settings.load(config).updated(kafka=kafka))
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(found)))
        return
    for name, value in _lines(found).items():
        click.echo(f"{name:<13}{value}")


def _lines(status: "Status") -> dict[str, str]:
    waited = f", for up to {status.lag_seconds:,.1f} s" if status.lag and status.lag_seconds else ""
    return {
        "Topic": f"{status.topic}, partitions: {status.partitions}",
        "Text agents": f"{status.text_agents or 'none'} running",
        "Scorer": "running" if status.scorers else "not running",
        "Lag": f"{status.lag:,} records ({status.text_lag:,} before the text agents){waited}",
        "Arriving": f"{status.arrival_rate:,.0f} a second",
        "Scored": f"{status.scoring_rate:,.0f} a second",
        **{
            outcome.capitalize(): f"{count:,}"
            for outcome, count in ({"kept": 0, "rejected": 0} | status.outcomes).items()
        },
        "Gaps": f"{status.gaps:,}",
    }
