"""Everything that the dashboard and the API can ask of a database."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import TypeVar

from ...models.model import Model
from ...schemas import api
from ...schemas.errors import StoreError
from ...schemas.settings import Settings
from ...streaming.clock import MINUTE, wall_time
from ...streaming.results.activity import Counts
from ...streaming.results.leanings import MOST_POSTS, MOST_POSTS_STOPPED, Leanings
from ...streaming.results.overview import Alerts
from ...streaming.results.periods import Period, View, any_sealed, period_of
from ...streaming.results.scores import Scores
from ...streaming.results.sql import asking
from ...streaming.results.timeline import Timeline, read_timeline
from ...streaming.results.topics import read_topics
from ...streaming.scorer import Scorer
from ...streaming.store.files import Connection
from .cache import Cache
from .status import Progress, read_parties, read_status

Result = TypeVar("Result")

LIVE_SECONDS = 1.0
PAST_SECONDS = 60.0  # late posts and changing scores still reach a period that is over
DUTY = 0.25  # of a core, for refreshing counts, and again for figures about people
TIMELINE_REST = 20  # times as long as it took to read


class Queries:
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
            self._parties = read_parties(asking(own), settings.server)
        self._timeline: tuple[Timeline, float] | None = None  # and until when it will do
        self._progress = Progress(scorer) if scorer else None
        self._counts = Cache("counts", self._version, DUTY)
        self._people = Cache("people", self._version, DUTY, kept=PAST_SECONDS)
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
            timeline, server = self._current_timeline(cursor), self.settings.server
            return read_status(asking(cursor), server, self._parties, timeline, self._progress)

        return self._counts.get("status", self._reading(read), LIVE_SECONDS, always=True)

    def topics(self) -> Future[list[api.Topic]]:
        read = self._reading(lambda cursor: read_topics(asking(cursor)))
        return self._counts.get("topics", read, LIVE_SECONDS)

    def alerts(self, view: View) -> Future[Alerts]:
        def read(cursor: Connection, _: Timeline, period: Period) -> Alerts:
            # An alert about silence or lag fires after the last post.
            until = period.until if view.until else wall_time() // MINUTE + 2
            return Alerts(asking(cursor), period, until)

        return self._about(self._counts, ("alerts", view), view, read)

    def counts(self, view: View) -> Future[Counts]:
        def read(cursor: Connection, timeline: Timeline, period: Period) -> Counts:
            return Counts(asking(cursor), timeline, period)

        return self._about(self._counts, view, view, read)

    def leanings(self, view: View, by_topic: bool) -> Future[Leanings]:
        most = MOST_POSTS if self.scorer else MOST_POSTS_STOPPED

        def read(cursor: Connection, timeline: Timeline, period: Period) -> Leanings:
            return Leanings(cursor, self._scores, timeline, period, by_topic, most)

        return self._about(self._people, (view, by_topic), view, read)

    def _about(
        self,
        cache: Cache,
        key: Hashable,
        view: View,
        read: Callable[[Connection, Timeline, Period], Result],
    ) -> Future[Result]:
        def compute(cursor: Connection) -> Result:
            timeline = self._current_timeline(cursor)
            sealed = any_sealed(asking(cursor))
            return read(cursor, timeline, period_of(view, timeline.first, timeline.end, sealed))

        return cache.get(key, self._reading(compute), self._refresh_seconds(view))

    def _refresh_seconds(self, view: View) -> float:
        if not self._progress:
            return math.inf
        clock = self._progress.now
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
        return self._progress and (self._progress.records, (self._progress.now or 0) // MINUTE)

    def _current_timeline(self, cursor: Connection) -> Timeline:
        started = time.monotonic()
        if self._timeline and started < self._timeline[1]:
            return self._timeline[0]
        timeline = read_timeline(asking(cursor), self._progress.now if self._progress else None)
        self._timeline = timeline, started + (time.monotonic() - started) * TIMELINE_REST
        return timeline
