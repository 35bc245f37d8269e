"""What the rules do when windows fall due, or an edition has rescored the posts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints
from ..results.cells import POSITIONS, TOPIC, WINDOW, no_cells
from ..results.gauge import Gauge, read_tracked
from ..results.sql import Ask
from ..results.timeline import read_gaps
from ..results.topics import Topics
from ..store.alerts import StoredAlerts
from .judge import Fired, Judge
from .recent import RecentPosts
from .speakers import with_speakers
from .terms import terms_behind
from .tracker_rules import Pasts, Side
from .wording import alerts_for


def gauge_for(ask: Ask, judge: Judge, facts: Mapping[str, Any]) -> Gauge:
    _, first = facts.get("rescored_from", [(0, 0)])[-1]
    return Gauge(ask, judge.width, judge.axis, first)


@dataclass
class Review:
    """It only reads the database, so another thread may do it. `writes` are left for a commit."""

    judge: Judge
    recent: RecentPosts
    pasts: Pasts
    facts: Mapping[str, Any]
    archive: StoredAlerts | None  # for the cells, if the posts' rows will not last
    until: int  # the first window that is not due
    rescales: bool
    waiting: bool  # so what it raises is kept back
    writes: list[Callable[[], None]] = field(default_factory=list)

    def __call__(self, ask: Ask, ask_people: Ask) -> list[Alert]:
        judge, gauge = self.judge, gauge_for(ask_people, self.judge, self.facts)
        self._add_stragglers(gauge)
        if self.rescales:
            self._rescale(gauge)
        if self.until <= (judge.placed if judge.state.measured else judge.since):
            return []
        trackers = read_tracked(ask)
        cells = self._measure(gauge, [*trackers])
        topics = Topics(ask, heard := judge.subjects(cells))
        trackers = self.pasts.of(ask, trackers, heard, judge.baseline_start)
        events = judge.advance(cells, self.until, topics, read_gaps(ask), trackers)
        events = with_speakers(ask_people, events, judge)
        fired = [event for event in events if isinstance(event, Fired) and event.finding.authors]
        terms = terms_behind(ask, ask_people, fired, judge, self.recent, topics)
        if self.waiting:
            judge.keep_back(events, terms)
            return []
        events, terms = judge.with_kept_back(events, terms)
        return alerts_for(events, judge, topics.labels, terms)

    def _add_stragglers(self, gauge: Gauge) -> None:
        """They raise no alert, but a baseline without them would understate the pace."""
        judge, state = self.judge, self.judge.state
        first, state.posts = state.posts, self.facts["posts"]
        if first is not None and len(judge.cells):
            span = judge.compared_with(judge.since), judge.since
            judge.amend(gauge.from_serial(first).cells(*span, state.trackers))

    def _rescale(self, gauge: Gauge) -> None:
        """Bring the baseline to the scale of the posts' rows."""
        judge, state = self.judge, self.judge.state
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
        if self.archive:
            border = judge.cells[:, WINDOW].searchsorted(judge.placed)
            baseline, waited = np.split(judge.cells, [border])
            about = state.minutes, baseline, judge.placed, state.edition
            self.writes.append(partial(self.archive.keep_baseline, *about))
            self._keep(waited)

    def _measure(self, gauge: Gauge, trackers: list[int]) -> Ints:
        """The cells that are due. The baseline first gets whatever it lacks."""
        judge, state = self.judge, self.judge.state
        if (updates := len(self.facts.get("updates", ()))) != state.updates:
            state.updates, judge.cells = updates, no_cells()
        if not len(judge.cells):  # or the width or axis has changed
            judge.cells = gauge.cells(judge.oldest, judge.since, trackers)
        elif new := {*trackers} - {*state.trackers}:
            judge.amend(gauge.tracker_cells(int(judge.cells[0, WINDOW]), judge.since, new))
        state.trackers = trackers
        cells = gauge.cells(judge.since, self.until, trackers)
        cells[:, POSITIONS] *= state.measured
        self._keep(cells)
        return cells

    def _keep(self, cells: Ints) -> None:
        if self.archive and len(cells):
            about = self.judge.state.minutes, self.judge.axis, cells
            self.writes.append(partial(self.archive.keep_cells, *about))
