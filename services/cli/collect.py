"""The commands that fetch what a model is fitted from."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import _options

if TYPE_CHECKING:
    from ..collecting import Collected, Progress

LINE_SECONDS = 10  # between lines of progress, where there is no terminal


@click.group("collect")
def collect_command() -> None:
    """Fetch politicians' posts, for `fit`."""


def _lists(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str | None]:
    parts = [(value, *value.partition("=")) for value in given]
    return dict(
        (address.strip(), party.strip() or None) if address and "/" not in party else (value, None)
        for value, party, _, address in parts
    )


@collect_command.command("bluesky")
@click.option(
    "--politicians",
    type=_options.FILE,
    help="A table of author,party, with Bluesky handles in `author` or `handle`.",
)
@click.option(
    "--list",
    "lists",
    multiple=True,
    callback=_lists,
    metavar="[PARTY=]URL",
    help="A Bluesky list or starter pack, and its members' party.",
)
@click.option("--since", required=True, metavar="TIME", help="The first day, such as 2024-09-01.")
@_options.until
@click.option("--out", type=_options.FILE, required=True, help="The .jsonl file of posts to write.")
@click.option("--follows", type=_options.FILE, help="Also write their followers to this table.")
@click.option(
    "--max-followers",
    type=click.IntRange(min=1),
    default=5_000,
    show_default=True,
    help="The latest followers to take from each account.",
)
@_options.config
@_options.tables
def bluesky(config: Path | None, input: dict[str, Any], **options: Any) -> None:
    """Fetch politicians' posts from Bluesky, with no login.

    Their accounts go in a table beside --out. If it is stopped, the same command resumes.
    """
    from ...schemas.settings import Settings
    from ..collecting import collect_bluesky
    from ._tables import say
    from ._terminal import stopping

    settings = Settings.load(config).updated(input=input)
    with stopping() as stop, _showing() as show:
        found = collect_bluesky(**options, settings=settings, stop=stop, on_progress=show)
    if found.cut_short:
        say("Stopped before the end. The same command resumes.")
        raise SystemExit(130)
    say(*_summary(found, options["out"], options["follows"]))


@contextmanager
def _showing() -> Iterator[Callable[["Progress"], None]]:
    from rich.console import Console

    errors, shown_at = Console(stderr=True), time.monotonic()

    def show(progress: "Progress") -> None:
        nonlocal shown_at
        line = f"{progress.done:,} of {progress.total:,} accounts"
        line += (
            " looked up" if progress.step == "accounts" else f": {progress.found:,} {progress.step}"
        )
        if progress.pause_seconds >= 1:
            line += f"; waiting {progress.pause_seconds:.0f} s for Bluesky's rate limit"
        status.update(line)
        if not errors.is_terminal and time.monotonic() - shown_at >= LINE_SECONDS:
            shown_at = time.monotonic()
            click.echo(line, err=True)

    with errors.status("Starting") as status:
        yield show


def _summary(found: "Collected", out: Path, follows: Path | None) -> Iterator[str]:
    for account, why in sorted(found.missing.items()):
        yield f"Not collected: {account} ({why})"
    if found.silent:
        yield f"No posts in the period: {', '.join(found.silent)}"
    for reason, count in found.left_out.most_common():
        yield f"Left out {reason}: {count:,}"
    yield f"Wrote {found.posts:,} posts to {out}."
    yield f"Wrote {found.accounts:,} accounts to {found.accounts_file}."
    command = ["hustings", "fit", out, "--politicians", found.accounts_file]
    if follows:
        yield f"Wrote {found.follows:,} follows to {follows}."
        command += ["--follows", follows]
    yield f"Next: {shlex.join(map(str, command))} --order LEFT,RIGHT --out election.model"
