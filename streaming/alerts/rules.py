"""Where each rule's condition is met."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bools, Floats, Ints
from ...schemas.settings.alerts import IdeologyShift, NewTopic, Silence, TopicSurge, VolumeSpike
from ..clock import MINUTE
from . import changes
from .changes import Spans
from .history import WINDOWS, History
from .measures import EVERYTHING, POSTS

POOLED = 3  # windows, at most, that a thin stream may put together for evidence
HOLDING = 0.5  # of a rule's threshold: a change that has met it goes on until it falls below this

Compared = VolumeSpike | TopicSurge | NewTopic | IdeologyShift


class Finding(NamedTuple):
    """The condition is met in `window`, on evidence that begins with the window `since`."""

    window: int
    topic: int
    since: int
    value: float
    baseline: float
    authors: int = 0


class Verdict(NamedTuple):
    findings: list[Finding]  # in order of window
    holds: Callable[[int, int], bool]  # given a topic and a window


def compare(rule: Compared, history: History) -> Verdict:
    """Each window alone, and where that shows a change but no proof, with those before it."""
    topics, windows = _candidates(rule, history)
    findings, strength, met = _test(rule, history, topics, windows, windows)
    held = strength >= HOLDING
    holding = {*zip(topics[held].tolist(), windows[held].tolist(), strict=True)}
    topics, windows = (column[held & ~met].repeat(POOLED - 1) for column in (topics, windows))
    since = windows - 1 - np.arange(len(windows)) % (POOLED - 1)
    findings += _test(rule, history, topics, windows, since)[0]
    findings.sort(key=lambda found: (found.window, found.topic, -found.since))
    return Verdict(findings, lambda topic, window: (topic, window) in holding)


def silence(rule: Silence, history: History) -> Verdict:
    frame, heard = history.frame, history.windows
    ends = np.append(heard[1:], frame.until)[: len(heard)]
    holes = (ends > heard + 1) & (ends > frame.since)
    starts, ends = heard[holes] + 1, ends[holes]
    before = history.sums(EVERYTHING, starts - frame.baseline, starts)
    paces = before[POSTS] / np.minimum(starts - frame.origin, frame.baseline)
    minutes = frame.width / MINUTE
    lull = np.where(paces < minutes, rule.thin_minutes / minutes, 0)  # in windows
    firsts = starts + np.ceil(np.maximum(rule.min_posts / paces, lull)).astype(np.int64) - 1
    met = (before[WINDOWS] >= frame.warm_up) & (firsts < ends)
    # By then the rule has fired, however long it had to wait.
    patience = math.ceil((rule.pending_minutes + rule.cooldown_minutes) / minutes) + 1
    findings = [
        Finding(window, EVERYTHING, start, 0, pace / minutes)
        for start, first, end, pace in zip(
            *(column[met].tolist() for column in (starts, firsts, ends, paces)), strict=True
        )
        for window in range(max(first, frame.since), min(end, first + patience))
    ]
    with_posts = set(heard.tolist())
    return Verdict(findings, lambda _, window: window not in with_posts)


def _candidates(rule: Compared, history: History) -> tuple[Ints, Ints]:
    fewest = rule.min_authors / POOLED
    if isinstance(rule, VolumeSpike) or (
        isinstance(rule, IdeologyShift) and not rule.by_topic and not rule.topics
    ):
        return history.busy(fewest, by_topic=False)
    topics, windows = history.busy(fewest, by_topic=True)
    if isinstance(rule, NewTopic):
        wanted = history.young(topics, windows)
    else:
        wanted = history.topics.watched(topics, rule.topics)
    if isinstance(rule, TopicSurge):  # a topic's first rise is the business of `NewTopic`
        wanted &= ~history.young(topics, windows)
    return topics[wanted], windows[wanted]


def _test(
    rule: Compared, history: History, topics: Ints, windows: Ints, since: Ints
) -> tuple[list[Finding], Floats, Bools]:
    """The findings, and for each entry the change's strength and whether it is one."""
    if not len(windows):
        return [], np.zeros(0), np.zeros(0, np.bool_)
    spans = Spans(since - history.frame.baseline, since, windows + 1)
    if isinstance(rule, VolumeSpike):
        change = changes.volume(rule, history, spans)
    elif isinstance(rule, IdeologyShift):
        change = changes.shift(rule, history, topics, spans)
    else:
        change = changes.salience(rule, history, topics, spans)
    met = (change.strength >= 1) & (change.z >= rule.min_z) & (change.authors >= rule.min_authors)
    columns = windows, topics, since, change.value, change.baseline, change.authors
    return [*map(Finding, *(column[met].tolist() for column in columns))], change.strength, met
