"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from ...schemas.settings.input import FormatName

FILE = click.Path(dir_okay=False, path_type=Path)

config = click.option("--config", type=FILE, help="A TOML settings file.")
db = click.option("--db", type=FILE, required=True, help="The DuckDB database.")
out_instead = click.option(
    "--out", type=FILE, help="A .csv, .jsonl or .parquet file to write instead."
)
since = click.option(
    "--since", metavar="TIME", help="Such as 2024-11-05T20:30; in UTC unless it has an offset."
)
until = click.option("--until", metavar="TIME", help="The end, which is not itself included.")


def _words(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [word.strip() for value in given for word in value.split(",") if word.strip()]


def _pairs(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [word.partition("=") for word in _words(context, option, given)]
    if not all(ours.strip() and yours.strip() for ours, _, yours in pairs):
        raise click.BadParameter("write ours=yours, as in text=body,author=user")
    return {ours.strip(): yours.strip() for ours, _, yours in pairs}


_INPUT = {
    "format": click.option(
        "--format",
        type=click.Choice(get_args(FormatName)),
        metavar="NAME",
        help="The kind of record, such as x-v2 or rtweet; recognised by default.",
    ),
    "columns": click.option(
        "--columns",
        multiple=True,
        callback=_pairs,
        metavar="OURS=YOURS,...",
        help="Your column names, as in text=body,author=user.",
    ),
    "encoding": click.option(
        "--encoding", metavar="NAME", help="The files' encoding, if not UTF-8."
    ),
    "dates": click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether 03/11/2020 has the day or the month first.",
    ),
    "timezone": click.option(
        "--timezone", metavar="ZONE", help="The zone of times that name none; UTC by default."
    ),
    "keywords": click.option(
        "--keywords",
        multiple=True,
        callback=_words,
        metavar="WORD,...",
        help="Keep only posts with one of these words or phrases.",
    ),
    "languages": click.option(
        "--only-languages",
        "languages",
        multiple=True,
        callback=_words,
        metavar="CODE,...",
        help="Skip posts marked as being in another language.",
    ),
    "max_posts": click.option(
        "--max-posts",
        type=int,
        metavar="N",
        help="The most posts to buy from X; its stream needs this.",
    ),
    "watch": click.option("--watch", is_flag=True, help="Keep reading files as they grow."),
}


def inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for reading posts, as one `input` dict for `Settings.updated`."""
    return _with_options(command, [*_INPUT])


def files(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same, for a command that needs its input to end."""
    return _with_options(command, [name for name in _INPUT if name not in ("watch", "max_posts")])


def tables(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same, for a command that reads no posts."""
    return _with_options(command, ["columns", "encoding"])


def _with_options(command: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) or None for name in names}
        return command(*arguments, input=given, **options)

    decorated: Callable[..., Any] = gathered
    for name in reversed(names):
        decorated = _INPUT[name](decorated)
    return decorated


def kafka(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for Kafka, as one `kafka` dict for `Settings.updated`."""

    @click.option("--kafka", metavar="HOST:PORT,...", help="The Kafka brokers to ask first.")
    @click.option("--prefix", metavar="NAME", help="Of topics and groups; hustings by default.")
    @functools.wraps(command)
    def gathered(*arguments: Any, kafka: str | None, prefix: str | None, **others: Any) -> Any:
        return command(*arguments, kafka={"servers": kafka, "prefix": prefix}, **others)

    return gathered
