"""The rules at work on a stream of windows. A run and a back-test use the same judge."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints
from ...schemas.settings.alerts import (
    AlertSettings,
    GrowingStory,
    IdeologyShift,
    Lag,
    Silence,
    TrackerAppears,
    TrackerCrossing,
)
from ..clock import MINUTE, NEVER, SECOND
from ..results.cells import EVERYTHING, POSITIONS, POSTS, TOPIC, WINDOW, added, no_cells
from ..results.gauge import Tracked
from ..results.timeline import Gap
from ..results.topics import Topics
from . import rules, tracker_rules
from .episodes import REOPENED, Episodes, Event, Fired, Resolved
from .growth import Growth
from .history import Frame, History, keys_of
from .notifications import Notifications
from .tracker_rules import Side

NEARLY_WHOLE = 0.8  # of a window: at the end of the input, such a last window is judged too
Placing = IdeologyShift | TrackerCrossing  # the rules that rest on the lexicon

log = logging.getLogger(__name__)


@dataclass
class State:
    """With the recent cells, all that a restart needs. Times are in microseconds."""

    minutes: int  # the windows' width
    origin: int | None = None  # when the stream began
    judged: int = 0  # the end of the last window that was judged
    newest: int = EVERYTHING  # the highest topic id from before the recent cells
    episodes: dict[str, Episodes] = field(default_factory=dict)  # by rule
    firing: list[Alert] = field(default_factory=list)
    subjects: dict[str, int] = field(default_factory=dict)  # of those about trackers, by id
    trackers: list[int] = field(default_factory=list)  # whose cells are among the recent ones
    posts: int | None = None  # that had come when the recent cells were last brought up to date
    updates: int = 0  # of the model, before the recent cells were measured
    growth: dict[str, Growth] = field(default_factory=dict)  # by rule
    notifications: Notifications = field(default_factory=Notifications)
    edition: int | None = None  # on whose scale the cells' positions are
    measured: bool = False  # whether they are on it yet
    held: int | None = None  # from this time on, the `Placing` rules have waited for a scale
    put_off: tuple[int | None, int] | None = None  # an edition; until when all rules waited in it
    # Other rules' events, kept back so as to be sent in order with the shifts that wait.
    fired: list[tuple[Fired, list[str]]] = field(default_factory=list)  # with their terms
    resolved: list[Resolved] = field(default_factory=list)
    axis: int = 0  # of the cells; 0 for left and right
    format_1_until: int | None = None  # if the database was migrated
    afresh: int | None = None  # the first window with posts after the `seam`


class Judge:
    def __init__(
        self,
        settings: AlertSettings,
        state: State | None = None,
        cells: Ints | None = None,
        axis: tuple[int, tuple[str, str]] = (0, ("left", "right")),
    ) -> None:
        self.axis, self.poles = axis
        self.settings, self.width = settings, settings.window_minutes * MINUTE
        self.lateness = round(settings.lateness_seconds * SECOND)
        self.state = state or State(settings.window_minutes, measured=True)
        self.cells = no_cells() if cells is None else cells
        self.rules = {name: rule for name, rule in settings.rules.items() if rule.enabled}
        self.trackers: Mapping[int, Tracked] = {}
        self._names_checked = False
        if self.state.axis != self.axis:
            self.state.axis, self.cells = self.axis, no_cells()
            for episodes in self.state.episodes.values():
                episodes.sides.clear()
        if self.state.minutes != settings.window_minutes:
            self.state.minutes, self.cells = settings.window_minutes, no_cells()

    @property
    def since(self) -> int:
        """The first window that has not been judged."""
        return -(-self.state.judged // self.width)

    @property
    def placed(self) -> int:
        """The first window that the `Placing` rules have not judged."""
        return self.since if self.state.held is None else -(-self.state.held // self.width)

    @property
    def seam(self) -> int:
        """The window in which format 1 ends. `advance` must stop before it, and then go on."""
        return (self.state.format_1_until or NEVER) // self.width

    def compared_with(self, window: int) -> int:
        """The first window that this one may be compared with."""
        needed = window - self.settings.baseline_windows - rules.POOLED - 1
        return max(needed, (self.state.origin or 0) // self.width)

    @property
    def baseline_start(self) -> int:
        """When the baseline of the next window begins."""
        return (self.since - self.settings.baseline_windows) * self.width

    @property
    def reopenable(self) -> int:
        """The first window whose baseline is still held."""
        last = int(self.cells[-1, WINDOW]) if len(self.cells) else self.since
        return max(last - self._reopened, (self.state.origin or 0) // self.width)

    @property
    def _reopened(self) -> int:
        return -(-REOPENED // self.width)

    @property
    def pace(self) -> float:
        """Posts a microsecond, in the recent windows that had any."""
        posts = self.cells[self.cells[:, TOPIC] == EVERYTHING, POSTS]
        return float(posts.mean()) / self.width if len(posts) else 0.0

    def reopen(self, window: int) -> None:
        """Judge again from this window on. What has fired there does not fire twice."""
        if window < self.since:
            self.state.judged = window * self.width
            self.state.held = self.state.held and min(self.state.held, self.state.judged)
            self.cells = self.cells[: self.cells[:, WINDOW].searchsorted(window)]

    def go_back(self, moment: int) -> None:
        """Stray dates had led the clock on from here. The baseline must be measured again."""
        state = self.state
        if state.origin is not None and moment < state.judged:
            state.judged, self.cells = moment // self.width * self.width, no_cells()
            state.origin, state.growth = min(state.origin, state.judged), {}
            state.held = state.held and min(state.held, state.judged)
            state.notifications.go_back(state.judged)
            for name, episodes in state.episodes.items():
                if not isinstance(self.rules.get(name), Lag):  # that one goes by the wall clock
                    episodes.go_back(state.judged)

    def amend(self, cells: Ints) -> None:
        """Add to windows that have been judged."""
        if len(cells):
            self.cells = added((self.cells, cells))

    def hold(self, edition: int | None) -> None:
        """Positions are changing to this edition's. The `Placing` rules wait for `rescale`."""
        state = self.state
        state.edition, state.measured = edition, False
        state.held = state.judged if state.held is None else state.held

    def rescale(self, cells: Ints, remeasure: Callable[[int, Side], Ints] | None = None) -> None:
        """Take the baseline's positions from these cells. Where they have none, it has none.

        `remeasure` gives a tracker's cells for the span in which it was last on a side.
        """
        ours, theirs = (keys_of(some[:, TOPIC], some[:, WINDOW]) for some in (self.cells, cells))
        _, own, given = np.intersect1d(ours, theirs, return_indices=True)
        self.cells, self.state.measured = self.cells.copy(), True
        self.cells[:, POSITIONS] = 0
        self.cells[own, POSITIONS] = cells[given, POSITIONS]
        for name, episodes in self.state.episodes.items():
            sides, episodes.sides = episodes.sides, {}
            if remeasure and isinstance(rule := self.rules.get(name), TrackerCrossing):
                for tracker, side in sides.items():
                    if found := tracker_rules.rescaled(rule, side, remeasure(tracker, side)):
                        episodes.sides[tracker] = found

    def behind(self, baseline: Ints) -> "Judge":
        """One that goes on from where the `Placing` rules began to wait, and shares their state."""
        other = copy(self)
        other.rules = {name: rule for name, rule in self.rules.items() if isinstance(rule, Placing)}
        judged = self.placed * self.width
        episodes = {name: self._episodes(name) for name in other.rules}
        other.state = replace(self.state, judged=judged, episodes=episodes, put_off=None)
        other.cells = baseline
        return other

    def begin(self, origin: int) -> None:
        self.state.origin = self.state.judged = origin // self.width * self.width

    def due(self, now: int, last_posts: Sequence[int] | None = None) -> int:
        """The first window that cannot be judged yet. `last_posts` means that no more will come."""
        if last_posts is None:
            return (now - self.lateness) // self.width
        # One post, which may be a stray, does not show that the stream got there.
        end = max([now, *sorted(last_posts)[:-1]]) + round((1 - NEARLY_WHOLE) * self.width)
        return min(end // self.width, now // self.width + self.settings.baseline_windows)

    def subjects(self, cells: Ints) -> list[int]:
        """Those of the baseline and of these cells."""
        ids = np.concatenate((self.cells[:, TOPIC], cells[:, TOPIC]))
        lowest = int(ids.min(initial=0))
        return [lowest + id for id in np.bincount(ids - lowest).nonzero()[0].tolist()]

    def advance(
        self,
        cells: Ints,
        until: int,
        topics: Topics,
        gaps: Sequence[Gap],
        trackers: Mapping[int, Tracked] | None = None,
    ) -> list[Event]:
        """Judge the windows from `since` up to `until`, whose cells these are."""
        state, baseline = self.state, self.settings.baseline_windows
        cells, self.trackers = np.concatenate((self.cells, cells)), trackers or {}
        origin = (state.origin or 0) // self.width
        afresh = origin if self.since < self.seam else self._afresh(cells[:, WINDOW], until)
        frame = Frame(self.since, until, self.width, baseline, origin, afresh)
        history = History(cells, frame, topics, gaps, state.newest, self.trackers)
        if not self._names_checked:
            self._check_names(topics)
        events: list[Event] = []
        for name in state.episodes.keys() - self.rules.keys():
            events += state.episodes.pop(name).abandon(name)
        for name, rule in self.rules.items():
            if isinstance(rule, Silence):
                verdict = rules.silence(rule, history)
            elif isinstance(rule, TrackerAppears):
                verdict = tracker_rules.appears(rule, history)
            elif isinstance(rule, Lag | GrowingStory | Placing):
                continue
            else:
                verdict = rules.compare(rule, history)
            events += self._episodes(name).advance(name, rule, verdict, until, self.width)
        placed = self._placing(history) if state.measured else []
        events += self._growing(cells[len(self.cells) :], history, [*events, *placed])
        events = self._dated(events, state.put_off) + self._dated(placed)

        state.judged = until * self.width
        if len(cells):  # counted from the last post, so that a silence keeps its baseline
            oldest = cells[-1, WINDOW] - baseline - rules.POOLED - self._reopened
            state.newest = int(history.newest(oldest))
            self.cells = cells[cells[:, WINDOW].searchsorted(oldest) :].copy()
        return sorted(events, key=_order)

    def keep_back(self, events: Sequence[Event], terms: Mapping[Fired, list[str]]) -> None:
        self.state.fired += [(e, terms.get(e, [])) for e in events if isinstance(e, Fired)]
        self.state.resolved += [event for event in events if isinstance(event, Resolved)]

    def with_kept_back(
        self, events: Sequence[Event], terms: dict[Fired, list[str]]
    ) -> tuple[list[Event], dict[Fired, list[str]]]:
        """All in order, but for those whose rule or tracker has gone meanwhile."""
        state = self.state
        fired = {
            event: words
            for event, words in state.fired
            if event.rule in self.rules
            and (event.topic >= EVERYTHING or event.topic in self.trackers)
        }
        together: list[Event] = [*fired, *state.resolved, *events]
        state.fired, state.resolved = [], []
        return sorted(together, key=_order), fired | terms

    def _afresh(self, windows: Ints, until: int) -> int:
        """The run may have stood still, so the new search warms up from its own first posts."""
        if self.state.afresh is None and len(later := windows[windows > self.seam]):
            self.state.afresh = int(later[0]) * self.width
        return until if self.state.afresh is None else -(-self.state.afresh // self.width)

    def _placing(self, history: History) -> list[Event]:
        self.state.held, events = None, []
        for name, rule in self.rules.items():
            if isinstance(rule, Placing):
                episodes = self._episodes(name)
                verdict = (
                    rules.compare(rule, history)
                    if isinstance(rule, IdeologyShift)
                    else tracker_rules.crossing(rule, history, episodes.sides)
                )
                events += episodes.advance(name, rule, verdict, history.frame.until, self.width)
        return events

    def _dated(
        self, events: Sequence[Event], put_off: tuple[int | None, int] | None = None
    ) -> list[Event]:
        earlier, until = put_off or (None, -NEVER)

        def dated(alert: Fired) -> Fired:
            return alert._replace(edition=earlier if alert.at <= until else self.state.edition)

        return [dated(event) if isinstance(event, Fired) else event for event in events]

    def _growing(self, cells: Ints, history: History, others: Sequence[Event]) -> list[Event]:
        told = {(e.topic, e.finding.window) for e in others if isinstance(e, Fired)}
        events = []
        for name, rule in self.rules.items():
            if isinstance(rule, GrowingStory):
                growth = self.state.growth.setdefault(name, Growth())
                verdict, until = growth.advance(rule, cells, history, told), history.frame.until
                events += self._episodes(name).advance(name, rule, verdict, until, self.width)
        return events

    def lagging(self, wall: int, seconds: float, baseline: float) -> list[Event]:
        tick, events = wall // rules.TICK - 1, []
        for name, rule in self.rules.items():
            if isinstance(rule, Lag):
                verdict = rules.lag(rule, tick, seconds, baseline)
                events += self._episodes(name).advance(name, rule, verdict, tick + 1, rules.TICK)
        return self._dated(events)

    def side(self, alert: Fired) -> int:
        """-1 for a shift to the left, 1 for one to the right, and 0 for any other alert."""
        if self.axis or not isinstance(self.rules[alert.rule], Placing):
            return 0
        return 1 if alert.finding.value > alert.finding.baseline else -1

    def _episodes(self, name: str) -> Episodes:
        return self.state.episodes.setdefault(name, Episodes())

    def _check_names(self, topics: Topics) -> None:
        self._names_checked = True
        for name, rule in self.rules.items():
            names = {known.name.casefold() for known in self.trackers.values()}
            for wanted in getattr(rule, "trackers", ()):
                if wanted.strip().casefold() not in names:
                    log.warning("The alert rule %s watches %r, which is no tracker.", name, wanted)
            for wanted in getattr(rule, "topics", ()):
                if not topics.named([wanted]):
                    log.warning(
                        "The alert rule %s watches %r, which is no topic yet.", name, wanted
                    )


def _order(event: Event) -> tuple[int, str, int]:
    return event.at, event.rule, event.topic
