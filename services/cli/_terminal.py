"""What a run shows in the terminal, and how it is stopped from there."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from ..running import Summary, Watcher
from ._tables import print_outcomes, print_table, say


class Terminal(Watcher):
    """A progress bar on standard error, and the closing summary on standard output."""

    def __init__(self) -> None:
        errors = Console(stderr=True)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=errors,
            transient=True,
            disable=not errors.is_terminal,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("Starting (the first run also compiles)", total=None)
        self._posts = 0

    def __enter__(self) -> "Terminal":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def serving(self, url: str) -> None:
        print(f"Dashboard: {url}  (Ctrl-C stops it)", flush=True)

    def advanced(self, posts: int, done: int, total: int | None) -> None:
        self._posts += posts
        self._bar.update(
            self._task, description=f"{self._posts:,} posts", completed=done, total=total
        )

    def ended(self, summary: Summary) -> None:
        self._bar.live.stop()
        records = summary.outcomes.total()
        if summary.cut_short:
            say("Stopped before the end of the input. The same command resumes.")
        elif not records:
            say("No new records: the database is up to date.")
        if not records:
            return
        rate = records / summary.seconds
        say(f"{records:,} records in {summary.seconds:.1f} s ({rate:,.0f} a second)")
        print_outcomes(summary.outcomes)
        if len(summary.topics):
            say("", f"The largest of {len(summary.topics):,} topics:")
            columns = ["topic", "topic_label", "posts", "top_words"]
            print_table(summary.topics.select(columns).slice(0, 10))


@contextmanager
def stopping() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets. A second signal has its usual effect."""
    stop = threading.Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request_stop(*_: object) -> None:
        restore()
        threading.Thread(target=stop.set).start()  # this thread may be holding the event's lock

    for number in usual:
        signal.signal(number, request_stop)
    try:
        yield stop
    finally:
        restore()
