"""What a run shows in the terminal, and how it is stopped from there."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from ...schemas.errors import HustingsError
from ...schemas.settings import Settings
from ..running import Summary, Watcher
from ._tables import print_outcomes, print_table, say

log = logging.getLogger(__name__)


class Terminal(Watcher):
    """A progress bar on standard error, and the closing summary on standard output."""

    def __init__(self, reread: Callable[[], Settings] | None = None) -> None:
        """With `reread`, SIGHUP has the run take the settings that it returns."""
        self._reread, self._reload = reread, Future[Callable[[Settings], None]]()
        self._reloading = threading.Lock()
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
        if self._reread and hasattr(signal, "SIGHUP"):
            self._usual = signal.signal(signal.SIGHUP, self._hang_up)
        return self

    def __exit__(self, *_: object) -> None:
        if self._reread and hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, self._usual)
        self._bar.live.stop()

    def started(self, reload: Callable[[Settings], None]) -> None:
        self._reload.set_result(reload)

    def _hang_up(self, *_: object) -> None:
        # The signal may have interrupted a commit on this very thread.
        threading.Thread(target=self._take_settings, args=[self._reread], daemon=True).start()

    def _take_settings(self, reread: Callable[[], Settings]) -> None:
        with self._reloading:
            try:
                self._reload.result()(reread())
            except HustingsError as error:
                log.warning("The old settings stay in force. %s", error)
            else:
                log.warning("Reloaded alert rules, destinations and trackers.")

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
        if (dropped := summary.dropped("duplicate", "rejected")) > 0.5:
            say(
                f"{dropped:.0%} of the records were dropped as duplicates or rejects. If that is "
                "a surprise, `hustings inspect FILE` shows how a file is read."
            )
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
