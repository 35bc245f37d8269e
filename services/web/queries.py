"""Everything that the dashboard and the API can ask of a database."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import TypeVar

from fastapi import HTTPException

from ...models.ideology.explanation import Explanation
from ...models.model import Model
from ...schemas import api
from ...schemas.errors import SettingsError, StoreError
from ...schemas.settings import Settings
from ...streaming.clock import MINUTE, wall_time
from ...streaming.identity import Cipher
from ...streaming.results.activity import Counts, Kind
from ...streaming.results.evidence import Evidence, period_of_alert, read_evidence
from ...streaming.results.leanings import MOST_POSTS, MOST_POSTS_STOPPED, Leanings
from ...streaming.results.overview import Alerts, find_alert, read_edition
from ...streaming.results.parties import read_spectrum
from ...streaming.results.periods import Period, View, any_sealed, period_of
from ...streaming.results.sample import SampledPosts
from ...streaming.results.scores import Scores
from ...streaming.results.searches import Searches
from ...streaming.results.selection import Selection, check, select
from ...streaming.results.sql import asking
from ...streaming.results.timeline import Timeline, read_timeline
from ...streaming.results.topics import read_topics
from ...streaming.results.voice import read_voices
from ...streaming.scorer import Commit, Scorer
from ...streaming.store import Store
from ...streaming.store.editions import model_in_force, stored_model
from ...streaming.store.files import Connection
from .cache import Cache
from .status import Progress, check_colours, read_status

Result = TypeVar("Result")

LIVE_SECONDS = 1.0
PAST_SECONDS = 60.0  # late posts and changing scores still reach a period that is over
DUTY = 0.25  # of a core, for refreshing counts, and again for figures about people
TIMELINE_REST = 20  # times as long as it took to read


class Queries:
    """Counts are cheap. People, searches and evidence are not, so none waits for another."""

    def __init__(
        self,
        cursor: Callable[[], Connection],
        model: Model | None,
        settings: Settings,
        cipher: Callable[[], Cipher],
        scorer: Scorer | None = None,
    ) -> None:
        self.cursor, self.model, self.settings, self.scorer = cursor, model, settings, scorer
        self.closing = threading.Event()
        with cursor() as own:
            check_colours(asking(own), settings.server)
        self._timeline: tuple[Timeline, float] | None = None  # and until when it will do
        self._progress = Progress(scorer) if scorer else None
        self._counts = Cache("counts", self._version, DUTY)
        self._people = Cache("people", self._version, DUTY, kept=PAST_SECONDS)
        self._narrowed_counts = Cache("narrowed counts", self._version, DUTY, kept=PAST_SECONDS)
        self._narrowed_people = Cache("narrowed people", self._version, DUTY, kept=PAST_SECONDS)
        self._evidence = Cache("evidence", self._version, DUTY / 2, kept=PAST_SECONDS, slow=True)
        narrowed = self._narrowed_counts, self._narrowed_people
        self._caches = self._counts, self._people, *narrowed, self._evidence
        self._cipher, self._searches = cipher, Searches(cipher)
        self._most_posts = MOST_POSTS if scorer else MOST_POSTS_STOPPED
        self._in_force: tuple[int | None, Model | None] | None = None  # by edition
        self._scores, self._sampled = Scores(), SampledPosts()
        self._listeners = scorer.store.on_removal if scorer else []
        self._listeners.append(self._sampled.removed)
        self._edition = scorer and _edition_of(scorer.store)
        self._unsubscribe = scorer and scorer.subscribe(after_commit=self._follow_editions)
        # Read at once, so that the first viewer need not wait for them.
        self._counts.get("sample", self._reading(self._sampled.catch_up), math.inf)
        self._people.get("scores", self._reading(self._scores.catch_up), math.inf)

    def close(self) -> None:
        self._listeners.remove(self._sampled.removed)
        if self._unsubscribe:
            self._unsubscribe()
        for cache in self._caches:
            cache.close()

    @property
    def writer(self) -> Scorer:
        if self.scorer is None:
            raise HTTPException(
                409, "This server only shows a stopped database, and changes nothing."
            )
        return self.scorer

    def explain(self, text: str) -> Explanation:
        """By the edition that scores everyone else."""
        with self.cursor() as cursor:
            edition = read_edition(ask := asking(cursor))
            if self._in_force is None or self._in_force[0] != edition:
                self._in_force = (
                    edition,
                    model_in_force(ask) if stored_model(ask) else self.model,
                )
        if (model := self._in_force[1]) is None:
            raise HTTPException(409, "This server was started without a model, so it cannot score.")
        return model.explain(text)

    def refresh(self) -> None:
        """After an edit, no figure from before it is given out."""
        for cache in self._caches:
            cache.clear()

    def _follow_editions(self, commit: Commit) -> None:
        """A saved chart names the edition in force, so no earlier one's figures may stay."""
        if (edition := _edition_of(commit.store)) != self._edition:
            self._edition = edition
            self.refresh()

    def check(self, view: View, alert: str | None) -> None:
        """Refuse a bad query or name now, since a stream of events cannot once it has begun."""
        with self.cursor() as cursor:
            check(cursor, view.only)
            if alert:
                find_alert(asking(cursor), alert)

    def ready(self) -> bool:
        try:
            with self.scorer.exclusive() if self.scorer else nullcontext():
                return not self.closing.is_set()
        except StoreError:
            return False

    def status(self) -> Future[api.Status]:
        def read(cursor: Connection) -> api.Status:
            timeline, server = self._current_timeline(cursor), self.settings.server
            return read_status(asking(cursor), server, timeline, self._progress)

        return self._counts.get("status", self._reading(read), LIVE_SECONDS, always=True)

    def topics(self) -> Future[list[api.Topic]]:
        read = self._reading(lambda cursor: read_topics(asking(cursor)))
        return self._counts.get("topics", read, LIVE_SECONDS)

    def alerts(self, view: View) -> Future[Alerts]:
        def read(cursor: Connection, _: Timeline, period: Period) -> Alerts:
            # An alert about silence or lag fires after the last post.
            until = period.until if view.until else wall_time() // MINUTE + 2
            return Alerts(asking(cursor), period, until, view.only.tracker)

        return self._about(self._counts, ("alerts", view), view, read)

    def counts(self, view: View, kind: Kind | None = None) -> Future[Counts]:
        def read(cursor: Connection, timeline: Timeline, period: Period) -> Counts:
            return Counts(cursor, timeline, period, self._select(cursor, view, period), kind)

        cache = self._narrowed_counts if any(view.only) else self._counts
        return self._about(cache, (view, kind), view, read)

    def leanings(self, view: View, by_topic: bool) -> Future[Leanings]:
        def read(cursor: Connection, timeline: Timeline, period: Period) -> Leanings:
            selection = self._select(cursor, view, period)
            held = self._scores, self._sampled
            return Leanings(cursor, *held, timeline, period, by_topic, self._most_posts, selection)

        cache = self._narrowed_people if any(view.only) else self._people
        return self._about(cache, ("leanings", view, by_topic), view, read)

    def parties(self, view: View, topic: int | None) -> Future[api.Parties]:
        def read(cursor: Connection, timeline: Timeline, period: Period) -> api.Parties:
            narrowed = self._select(cursor, view, period), topic
            return read_spectrum(cursor, timeline, period, *narrowed, self._most_posts)

        return self._about(self._evidence, ("parties", view, topic), view, read)

    def trackers(self, view: View) -> Future[api.Trackers]:
        def read(cursor: Connection, timeline: Timeline, period: Period) -> api.Trackers:
            selection = self._select(cursor, view, period)
            return read_voices(cursor, timeline, period, view.only, selection, self._most_posts)

        return self._about(self._evidence, ("trackers", view), view, read)

    def evidence(self, view: View, topic: int | None, alert: str | None) -> Future[Evidence]:
        def read(cursor: Connection, _: Timeline, period: Period) -> Evidence:
            if alert:
                period = period_of_alert(find_alert(asking(cursor), alert))
            try:
                cipher = self._cipher()
            except SettingsError as error:
                return Evidence(api.Evidence(period=period.reply(), unavailable=str(error)), None)
            selection = self._select(cursor, view, period)
            return read_evidence(cursor, cipher, self._scores, period, selection, topic)

        cache = self._narrowed_people if view.only.q else self._evidence  # a search has the terms
        return self._about(cache, (view, topic, alert), view, read)

    def _select(self, cursor: Connection, view: View, period: Period) -> Selection | None:
        if not any(view.only):
            return None
        return select(cursor, view.only, period, self._searches, self._scores)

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


def _edition_of(store: Store) -> tuple[int | None, bool]:
    """The one in force, and whether it has yet to rescore some posts."""
    return store.facts.get("edition"), bool(store.facts.get("to_rescore"))
