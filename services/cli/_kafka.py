"""The options of every command that talks to Kafka."""

import functools
from collections.abc import Callable
from typing import Any

import click


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them over as one `kafka` dict for `Settings.updated`."""

    @click.option("--kafka", metavar="HOST:PORT,...", help="The Kafka brokers to ask first.")
    @click.option("--prefix", metavar="NAME", help="Of topics and groups; hustings by default.")
    @functools.wraps(command)
    def gathered(*arguments: Any, kafka: str | None, prefix: str | None, **others: Any) -> Any:
        return command(*arguments, kafka={"servers": kafka, "prefix": prefix}, **others)

    return gathered
