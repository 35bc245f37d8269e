"""Everything that the dashboard and the API can ask of a database."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from typing import TypeVar

from ...models.model import Model
from ...schemas import api
from ...schemas.arrays import numbers
from ...schemas.errors import StoreError
from ...schemas.settings import Settings
from ...streaming.clock import MINUTE, wall_time
from ...streaming.scorer import Scorer
from ...streaming.store.database import run
from ...streaming.store.files import Connection
from ..windows import ANY_SEALED
from .activity import Counts
from .leanings import MOST_POSTS, MOST_POSTS_STOPPED, Leanings
from .periods import Period, View, period_of
from .pulse import Pulse
from .queries import named
from .scores import Scores
from .sharing import Shared
from .status import read_parties, read_status
from .timeline import Timeline
from .topics import described

Result = TypeVar("Result")

LIVE_SECONDS = 1.0
PAST_SECONDS = 60.0  # late posts and changing scores still reach a period that is over
DUTY = 0.25  # of a core, for refreshing counts, and again for figures about people
TIMELINE_REST = 20  # times as long as it took to read

_TOPICS = "SELECT topic_label AS label, * FROM topics"


class Desk:
    """Counts are cheap, and figures about people are not, so neither waits for the other."""

    def __init__(
        self,
        cursor: Callable[[], Connection],
        model: Model | None,
        settings: Settings,
        scorer: Scorer | None = None,
    ) -> None:
        self.cursor, self.model, self.settings, self.scorer = cursor, model, settings, scorer
        self.closing = threading.Event()
        with cursor() as own:
            self._parties = read_parties(own, settings.server)
        self._timeline: tuple[Timeline, float] | None = None  # and until when it will do
        self._pulse = Pulse(scorer) if scorer else None
        self._counts = Shared("counts", self._version, DUTY)
        self._people = Shared("people", self._version, DUTY, kept=PAST_SECONDS)
        self._scores = Scores()  # read at once, so that the first viewer need not wait for it
        self._people.get("scores", self._reading(self._scores.catch_up), math.inf)

    def close(self) -> None:
        self._counts.close()
        self._people.close()

    def ready(self) -> bool:
        try:
            with self.scorer.exclusive() if self.scorer else nullcontext():
                return not self.closing.is_set()
        except StoreError:
            return False

    def status(self) -> Future[api.Status]:
        def read(cursor: Connection) -> api.Status:
            timeline = self._current_timeline(cursor)
            return read_status(cursor, self.settings.server, self._parties, timeline, self._pulse)

        return self._counts.get("status", self._reading(read), LIVE_SECONDS, always=True)

    def topics(self) -> Future[list[api.Topic]]:
        def read(cursor: Connection) -> list[api.Topic]:
            return [api.Topic(**described(row)) for row in run(cursor, _TOPICS).to_pylist()]

        return self._counts.get("topics", self._reading(read), LIVE_SECONDS)

    def alerts(self, view: View) -> Future[api.Alerts]:
        def read(cursor: Connection, _: Timeline, period: Period) -> api.Alerts:
            # An alert about silence or lag fires after the last post.
            until = period.until if view.until else wall_time() // MINUTE + 2
            rows = run(cursor, named("alerts", replace(period, until=until)))
            return api.Alerts(period=period.reply(), alerts=rows.to_pylist())

        return self._about(self._counts, ("alerts", view), view, read)

    def counts(self, view: View) -> Future[Counts]:
        return self._about(self._counts, view, view, Counts)

    def leanings(self, view: View, by_topic: bool) -> Future[Leanings]:
        most = MOST_POSTS if self.scorer else MOST_POSTS_STOPPED

        def read(cursor: Connection, timeline: Timeline, period: Period) -> Leanings:
            return Leanings(cursor, self._scores, timeline, period, by_topic, most)

        return self._about(self._people, (view, by_topic), view, read)

    def _about(
        self,
        shared: Shared,
        key: Hashable,
        view: View,
        read: Callable[[Connection, Timeline, Period], Result],
    ) -> Future[Result]:
        def compute(cursor: Connection) -> Result:
            timeline = self._current_timeline(cursor)
            sealed = run(cursor, ANY_SEALED)[0][0].as_py()
            return read(cursor, timeline, period_of(view, timeline.first, timeline.end, sealed))

        return shared.get(key, self._reading(compute), self._refresh_seconds(view))

    def _refresh_seconds(self, view: View) -> float:
        if not self._pulse:
            return math.inf
        clock = self._pulse.now
        over = view.until is not None and (not clock or view.until * MINUTE < clock)
        return PAST_SECONDS if over else LIVE_SECONDS

    def _reading(self, read: Callable[[Connection], Result]) -> Callable[[], Result]:
        def compute() -> Result:
            with self.cursor() as cursor:
                cursor.execute("BEGIN TRANSACTION READ ONLY")  # every query sees the same commit
                return read(cursor)

        return compute

    def _version(self) -> Hashable:
        """It changes with each commit of records, and with each minute of the event clock."""
        return self._pulse and (self._pulse.records, (self._pulse.now or 0) // MINUTE)

    def _current_timeline(self, cursor: Connection) -> Timeline:
        started = time.monotonic()
        if self._timeline and started < self._timeline[1]:
            return self._timeline[0]
        clock = self._pulse.now if self._pulse else None
        rows = run(cursor, named("minutes"))
        minutes, posts = numbers(rows["minute"]), numbers(rows["posts"])
        timeline = Timeline.of(minutes, posts, clock and clock / MINUTE, wall_time() / MINUTE)
        self._timeline = timeline, started + (time.monotonic() - started) * TIMELINE_REST
        return timeline
