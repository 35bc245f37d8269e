"""The demo from start to finish: simulate, fit, stream, and compare with the truth."""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.settings import Settings
from ..fitting import fit
from ..running import Summary, Watcher, run
from .findings import Findings, compare
from .folder import DATABASE, MODEL, demo_folder, write_tables
from .scenario import Scenario
from .simulation import Election, simulate

HEAD_START = 80  # minutes that are streamed before a replay begins
SPEED = 30.0
TITLE = "A simulated election night"
DASHBOARD = {
    "title": TITLE,
    "notice": "Simulated data",
    "party_colours": {
        "Lantern": "#0072b2",
        "Meadow": "#56b4e9",
        "Compass": "#e69f00",
        "Keystone": "#d55e00",
    },
}


class Spectator(Watcher):
    """Hears how the demo is getting on."""

    def simulated(self, election: Election) -> None:
        """The election is invented, and fitting begins."""

    def found(self, findings: Findings) -> None:
        """After the head start of a replay, and when the night ends."""


def demo(
    out: Path | str | None = None,
    *,
    serve: bool = False,
    seed: int = 0,
    speed: float = SPEED,
    settings: Settings | None = None,
    stop: threading.Event | None = None,
    spectator: Spectator | None = None,
) -> Findings | None:
    """Run the demo, and keep its files in `out` if that is given.

    With `serve`, the night is replayed on the dashboard at `speed` times its own pace, until `stop`
    is set. It returns `None` if it is stopped before any post is scored.
    """
    stop, spectator = stop or threading.Event(), spectator or Spectator()
    settings = (settings or Settings()).updated(server=DASHBOARD)
    with demo_folder(out) as folder:
        election = simulate(Scenario(seed=seed))
        spectator.simulated(election)
        if out is not None:
            write_tables(election, folder)
        model = fit(
            election.speeches,
            election.politicians,
            election.order,
            seeds=election.seeds,
            follows=election.follows,
            settings=settings,
            out=folder / MODEL,
        )
        if stop.is_set():
            return None
        db, posts = folder / DATABASE, election.posts
        early = pc.field("created_at") < election.scenario.time(HEAD_START)
        # Not stopped part of the way: it takes a moment, and leaves a database worth comparing.
        run(posts.filter(early) if serve else posts, db, model, settings=settings)
        compared = functools.partial(compare, election, model, db)
        spectator.found(findings := compared())
        if serve and not stop.is_set():
            relay = _Relay(spectator, compared)
            replay = _paced(posts.filter(~early), speed, stop)
            run(replay, db, model, settings=settings, serve=True, stop=stop, watcher=relay)
            findings = compared()
        return findings


class _Relay(Watcher):
    def __init__(self, spectator: Spectator, compared: Callable[[], Findings]) -> None:
        self._spectator, self._compared = spectator, compared

    def serving(self, url: str) -> None:
        self._spectator.serving(url)

    def ended(self, summary: Summary) -> None:
        self._spectator.found(self._compared())
        self._spectator.ended(summary)


def _paced(posts: pa.Table, speed: float, stop: threading.Event) -> Iterator[dict[str, Any]]:
    """Each post when its time has come."""
    started, first = time.monotonic(), posts["created_at"][0].as_py()
    for batch in posts.to_batches(1000):
        for post in batch.to_pylist():
            due = started + (post["created_at"] - first).total_seconds() / speed
            if stop.wait(max(due - time.monotonic(), 0)):
                return
            yield post
