"""What the rules do when windows fall due, or an edition has rescored the posts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints
from ..results.cells import POSITIONS, TOPIC, WINDOW
from ..results.gauge import Gauge, read_tracked
from ..results.sql import Ask
from ..results.timeline import read_gaps
from ..results.topics import Topics
from ..store.alerts import StoredAlerts
from .episodes import Event, Fired
from .judge import Judge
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
        judge, state = self.judge, self.judge.state
        gauge, outages = gauge_for(ask_people, judge, self.facts), read_gaps(ask)
        judge.trackers = trackers = read_tracked(ask)
        self._complete_baseline(gauge, [*trackers])

        def advance(judge: Judge, slices: Iterable[tuple[int, Ints]]) -> Iterator[Event]:
            for until, cells in slices:
                cells[:, POSITIONS] *= state.measured
                self._keep(cells)
                topics = Topics(ask, heard := judge.subjects(cells))
                known = self.pasts.of(ask, trackers, heard, judge.baseline_start)
                yield from judge.advance(cells, until, topics, outages, known)

        events: list[Event] = []
        if self.rescales:
            events += advance(*self._rescale(gauge))
            state.held = None
        for until in (min(judge.seam, self.until), self.until):
            if until > judge.since:
                events += advance(judge, gauge.slices(judge.since, until, trackers))
        state.put_off = None
        return self._told(ask, ask_people, with_speakers(ask_people, events, judge))

    def _complete_baseline(self, gauge: Gauge, trackers: list[int]) -> None:
        judge, state = self.judge, self.judge.state
        span = judge.compared_with(judge.since), judge.since
        updates = self.facts.get("updates", ())
        if len(updates) != state.updates or not len(judge.cells):  # or the width or axis is new
            judge.cells = gauge.cells(*span, trackers)
        else:
            # Stragglers raise no alert, but a baseline without them would understate the pace.
            if state.posts is not None:
                judge.amend(gauge.from_serial(state.posts).cells(*span, state.trackers))
            if new := {*trackers} - {*state.trackers}:
                judge.amend(gauge.tracker_cells(int(judge.cells[0, WINDOW]), judge.since, new))
        state.updates, state.posts, state.trackers = len(updates), self.facts["posts"], trackers

    def _rescale(self, gauge: Gauge) -> tuple[Judge, Iterable[tuple[int, Ints]]]:
        """Bring the baseline to the scale of the posts' rows. Returns a judge for the windows that
        have waited for that, and their cells."""
        judge, state = self.judge, self.judge.state
        held = int(judge.cells[0, WINDOW]) if len(judge.cells) else judge.since
        rescored = gauge.from_serial(gauge.rescored_from)
        cells = rescored.cells(held, judge.since, state.trackers)

        def remeasure(tracker: int, side: Side) -> Ints:
            since, until = side.since // judge.width, -(-side.until // judge.width)
            if since < held:
                return rescored.tracker_cells(since, until, [tracker])
            within = cells[slice(*cells[:, WINDOW].searchsorted([since, until]))]
            return within.compress(within[:, TOPIC] == tracker, axis=0)

        judge.rescale(cells, remeasure)
        placed = judge.placed
        baseline, waited = np.split(judge.cells, [judge.cells[:, WINDOW].searchsorted(placed)])
        dropped = gauge.cells(judge.compared_with(placed), min(placed, held), state.trackers)
        baseline = np.concatenate((dropped, baseline))
        if self.archive:
            about = state.minutes, baseline, placed, state.edition
            self.writes.append(partial(self.archive.keep_baseline, *about))
        earlier = gauge.slices(placed, held, state.trackers) if placed < held else ()
        latest = [(judge.since, waited)] if max(placed, held) < judge.since else []
        return judge.behind(baseline), chain(earlier, latest)

    def _told(self, ask: Ask, ask_people: Ask, events: list[Event]) -> list[Alert]:
        judge, state = self.judge, self.judge.state
        kept_back: list[Event] = [*(event for event, _ in state.fired), *state.resolved]
        if not (told := events if self.waiting else events + kept_back):
            return []
        topics = Topics(ask, [*{event.topic for event in told}])
        fired = [event for event in events if isinstance(event, Fired) and event.finding.authors]
        terms = terms_behind(ask, ask_people, fired, judge, self.recent, topics)
        if self.waiting:
            judge.keep_back(events, terms)
            return []
        events, terms = judge.with_kept_back(events, terms)
        return alerts_for(events, judge, topics.labels, terms)

    def _keep(self, cells: Ints) -> None:
        if self.archive and len(cells):
            about = self.judge.state.minutes, self.judge.axis, cells
            self.writes.append(partial(self.archive.keep_cells, *about))
