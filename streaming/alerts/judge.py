"""The rules at work on a stream of windows. A run and a back-test use the same judge."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints
from ...schemas.settings.alerts import AlertSettings, Lag, Silence
from ..clock import MINUTE, SECOND
from . import lag, rules
from .episodes import Episodes, Event, Fired
from .history import Frame, History
from .measures import EVERYTHING, POSTS, TOPIC, WINDOW, no_cells
from .topics import Topics

NEARLY_WHOLE = 0.8  # of a window: at the end of the input, such a last window is judged too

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


class Judge:
    def __init__(
        self, settings: AlertSettings, state: State | None = None, cells: Ints | None = None
    ) -> None:
        self.settings, self.width = settings, settings.window_minutes * MINUTE
        self.state = state or State(settings.window_minutes)
        self.cells = no_cells() if cells is None else cells
        self.rules = {name: rule for name, rule in settings.rules.items() if rule.enabled}
        self._names_checked = False
        if self.state.minutes != settings.window_minutes:
            self.state.minutes, self.cells = settings.window_minutes, no_cells()

    @property
    def since(self) -> int:
        """The first window that has not been judged."""
        return -(-self.state.judged // self.width)

    @property
    def oldest(self) -> int:
        """The first window that a later one may be compared with."""
        needed = self.since - self.settings.baseline_windows - rules.POOLED - 1
        return max(needed, (self.state.origin or 0) // self.width)

    def amend(self, cells: Ints) -> None:
        """Add to windows that have been judged."""
        cells = np.concatenate((self.cells, cells))
        cells = cells[np.lexsort((cells[:, TOPIC], cells[:, WINDOW]))]
        firsts = np.flatnonzero(np.append(True, np.diff(cells[:, :POSTS], axis=0).any(axis=1)))
        self.cells = np.hstack((cells[firsts, :POSTS], np.add.reduceat(cells[:, POSTS:], firsts)))

    def begin(self, origin: int) -> None:
        self.state.origin = self.state.judged = origin // self.width * self.width

    def due(self, now: int, last_posts: Sequence[int] | None = None) -> int:
        """The first window that cannot be judged yet. `last_posts` means that no more will come."""
        if last_posts is None:
            return (now - round(self.settings.lateness_seconds * SECOND)) // self.width
        # One post, which may be a stray, does not show that the stream got there.
        end = max([now, *sorted(last_posts)[:-1]]) + round((1 - NEARLY_WHOLE) * self.width)
        return min(end // self.width, now // self.width + self.settings.baseline_windows)

    def advance(
        self, cells: Ints, until: int, topics: Topics, gaps: Sequence[tuple[int, int]]
    ) -> list[Event]:
        """Judge the windows from `since` up to `until`, whose cells these are."""
        state, baseline = self.state, self.settings.baseline_windows
        frame = Frame(self.since, until, self.width, baseline, (state.origin or 0) // self.width)
        cells = np.concatenate((self.cells, cells))
        history = History(cells, frame, topics, gaps, state.newest)
        if not self._names_checked:
            self._check_names(topics)
        events: list[Event] = []
        for name in state.episodes.keys() - self.rules.keys():
            events += state.episodes.pop(name).abandon(name)
        for name, rule in self.rules.items():
            if isinstance(rule, Silence):
                verdict = rules.silence(rule, history)
            elif isinstance(rule, Lag):
                continue
            else:
                verdict = rules.compare(rule, history)
            events += self._episodes(name).advance(name, rule, verdict, until, self.width)

        state.judged = until * self.width
        if len(cells):  # counted from the last post, so that a silence keeps its baseline
            oldest = cells[-1, WINDOW] - baseline - rules.POOLED
            state.newest = int(history.newest(oldest))
            self.cells = cells[cells[:, WINDOW].searchsorted(oldest) :].copy()
        return sorted(events, key=lambda event: (event.at, event.rule, event.topic))

    def lagging(self, wall: int, seconds: float, baseline: float) -> list[Event]:
        tick, events = wall // lag.TICK - 1, []
        for name, rule in self.rules.items():
            if isinstance(rule, Lag):
                verdict = lag.lag(rule, tick, seconds, baseline)
                events += self._episodes(name).advance(name, rule, verdict, tick + 1, lag.TICK)
        return events

    def side(self, alert: Fired) -> int:
        """-1 for a shift to the left, 1 for one to the right, and 0 for any other alert."""
        if self.rules[alert.rule].kind != "ideology_shift":
            return 0
        return 1 if alert.finding.value > alert.finding.baseline else -1

    def _episodes(self, name: str) -> Episodes:
        return self.state.episodes.setdefault(name, Episodes())

    def _check_names(self, topics: Topics) -> None:
        self._names_checked = True
        for name, rule in self.rules.items():
            for wanted in getattr(rule, "topics", ()):
                if not topics.named([wanted]):
                    log.warning(
                        "The alert rule %s watches %r, which is no topic yet.", name, wanted
                    )
