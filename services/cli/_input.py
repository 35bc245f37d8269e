"""The options of every command that reads posts."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click

from ...schemas.settings.input import FormatName


def _words(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [word.strip() for value in given for word in value.split(",") if word.strip()]


def _pairs(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [word.partition("=") for word in _words(context, option, given)]
    if not all(ours.strip() and yours.strip() for ours, _, yours in pairs):
        raise click.BadParameter("write ours=yours, as in text=body,author=user")
    return {ours.strip(): yours.strip() for ours, _, yours in pairs}


OPTIONS = {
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
    "watch": click.option("--watch", is_flag=True, help="Keep reading files as they grow."),
}


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them over as one `input` dict for `Settings.updated`."""
    return _with_options(command, [*OPTIONS])


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same, for a command that needs its input to end."""
    return _with_options(command, [name for name in OPTIONS if name != "watch"])


def _with_options(command: Callable[..., Any], names: list[str]) -> Callable[..., Any]:
    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) or None for name in names}
        return command(*arguments, input=given, **options)

    decorated: Callable[..., Any] = gathered
    for name in reversed(names):
        decorated = OPTIONS[name](decorated)
    return decorated
