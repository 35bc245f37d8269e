"""Sums of cells over any run of windows, for many topics and windows at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...schemas.arrays import Bools, Ints
from ..results.cells import AUTHORS, COLUMNS, EVERYTHING, POSTS, TOPIC, WINDOW, Tracked
from ..results.timeline import Gap
from ..results.topics import Topics

UNBROKEN = -2  # in place of a topic: everything, in the windows that no outage touched
TOPICAL = -3  # in place of a topic: the sum of all topics' cells
WINDOWS = WINDOW  # in a sum, this column counts the windows that had posts
SHORTEST_GAP = 0.1  # of a window; shorter outages do not matter


def keys_of(topics: Ints | int, windows: Ints) -> Ints:
    """Numbers that sort by topic, then by window."""
    return (np.asarray(topics, np.int64) << 36) + windows


@dataclass(frozen=True)
class Frame:
    """The windows that are to be judged, numbered from 1970."""

    since: int
    until: int
    width: int  # microseconds
    baseline: int  # windows
    origin: int  # the stream's first window

    @property
    def warm_up(self) -> int:
        """The fewest windows that make a baseline."""
        return max(2, self.baseline // 4)


class History:
    """`cells` are in order of window. `newest` is the highest topic id from before them."""

    def __init__(
        self,
        cells: Ints,
        frame: Frame,
        topics: Topics,
        gaps: Sequence[Gap],
        newest: int,
        trackers: Mapping[int, Tracked],
    ) -> None:
        self.frame, self.topics, self.trackers = frame, topics, trackers
        inheritance = topics.inheritance()
        self._inheritance = inheritance[np.isin(inheritance[:, 1], cells[:, TOPIC])]
        whole = cells[cells[:, TOPIC] == EVERYTHING]
        self.windows: Ints = whole[:, WINDOW].copy()
        self._arrivals = cells[:, WINDOW].copy()
        self._newest = np.maximum.accumulate(np.append(newest, cells[:, TOPIC]))

        unbroken = whole[self._unbroken(gaps)]
        unbroken[:, TOPIC] = UNBROKEN
        of_topics = np.where(cells[:, [TOPIC]] > EVERYTHING, cells, 0)
        topical = np.add.reduceat(of_topics, self._arrivals.searchsorted(self.windows))
        topical[:, WINDOW], topical[:, TOPIC] = self.windows, TOPICAL
        cells = np.concatenate((topical, unbroken, cells))
        order = np.argsort(keys_of(cells[:, TOPIC], cells[:, WINDOW]))
        self._running = np.zeros((1 + len(cells), COLUMNS), np.int64)
        rows = cells.take(order, axis=0, out=self._running[1:], mode="clip")
        self._keys = keys_of(rows[:, TOPIC], rows[:, WINDOW])
        judged = (rows[:, WINDOW] >= frame.since) & (rows[:, TOPIC] >= EVERYTHING)
        self._authors = np.where(judged, rows[:, AUTHORS], 0)
        self._places = rows[:, : TOPIC + 1].copy()
        rows[:, WINDOWS] = 1
        np.cumsum(rows, axis=0, out=rows)

    def busy(self, authors: float, by_topic: bool) -> tuple[Ints, Ints]:
        """The topic and the window of each cell to be judged that has this many authors."""
        windows, topics = self._places[self._authors >= authors].T
        wanted = (topics != EVERYTHING) == by_topic
        return topics[wanted], windows[wanted]

    def watched(self, names: Sequence[str]) -> list[int]:
        """The trackers that have these names, or else all."""
        wanted = {name.strip().casefold() for name in names}
        return [t for t, it in self.trackers.items() if it.name.casefold() in wanted or not wanted]

    def tracked(self, trackers: Sequence[int], since: int, authors: float = 1) -> tuple[Ints, Ints]:
        """The tracker and the window of each of their cells from `since` on with enough authors."""
        edges = keys_of(np.array(trackers)[:, None], np.array([since, self.frame.until]))
        stretches = [np.arange(*ends) for ends in self._keys.searchsorted(edges)]
        rows = np.concatenate([np.zeros(0, np.int64), *stretches])
        rows = rows[self._running[rows + 1, AUTHORS] - self._running[rows, AUTHORS] >= authors]
        return self._places[rows, TOPIC], self._places[rows, WINDOW]

    def covered(self, trackers: Ints) -> Ints:
        """The first window in which each of these trackers is whole."""
        since = self._of_trackers(trackers, [known.since or 0 for known in self.trackers.values()])
        return np.maximum(-(-since // self.frame.width), self.frame.origin)

    def posts_before(self, trackers: Ints, windows: Ints) -> Ints:
        """All that there have ever been. The windows lie within the first one's baseline."""
        earlier = self._of_trackers(trackers, [known.earlier for known in self.trackers.values()])
        first = np.full(len(windows), self.frame.since - self.frame.baseline)
        posts: Ints = earlier + self.sums(trackers, first, windows)[POSTS]
        return posts

    def _of_trackers(self, trackers: Ints, values: list[int]) -> Ints:
        subjects = np.array([*self.trackers], np.int64)
        order = subjects.argsort()
        return np.array(values, np.int64)[order[subjects[order].searchsorted(trackers)]]

    def sums(self, topics: Ints | int, since: Ints, until: Ints) -> Ints:
        """A row for each column of the cells, and an entry for each run of windows."""
        return self._own(topics, since, until).T

    def lineage(self, topics: Ints, since: Ints, until: Ints, by: Ints) -> Ints:
        """The same, with what each topic had absorbed by the end of the window `by`."""
        sums = self._own(topics, since, until)
        heirs, absorbed, at = self._inheritance.T
        if len(rows := np.flatnonzero(np.isin(topics, heirs))):
            has = (topics[rows, None] == heirs) & (by[rows, None] >= at // self.frame.width)
            found, merges = np.nonzero(has)
            rows = rows[found]
            np.add.at(sums, rows, self._own(absorbed[merges], since[rows], until[rows]))
        return sums.T

    def newest(self, before: Ints | int) -> Ints:
        """The highest topic id in use before these windows. Ids are given out in order."""
        return self._newest[np.searchsorted(self._arrivals, before)]

    def young(self, topics: Ints, windows: Ints) -> Bools:
        """Discovered within the baseline's span, but not as the stream was starting."""
        frame = self.frame
        since = np.maximum(windows - frame.baseline, frame.origin + frame.warm_up)
        return self.topics.discovered(topics) & (topics > self.newest(since))

    def _own(self, topics: Ints | int, since: Ints, until: Ints) -> Ints:
        first, last = (self._keys.searchsorted(keys_of(topics, edge)) for edge in (since, until))
        return self._running.take(last, axis=0) - self._running.take(first, axis=0)

    def _unbroken(self, gaps: Sequence[Gap]) -> Bools:
        """A window beside an empty one holds the start or the end of an outage, known or not."""
        windows, width = self.windows, self.frame.width
        unbroken = np.zeros(len(windows), np.bool_)
        unbroken[1:-1] = windows[2:] - windows[:-2] == 2
        for start, end, *_ in gaps:
            if end - start >= SHORTEST_GAP * width:
                first, last = windows.searchsorted([start // width, (end - 1) // width + 1])
                unbroken[first:last] = False
        return unbroken
