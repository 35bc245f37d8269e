"""Where a tracker first appears, and where it crosses from one side to the other."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Bools, Ints
from ...schemas.settings.alerts import AlertSettings, TrackerAppears, TrackerCrossing
from ..clock import MINUTE
from ..results.cells import AUTHORS, POSITIONS, POSTS, SCORED, UNIT, X
from ..results.gauge import Tracked, posts_before
from ..results.sql import Ask
from ..results.trends import growth
from .history import History
from .rules import POOLED, Finding, Verdict, moments


class Side(NamedTuple):
    """A tracker's mean when it was last clearly on a side. Times are in microseconds."""

    mean: float
    since: int
    until: int
    rescaled: bool = False  # so later windows may be clear on today's scale that were not then


class Pasts:
    """How many posts each tracker had before the baseline. That matters only while they are few."""

    def __init__(self, settings: AlertSettings) -> None:
        rules = settings.rules.values()
        self._few = max((r.min_authors for r in rules if isinstance(r, TrackerAppears)), default=0)
        self._before = 0
        self._posts: dict[int, int] = {}

    def of(
        self, ask: Ask, trackers: Mapping[int, Tracked], heard: Collection[int], before: int
    ) -> dict[int, Tracked]:
        """The trackers with their `earlier` posts. Only those that were `heard` can appear."""
        known, self._before = self._posts if before >= self._before else {}, before
        rare = [t for t in heard if t in trackers and known.get(t, 0) < self._few]
        self._posts = known | posts_before(ask, rare, before)
        return {t: it._replace(earlier=self._posts.get(t, 0)) for t, it in trackers.items()}


def appears(rule: TrackerAppears, history: History) -> Verdict:
    """Enough people use it, after next to no post in all the time that it covers."""
    frame = history.frame
    watched = history.watched(rule.trackers)
    rare = [t for t in watched if history.trackers[t].earlier < rule.min_authors]
    trackers, windows, since = _spans(history, *history.tracked(rare, frame.since))

    def unheard(trackers: Ints, before: Ints) -> tuple[Bools, Ints]:
        posts = history.posts_before(trackers, before)
        return posts < rule.min_authors, posts

    now = history.sums(trackers, since, windows + 1)
    new, earlier = unheard(trackers, since)
    heard = since - history.covered(trackers)
    z = growth(now[AUTHORS], earlier, (windows + 1 - since) / np.maximum(heard, 1)).z
    met = new & (heard >= frame.warm_up) & (now[AUTHORS] >= rule.min_authors)
    met &= z >= rule.min_z  # or a tracker that is merely rare would appear soon after the start
    paces = now[POSTS] / ((windows + 1 - since) * frame.width / MINUTE)
    columns = windows, trackers, since, paces, np.zeros(len(met)), now[AUTHORS]
    findings = [*map(Finding, *(column[met].tolist() for column in columns))]
    findings.sort(key=lambda found: (found.window, found.topic, -found.since))

    def holds(tracker: int, window: int) -> bool:
        before = np.array([window + 1 - frame.baseline])
        return tracker in history.trackers and bool(unheard(np.array([tracker]), before)[0][0])

    return Verdict(findings, holds)


def crossing(rule: TrackerCrossing, history: History, sides: dict[int, Side]) -> Verdict:
    """`sides` is kept up to date.

    A side may date from long ago, so a slow drift through the centre is noticed too.
    """
    frame = history.frame
    for tracker in sides.keys() - history.trackers.keys():
        del sides[tracker]
    # The windows just before give a new tracker its side.
    trackers, windows = history.tracked(history.watched(rule.trackers), frame.since - POOLED)
    most = history.sums(trackers, windows + 1 - frame.baseline, windows + 1, POSITIONS)[SCORED]
    enough = most >= rule.min_authors
    columns = _clear_spans(rule, history, trackers[enough], windows[enough])
    # Of a tracker's windows on one side, only the first and the last matter.
    windows, trackers, _, means, _ = columns
    runs = np.stack((trackers, means > 0, windows >= frame.since))
    matters = np.ones(len(windows), np.bool_)
    matters[1:-1] = (np.diff(runs[:, 1:]) | np.diff(runs[:, :-1])).any(axis=0)

    findings, known = [], {tracker for tracker, side in sides.items() if not side.rescaled}
    for window, tracker, first, value, people in zip(
        *(column[matters].tolist() for column in columns), strict=True
    ):
        if window >= frame.since and (last := sides.get(tracker)) and last.mean * value < 0:
            findings.append(Finding(window, tracker, first, value, last.mean, people))
        if window >= frame.since or tracker not in known:
            sides[tracker] = Side(value, first * frame.width, (window + 1) * frame.width)
    findings.sort()
    crossed = {(found.topic, found.window) for found in findings}
    return Verdict(findings, lambda tracker, window: (tracker, window) in crossed)


def _clear_spans(
    rule: TrackerCrossing, history: History, trackers: Ints, windows: Ints
) -> list[Array]:
    """The windows in which a tracker is clearly on a side, and for each the tracker, where the
    shortest evidence begins, its mean, and its people."""
    since, people = np.zeros((2, len(windows)), np.int64)
    means, rows, signs = np.zeros(len(windows)), np.arange(len(windows)), None
    for length in _lengths(history):
        until = windows[rows] + 1
        sums = history.sums(trackers[rows], until - length, until, POSITIONS)
        # Older posts may make up the numbers, but not outvote newer ones.
        signs = np.sign(sums[X]) if signs is None else signs
        agreed = np.sign(sums[X]) == signs[rows]
        clear = agreed & _clear(rule, sums)
        found = rows[clear]
        since[found], people[found] = until[clear] - length, sums[SCORED][clear]
        means[found] = sums[X][clear] / people[found] / UNIT
        rows = rows[agreed & ~clear]
    return [column[people > 0] for column in (windows, trackers, since, means, people)]


def rescaled(rule: TrackerCrossing, side: Side, cells: Ints) -> Side | None:
    """From the cells of its span on a new scale, if it is still clear."""
    sums = cells.sum(axis=0)
    mean = float(moments(sums)[0]) / UNIT
    return side._replace(mean=mean, rescaled=True) if _clear(rule, sums) else None


def _clear(rule: TrackerCrossing, sums: Ints) -> Bools:
    mean, variance = moments(sums)
    size = np.abs(mean) / np.sqrt(variance)
    clear: Bools = (sums[SCORED] >= rule.min_authors) & (size >= rule.size)
    clear &= size * np.sqrt(sums[SCORED]) >= rule.min_z
    return clear


def _spans(history: History, trackers: Ints, windows: Ints) -> tuple[Ints, Ints, Ints]:
    """Each entry several times, with where its evidence begins: ever earlier, up to a baseline."""
    lengths = _lengths(history)
    since = (windows[:, None] + 1 - lengths).ravel()
    return trackers.repeat(len(lengths)), windows.repeat(len(lengths)), since


def _lengths(history: History) -> Ints:
    return np.minimum([*range(1, POOLED + 1), history.frame.baseline], history.frame.baseline)
