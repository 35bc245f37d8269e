"""One computation for every viewer, refreshed at a pace that leaves the processor to ingest."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ...streaming.processor import make_way

Result = TypeVar("Result")

WATCHED_SECONDS = 10  # a result is kept fresh for this long after it was last asked for
RECHECK_SECONDS = 15  # renaming a topic or forgetting a person does not change the version
MOST_RESULTS = 256


@dataclass
class _Entry:
    compute: Callable[[], Any]
    every: float  # seconds between refreshes while the version changes
    recheck: float  # and while it does not
    result: Future[Any]
    asked_at: float = field(default_factory=time.monotonic)
    computed_at: float = field(default_factory=time.monotonic)
    version: Hashable = None


class Cache:
    """Results by key, computed one at a time in a thread of their own, and refreshed in another.

    A new key is computed at once. A known one is answered at once with its latest result, and
    refreshed when `version()` has changed, in no more than `duty` of the time. One that no one
    has asked for in `kept` seconds is new again. Refreshing has a low priority, as has all
    the work of a `slow` cache.
    """

    def __init__(
        self,
        name: str,
        version: Callable[[], Hashable],
        duty: float,
        kept: float = WATCHED_SECONDS,
        slow: bool = False,
    ) -> None:
        self._version, self._duty, self._kept = version, duty, kept
        self._entries: dict[Hashable, _Entry] = {}
        self._changed = threading.Condition()
        self._resting_until = 0.0
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, args=task, name=name, daemon=True)
            for task in ((self._next_new, slow), (self._next_due, True))
        ]
        for thread in self._threads:
            thread.start()

    def get(
        self, key: Hashable, compute: Callable[[], Result], every: float, always: bool = False
    ) -> Future[Result]:
        """Refreshes are `every` seconds apart or more. `always` ignores the version."""
        with self._changed:
            now, entry = time.monotonic(), self._entries.pop(key, None)
            if entry is None or (entry.result.done() and now - entry.asked_at > self._kept):
                recheck = every if always else max(every, RECHECK_SECONDS)
                entry = _Entry(compute, every, recheck, _promise())
                self._changed.notify_all()
            entry.asked_at = now
            self._entries[key] = entry  # in order of use
            if len(self._entries) > MOST_RESULTS:
                finished = (key for key, entry in self._entries.items() if entry.result.done())
                self._entries.pop(next(finished, None), None)
            return entry.result

    def clear(self) -> None:
        """Whoever asks next gets a new result. Those who are waiting still get theirs."""
        with self._changed:
            self._entries = {
                (key, object()): e for key, e in self._entries.items() if not e.result.done()
            }

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self, choose: Callable[[], _Entry | None], makes_way: bool) -> None:
        if makes_way:
            make_way()
        while entry := choose():
            refreshing = entry.result.done()
            result = _promise() if refreshing else entry.result
            entry.version, started = self._version(), time.monotonic()
            try:
                settle = partial(result.set_result, entry.compute())
            except Exception as error:  # those who ask will hear of it
                settle = partial(result.set_exception, error)
            with self._changed:
                settle()
                entry.result, entry.computed_at = result, time.monotonic()
            if refreshing:
                cost = entry.computed_at - started
                self._resting_until = entry.computed_at + cost * (1 / self._duty - 1)

    def _next_new(self) -> _Entry | None:
        with self._changed:
            while not self._closed:
                if new := [entry for entry in self._entries.values() if not entry.result.done()]:
                    return min(new, key=lambda entry: entry.computed_at)
                self._changed.wait()
        return None

    def _next_due(self) -> _Entry | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                self._entries = {
                    key: entry
                    for key, entry in self._entries.items()
                    if now - entry.asked_at <= self._kept or not entry.result.done()
                }
                if now >= self._resting_until and (due := self._due(now)):
                    return max(due, key=lambda entry: (now - entry.computed_at) / entry.every)
                self._changed.wait(max(self._resting_until - now, 0.05) if self._entries else None)
        return None

    def _due(self, now: float) -> list[_Entry]:
        version = self._version()
        return [
            entry
            for entry in self._entries.values()
            if entry.result.done()
            and now - entry.asked_at < WATCHED_SECONDS
            and now - entry.computed_at
            >= (entry.every if entry.version != version else entry.recheck)
        ]


def _promise() -> Future[Any]:
    """A future that no single viewer can cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
