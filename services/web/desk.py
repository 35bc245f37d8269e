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
from ...schemas.errors import StoreError
from ...schemas.settings import Settings
from ...streaming.clock import MINUTE, wall_time
from ...streaming.grouping import numbers
from ...streaming.scorer import Scorer
from ...streaming.store.database import run
from ...streaming.store.files import Connection
from ..windows import ANY_SEALED
from .activity import Counts
from .colours import party_colours
from .leanings import MOST_POSTS, MOST_POSTS_STOPPED, Leanings
from .periods import Period, View, moment, period_of
from .pulse import Pulse
from .queries import named
from .scores import Scores
from .sharing import Shared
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
        self._parties = self._read_parties()
        self._timeline: tuple[Timeline, float] | None = None  # and until when it will do
        self.pulse = Pulse(scorer) if scorer else None
        if scorer and self.pulse:
            scorer.listeners.append(self.pulse)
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
        return self._counts.get("status", self._reading(self._status), LIVE_SECONDS, always=True)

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

        clock = self.pulse and self.pulse.now
        over = view.until is not None and (not clock or view.until * MINUTE < clock)
        every = math.inf if not self.scorer else PAST_SECONDS if over else LIVE_SECONDS
        return shared.get(key, self._reading(compute), every)

    def _reading(self, read: Callable[[Connection], Result]) -> Callable[[], Result]:
        def compute() -> Result:
            with self.cursor() as cursor:
                cursor.execute("BEGIN TRANSACTION READ ONLY")  # every query sees the same commit
                return read(cursor)

        return compute

    def _version(self) -> Hashable:
        return self.pulse and (self.pulse.records, (self.pulse.now or 0) // MINUTE)

    def _current_timeline(self, cursor: Connection) -> Timeline:
        started = time.monotonic()
        if self._timeline and started < self._timeline[1]:
            return self._timeline[0]
        clock = self.pulse.now if self.pulse else None
        rows = run(cursor, named("minutes"))
        minutes, posts = numbers(rows["minute"]), numbers(rows["posts"])
        timeline = Timeline.of(minutes, posts, clock and clock / MINUTE, wall_time() / MINUTE)
        self._timeline = timeline, started + (time.monotonic() - started) * TIMELINE_REST
        return timeline

    def _status(self, cursor: Connection) -> api.Status:
        timeline, pulse = self._current_timeline(cursor), self.pulse
        begun = len(timeline.minutes) > 0
        return api.Status(
            title=self.settings.server.title,
            notice=self.settings.server.notice,
            input="stopped" if not self.scorer else "live" if self.scorer.live else "files",
            parties=self._parties,
            first=moment(timeline.first) if begun else None,
            now=moment(timeline.now) if begun else None,
            stray_posts=timeline.strays,
            lag_seconds=pulse.lag_seconds if pulse else None,
            waiting_records=pulse.backlog["records"] if pulse and pulse.backlog else None,
            idle_seconds=pulse.idle_seconds if pulse else None,
            records_per_second=pulse.records_per_second if pulse else None,
            undelivered_alerts=run(cursor, "SELECT count(*) FROM undelivered")[0][0].as_py(),
            outcomes=run(cursor, "FROM ingest").to_pylist(),
        )

    def _read_parties(self) -> list[api.Party]:
        with self.cursor() as cursor:
            rows = run(cursor, "SELECT party AS name, position FROM parties").to_pylist()
        colours = party_colours([row["name"] for row in rows], self.settings.server.party_colours)
        return [api.Party(**row, colour=colour) for row, colour in zip(rows, colours, strict=True)]
