"""Where each rule's condition is met."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Ints
from ...schemas.settings.alerts import IdeologyShift, NewTopic, Silence, TopicSurge, VolumeSpike
from ..clock import MINUTE
from . import changes
from .changes import Change, Spans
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
    topics, windows = _candidates(rule, history)
    holding: set[tuple[int, int]] = set()
    findings: list[Finding] = []
    for pooled in range(1, POOLED + 1):
        if not len(windows):
            break
        since = windows + 1 - pooled
        spans = Spans(since - history.frame.baseline, since, windows + 1)
        change = _change(rule, history, topics, spans)
        met = (change.strength >= 1) & (change.z >= rule.min_z)
        met &= change.authors >= rule.min_authors
        columns = windows, topics, since, change.value, change.baseline, change.authors
        findings += map(Finding, *(column[met].tolist() for column in columns))
        undecided = ~met
        if pooled == 1:
            held = change.strength >= HOLDING
            holding = {*zip(topics[held].tolist(), windows[held].tolist(), strict=True)}
            undecided &= held
        topics, windows = topics[undecided], windows[undecided]
    return Verdict(sorted(findings), lambda topic, window: (topic, window) in holding)


def silence(rule: Silence, history: History) -> Verdict:
    frame, heard = history.frame, history.windows
    ends = np.append(heard[1:], frame.until)[: len(heard)]
    holes = (ends > heard + 1) & (ends > frame.since)
    starts, ends = heard[holes] + 1, ends[holes]
    before = history.sums(EVERYTHING, starts - frame.baseline, starts)
    paces = before[POSTS] / np.minimum(starts - frame.origin, frame.baseline)
    firsts = starts + np.ceil(rule.min_posts / paces).astype(np.int64) - 1
    met = (before[WINDOWS] >= frame.warm_up) & (firsts < ends)
    minutes = frame.width / MINUTE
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


def _change(rule: Compared, history: History, topics: Ints, spans: Spans) -> Change:
    if isinstance(rule, VolumeSpike):
        return changes.volume(rule, history, spans)
    if isinstance(rule, IdeologyShift):
        return changes.shift(rule, history, topics, spans)
    return changes.salience(rule, history, topics, spans)
