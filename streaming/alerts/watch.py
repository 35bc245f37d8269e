"""The rules inside a run's transactions."""

from collections.abc import Sequence

import numpy as np
from msgspec import json

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints, numbers
from ...schemas.errors import SettingsError
from ...schemas.settings.alerts import AlertSettings
from ...schemas.settings.store import StoreSettings
from ..clock import DAY, HOUR, MINUTE, SECOND, wall_time
from ..posts import Scored
from ..results.cells import POSITIONS, TOPIC, WINDOW, Gauge, no_cells, read_tracked, widened
from ..results.parties import find_axis
from ..results.sql import asking
from ..results.timeline import Gap, feed_start, read_gaps
from ..results.topics import Topics
from ..scorer import Commit, Scorer
from ..store.alerts import StoredAlerts
from .arrival import LagMeter, Patience
from .judge import Fired, Judge, State
from .recent import RecentPosts
from .speakers import with_speakers
from .terms import terms_behind
from .tracker_rules import Pasts, Side
from .wording import alerts_for


class Watch:
    """Call it from a hook. It stores alerts and its own state, and returns the notifications."""

    def __init__(self, scorer: Scorer) -> None:
        self._store, self._clock = scorer.store, scorer.clock
        self._rows_last = rows_last(scorer.settings.store, scorer.settings.alerts)
        # Only `durable` sees the sums of this transaction, and only `personal` its posts.
        self._ask, self._ask_people = asking(self._store.durable), asking(self._store.personal)
        self._stored = stored = StoredAlerts(self._store)
        state = json.decode(stored.state, type=State, dec_hook=_alert) if stored.state else None
        cells = no_cells() if stored.cells is None else widened(stored.cells)
        settings = scorer.settings.alerts
        self._judge = Judge(settings, state, cells, find_axis(self._ask, settings.axis))
        self._recent = RecentPosts(self._judge.width)
        self._pasts = Pasts(self._ask, settings)
        self._lag, self._patience = LagMeter(), Patience()
        self._outages: list[Gap] | None = None

    def __call__(self, commit: Commit) -> list[Alert]:
        judge = self._judge
        if not (judge.rules or judge.state.episodes or judge.state.notifications.waiting):
            return []
        self._recent.add(commit.batches)
        if commit.receipt.gaps:
            self._outages = None
        if commit.returned_to is not None:
            judge.go_back(commit.returned_to)
        wall, reached = wall_time(), self._clock.reached or 0
        if commit.live and (late := self._patience.hear(commit, judge, reached, wall)) is not None:
            judge.reopen(late)
        changed = self._amend_baseline(commit.batches) and not commit.live
        alerts: list[Alert] = []
        until = max(self._due(commit), judge.since)
        changed |= self._follow_editions(waiting := commit.provisional and self._rows_last)
        state = judge.state
        waiting |= not state.measured and bool(state.put_off or state.fired or state.resolved)
        # What a file's windows raise waits for the next edition, so they are measured only then.
        if waiting and not commit.live and self._recent.has_room(judge.since):
            if commit.provisional and until > judge.since:
                changed, state.put_off = True, (state.edition, until * judge.width)
        elif until > (judge.placed if state.measured else judge.since):
            alerts, changed = self._judge_windows(until, waiting), True
        self._recent.tidy(judge.placed, until)
        if commit.live and (lag := self._lag.read(commit, wall)):
            alerts += alerts_for(judge.lagging(wall, *lag), judge, {}, {})
        judged = judge.placed * judge.width if waiting else state.judged
        due = state.notifications.take(None if commit.final else judged)
        if changed or alerts or due:
            self._stored.write(alerts, json.encode(state, enc_hook=Alert.model_dump), judge.cells)
        return due

    def configure(self, settings: AlertSettings) -> None:
        """Apply other rules from the next commit on."""
        earlier = self._judge
        self._judge = Judge(
            settings, earlier.state, earlier.cells, find_axis(self._ask, settings.axis)
        )
        self._pasts = Pasts(self._ask, settings)
        if self._judge.width != earlier.width:
            self._recent = RecentPosts(self._judge.width)

    def _due(self, commit: Commit) -> int:
        judge = self._judge
        if commit.now is None:
            return judge.since
        if judge.state.origin is None:
            judge.begin(feed_start(self._ask_people, self._ask, commit.live) or commit.now)
        if commit.live and not commit.final:
            return self._patience.due(judge, commit.now, self._clock.reached or 0)
        return judge.due(commit.now, self._clock.recent.tolist() if commit.final else None)

    def _follow_editions(self, waiting: bool) -> bool:
        """Keep the baseline on the scale of the posts' rows. Returns whether the state changed."""
        judge, state, facts = self._judge, self._judge.state, self._store.facts
        if state.origin is None:
            return False
        if switched := state.edition != facts.get("edition") or (
            not state.measured and state.held is None  # format 1 measured otherwise
        ):
            judge.hold(facts.get("edition"))
        if waiting:
            judge.hold(facts.get("edition"))
        if state.measured or waiting or facts.get("to_rescore"):
            return switched
        self._rescale()
        return True

    def _rescale(self) -> None:
        judge, state, gauge = self._judge, self._judge.state, self._gauge()
        held = int(judge.cells[0, WINDOW]) if len(judge.cells) else judge.since
        earlier = gauge.cells(judge.oldest, held, state.trackers)
        gauge = gauge.from_serial(gauge.rescored_from)
        cells = gauge.cells(held, judge.since, state.trackers)

        def remeasure(tracker: int, side: Side) -> Ints:
            since, until = side.since // judge.width, -(-side.until // judge.width)
            if since < min(judge.oldest, held):
                return gauge.tracker_cells(since, until, [tracker])
            parts = (c[slice(*c[:, WINDOW].searchsorted([since, until]))] for c in (earlier, cells))
            return np.concatenate([part[part[:, TOPIC] == tracker] for part in parts])

        judge.rescale(cells, remeasure, earlier)
        if not self._rows_last:
            border = judge.cells[:, WINDOW].searchsorted(judge.placed)
            baseline, waited = np.split(judge.cells, [border])
            self._stored.keep_baseline(state.minutes, baseline, judge.placed, state.edition)
            if len(waited):
                self._stored.keep_cells(state.minutes, waited)

    def _gauge(self) -> Gauge:
        _, first = self._store.facts.get("rescored_from", [(0, 0)])[-1]
        return Gauge(self._ask_people, self._judge.width, self._judge.axis, first)

    def _judge_windows(self, until: int, waiting: bool) -> list[Alert]:
        judge, gauge = self._judge, self._gauge()
        if (updates := len(self._store.facts.get("updates", ()))) != judge.state.updates:
            judge.state.updates, judge.cells = updates, no_cells()
        if not len(judge.cells) and judge.oldest < judge.since:  # or the width or axis has changed
            judge.cells = gauge.cells(judge.oldest, judge.since)
            judge.state.trackers = []
        trackers = read_tracked(self._ask)
        if (new := trackers.keys() - judge.state.trackers) and len(judge.cells):
            judge.amend(gauge.tracker_cells(int(judge.cells[0, WINDOW]), judge.since, new))
        judge.state.trackers = [*trackers]
        cells = gauge.cells(judge.since, until, trackers)
        cells[:, POSITIONS] *= judge.state.measured
        if not self._rows_last and len(cells):
            self._stored.keep_cells(judge.state.minutes, cells)
            self._store.remember(measured_axis=judge.axis)
        if self._outages is None:
            self._outages = read_gaps(self._ask)
        topics = Topics(self._ask, recent := judge.subjects(cells))
        trackers = self._pasts.of(trackers, recent, judge.baseline_start)
        events = judge.advance(cells, until, topics, self._outages, trackers)
        events = with_speakers(self._ask_people, events, judge)
        fired = [event for event in events if isinstance(event, Fired) and event.finding.authors]
        terms = terms_behind(self._ask, self._ask_people, fired, judge, self._recent, topics)
        if waiting:
            judge.keep_back(events, terms)
            return []
        events, terms = judge.with_kept_back(events, terms)
        return alerts_for(events, judge, topics.labels, terms)

    def _amend_baseline(self, batches: Sequence[Scored]) -> bool:
        """Stragglers raise no alert, but a baseline without them would understate the pace."""
        judge = self._judge
        since, until = judge.compared_with(judge.since), judge.since
        for batch in batches if judge.state.origin is not None else ():
            windows = numbers(batch.posts["created_at"]) // judge.width
            if ((windows >= since) & (windows < until)).any():
                gauge = self._gauge().from_serial(batch.posts["serial"][0].as_py())
                judge.amend(gauge.cells(since, until, judge.state.trackers))
                return True
        return False


def rows_last(store: StoreSettings, alerts: AlertSettings) -> bool:
    """Whether the posts' rows stay for good. They must at least outlast their window."""
    kept = (
        HOUR if store.identities == "none" else store.retention_days and store.retention_days * DAY
    )
    if kept and alerts.window_minutes * MINUTE + alerts.lateness_seconds * SECOND > kept + MINUTE:
        raise SettingsError(
            f"Posts are kept for {kept / MINUTE:.0f} minutes, which is less than an alert window "
            "and its lateness. Lower alerts.window_minutes or alerts.lateness_seconds."
        )
    return not kept


def _alert(kind: type[Alert], fields: object) -> Alert:
    return kind.model_validate(fields)
