"""How far the latest windows lie from their baseline: the statistics behind the rules."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Bools, Floats, Ints
from ...schemas.settings.alerts import IdeologyShift, NewTopic, TopicSurge, VolumeSpike
from ..clock import MINUTE
from .history import TOPICAL, UNBROKEN, WINDOWS, History
from .measures import AUTHORS, EVERYTHING, POSTS, POSTS_SQUARED, SCORED, UNIT, X_SQUARED, X

NEW_TOPIC_RATIO = 2.0  # it may have absorbed an older topic, and must then outgrow that


class Change(NamedTuple):
    """An entry for each topic and window that was asked about."""

    strength: Floats  # 1 at the rule's threshold, and 0 for no change or no baseline
    z: Floats
    authors: Ints
    value: Floats
    baseline: Floats


class Spans(NamedTuple):
    """The baseline runs from `first` to `since`, and the evidence from there to `until`."""

    first: Ints
    since: Ints
    until: Ints

    def sums(self, history: History, topics: Ints | int) -> tuple[Ints, Ints]:
        """Those of the evidence, and those of the baseline."""
        spans = (self.since, self.until), (self.first, self.since)
        if isinstance(topics, int):
            now, before = (history.sums(topics, *span) for span in spans)
        else:
            now, before = (history.lineage(topics, *span, self.until - 1) for span in spans)
        return now, before


def volume(rule: VolumeSpike, history: History, spans: Spans) -> Change:
    now = history.sums(EVERYTHING, spans.since, spans.until)
    before = history.sums(UNBROKEN, spans.first, spans.since)
    exposure = (spans.until - spans.since) / np.maximum(before[WINDOWS], 1)
    ready = before[WINDOWS] >= history.frame.warm_up
    return _growth(now, before, exposure, rule.ratio, ready, history, spans)


def salience(rule: TopicSurge | NewTopic, history: History, topics: Ints, spans: Spans) -> Change:
    """A topic is expected to keep its pace, and to speed up if the rest of the stream does."""
    now, before = spans.sums(history, topics)
    all_now, all_before = spans.sums(history, EVERYTHING)
    rest = (all_now[POSTS] - now[POSTS]) / np.maximum(all_before[POSTS] - before[POSTS], 1)
    exposure = np.maximum((spans.until - spans.since) / np.maximum(all_before[WINDOWS], 1), rest)
    ready = all_before[WINDOWS] >= history.frame.warm_up
    ready &= now[POSTS] >= rule.min_share * all_now[POSTS]
    ratio = rule.ratio if isinstance(rule, TopicSurge) else NEW_TOPIC_RATIO
    return _growth(now, before, exposure, ratio, ready, history, spans)


def shift(rule: IdeologyShift, history: History, topics: Ints, spans: Spans) -> Change:
    """Welch's test between the people of the evidence and those of the baseline."""
    now, before = spans.sums(history, topics)
    (mean, variance), (usual, usual_variance) = _moments(now), _moments(before)
    people, usual_people = np.maximum(now[SCORED], 1), np.maximum(before[SCORED], 1)
    spread = (people * variance + usual_people * usual_variance) / (people + usual_people)
    # Copies of one text have no spread of their own, which is no reason to be sure.
    error = np.maximum(variance, spread) / people + usual_variance / usual_people
    move = np.abs(mean - usual)
    if rule.by_topic and not rule.topics:  # or a shift of everything would fire for every topic
        all_now, all_before = spans.sums(history, TOPICAL)
        rest, usual_rest = all_now - now, all_before - before
        along = np.sign(mean - usual) * (_moments(rest)[0] - _moments(usual_rest)[0])
        move -= np.clip(along, 0, move) * (np.minimum(rest, usual_rest)[SCORED] >= rule.min_authors)
    ready = history.sums(EVERYTHING, spans.first, spans.since)[WINDOWS] >= history.frame.warm_up
    ready &= (before[SCORED] >= rule.min_authors) & (now[SCORED] > 0)
    strength = np.where(ready, move / np.sqrt(spread) / rule.size, 0)
    return Change(strength, move / np.sqrt(error), now[SCORED], mean / UNIT, usual / UNIT)


def deviance(now: Array, before: Array, exposure: Floats | float) -> Floats:
    """The G statistic of two Poisson counts, if `now` should be `exposure` times `before`.

    >>> deviance(np.array([10, 30]), np.array([100, 100]), 0.1).round(1).tolist()
    [0.0, 22.5]
    """
    pooled = np.maximum(now + before, 1) / (1 + exposure)
    halves = now * np.log(np.maximum(now, 1) / (pooled * exposure))
    halves += before * np.log(np.maximum(before, 1) / pooled)
    result: Floats = np.maximum(2 * halves, 0)
    return result


def _growth(
    now: Ints,
    before: Ints,
    exposure: Floats,
    ratio: float,
    ready: Bools,
    history: History,
    spans: Spans,
) -> Change:
    growth = now[POSTS] / (np.maximum(before[POSTS], 1) * exposure)
    # People post in bursts, so counts vary by more than Poisson's law says.
    dispersion = (now + before)[POSTS_SQUARED] / (now + before)[POSTS]
    z = np.sqrt(deviance(now[POSTS], before[POSTS], exposure) / dispersion)
    minutes = (spans.until - spans.since) * (history.frame.width / MINUTE)
    strength = np.where(ready, np.log(growth) / np.log(ratio), 0)
    return Change(
        strength, z, now[AUTHORS], now[POSTS] / minutes, before[POSTS] * exposure / minutes
    )


def _moments(sums: Ints) -> tuple[Floats, Floats]:
    people = np.maximum(sums[SCORED], 1)
    mean = sums[X] / people
    return mean, np.maximum((sums[X_SQUARED] - sums[X] * mean) / np.maximum(people - 1, 1), 1)
