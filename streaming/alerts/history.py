"""Sums of cells over any run of windows, for many topics and windows at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...models.compiled.kernels import bare, inline
from ...models.compiled.sorting import counting_order
from ...schemas.arrays import Bools, Ints
from ..results.cells import AUTHORS, COLUMNS, EVERYTHING, POSTS, TOPIC, WINDOW
from ..results.gauge import Tracked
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
    afresh: int  # the first whose topics, copies and positions are comparable with theirs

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
        inheritance, subjects = topics.inheritance(), cells[:, TOPIC].copy()
        self._inheritance = inheritance[np.isin(inheritance[:, 1], subjects)]
        whole = cells[subjects == EVERYTHING]
        self.windows: Ints = whole[:, WINDOW].copy()
        self._arrivals = cells[:, WINDOW].copy()
        self._newest = np.maximum.accumulate(np.append(newest, subjects))

        topical, unbroken = np.zeros_like(whole), whole[self._unbroken(gaps)]
        topical[:, WINDOW], topical[:, TOPIC], unbroken[:, TOPIC] = self.windows, TOPICAL, UNBROKEN
        _add_topics(cells, topical)
        more = np.concatenate((topical, unbroken))
        order = counting_order(np.concatenate((subjects, more[:, TOPIC])))
        self._running = np.zeros((1 + len(order), COLUMNS), np.int64)
        self._windows, self._subjects, self._authors = described = np.empty(
            (3, len(order)), np.int64
        )
        _run_up(cells, more, order, described, self._running)
        self._keys = keys_of(self._subjects, self._windows)

    def busy(self, authors: float, by_topic: bool) -> tuple[Ints, Ints]:
        """The topic and the window of each cell to be judged that has this many authors."""
        first, last = self._subjects.searchsorted([EVERYTHING, EVERYTHING + 1])
        rows = slice(last, None) if by_topic else slice(first, last)
        wanted = (self._authors[rows] >= authors) & (self._windows[rows] >= self.frame.since)
        return self._subjects[rows][wanted], self._windows[rows][wanted]

    def watched(self, names: Sequence[str]) -> list[int]:
        """The trackers that have these names, or else all."""
        wanted = {name.strip().casefold() for name in names}
        return [t for t, it in self.trackers.items() if it.name.casefold() in wanted or not wanted]

    def tracked(self, trackers: Sequence[int], since: int, authors: float = 1) -> tuple[Ints, Ints]:
        """The tracker and the window of each of their cells from `since` on with enough authors."""
        edges = keys_of(np.array(trackers)[:, None], np.array([since, self.frame.until]))
        stretches = [np.arange(*ends) for ends in self._keys.searchsorted(edges)]
        rows = np.concatenate([np.zeros(0, np.int64), *stretches])
        rows = rows[self._authors[rows] >= authors]
        return self._subjects[rows], self._windows[rows]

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

    def sums(
        self, topics: Ints | int, since: Ints, until: Ints, columns: slice = slice(0, COLUMNS)
    ) -> Ints:
        """A row for each column of the cells, and an entry for each run of windows.

        Rows outside `columns` stay zero.
        """
        sums = np.zeros((COLUMNS, len(since)), np.int64)
        edges = keys_of(topics, since), keys_of(topics, until)
        _differences(self._keys, self._running, *edges, columns.start, columns.stop, sums)
        return sums

    def lineage(self, topics: Ints, since: Ints, until: Ints, by: Ints, columns: slice) -> Ints:
        """The same, with what each topic had absorbed by the end of the window `by`."""
        sums = self.sums(topics, since, until, columns)
        heirs, absorbed, at = self._inheritance.T
        if len(rows := np.flatnonzero(np.isin(topics, heirs))):
            has = (topics[rows, None] == heirs) & (by[rows, None] >= at // self.frame.width)
            found, merges = np.nonzero(has)
            rows = rows[found]
            inherited = self.sums(absorbed[merges], since[rows], until[rows], columns)
            np.add.at(sums.T, rows, inherited.T)
        return sums

    def newest(self, before: Ints | int) -> Ints:
        """The highest topic id in use before these windows. Ids are given out in order."""
        return self._newest[np.searchsorted(self._arrivals, before)]

    def young(self, topics: Ints, windows: Ints) -> Bools:
        """Discovered within the baseline's span, but not as the search was starting."""
        frame = self.frame
        since = np.maximum(windows - frame.baseline, frame.afresh + frame.warm_up)
        return self.topics.discovered(topics) & (topics > self.newest(since))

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


@bare
def _add_topics(cells: Ints, sums: Ints) -> None:
    """`sums` has a row for each window, in order."""
    at = 0
    for cell in cells:
        if cell[TOPIC] > EVERYTHING:
            while at + 1 < len(sums) and sums[at, WINDOW] < cell[WINDOW]:
                at += 1
            for column in range(POSTS, COLUMNS):
                sums[at, column] += cell[column]


@bare
def _run_up(cells: Ints, more: Ints, order: Ints, described: Ints, running: Ints) -> None:
    """Running sums of `cells` and `more` in this order, and each one's window, topic, authors."""
    for place, row in enumerate(order):
        cell = cells[row] if row < len(cells) else more[row - len(cells)]
        described[0, place], described[1, place] = cell[WINDOW], cell[TOPIC]
        described[2, place], running[place + 1, WINDOWS] = cell[AUTHORS], place + 1
        for column in range(POSTS, COLUMNS):
            running[place + 1, column] = running[place, column] + cell[column]


@bare
def _differences(
    keys: Ints, running: Ints, since: Ints, until: Ints, first: int, last: int, sums: Ints
) -> None:
    start = end = 0
    for entry in range(len(since)):
        start, end = _seek(keys, since[entry], start), _seek(keys, until[entry], end)
        for column in range(first, last):
            sums[column, entry] = running[end, column] - running[start, column]


@inline
def _seek(keys: Ints, key: int, near: int) -> int:
    """As `searchsorted`, in steps that double from a place that is likely to be close."""
    low = high = near
    step = 1
    while low > 0 and keys[low - 1] >= key:
        low, high, step = max(low - step, 0), low - 1, 2 * step
    while high < len(keys) and keys[high] < key:
        low, high, step = high + 1, min(high + step, len(keys)), 2 * step
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low
