"""Where each rule's condition is met: how far the latest windows lie from their baseline."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bools, Floats, Ints
from ...schemas.settings.alerts import (
    Copies,
    IdeologyShift,
    Lag,
    NewTopic,
    Silence,
    TopicSurge,
    TrackerSurge,
    VolumeSpike,
)
from ..clock import MINUTE, SECOND
from ..results.cells import (
    AUTHORS,
    CITIZENS,
    COLUMNS,
    COPIERS,
    EVERYTHING,
    POSITIONS,
    POSTS,
    POSTS_SQUARED,
    SCORED,
    UNIT,
    VOLUME,
    X_SQUARED,
    X,
)
from ..results.timeline import silence_after
from ..results.trends import growth
from .history import TOPICAL, UNBROKEN, WINDOWS, History

POOLED = 3  # windows, at most, that a thin stream may put together for evidence
HOLDING = 0.5  # of a rule's threshold: a change that has met it goes on until it falls below this
NEW_TOPIC_RATIO = 2.0  # it may have absorbed an older topic, and must then outgrow that
TICK = 5 * SECOND  # the lag rule's window, on the wall clock

Compared = VolumeSpike | TopicSurge | NewTopic | IdeologyShift | Copies | TrackerSurge


class Finding(NamedTuple):
    """The condition is met in `window`, on evidence that begins with the window `since`."""

    window: int
    topic: int
    since: int
    value: float
    baseline: float
    authors: int = 0
    z: float = 0  # how strong the evidence is


class Verdict(NamedTuple):
    findings: list[Finding]  # in order of window
    holds: Callable[[int, int], bool]  # given a topic and a window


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

    def sums(self, history: History, topics: Ints | int, columns: slice) -> tuple[Ints, Ints]:
        """Those of the evidence, and those of the baseline."""
        spans = (self.since, self.until), (self.first, self.since)
        if isinstance(topics, int):
            now, before = (history.sums(topics, *span, columns) for span in spans)
        else:
            now, before = (
                history.lineage(topics, *span, self.until - 1, columns) for span in spans
            )
        return now, before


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
    firsts = starts + np.ceil(silence_after(paces, rule, minutes)).astype(np.int64) - 1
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


def lag(rule: Lag, tick: int, seconds: float, baseline: float) -> Verdict:
    strength = (seconds - baseline) / rule.seconds
    findings = [Finding(tick, EVERYTHING, tick, seconds, baseline)] if strength >= 1 else []
    return Verdict(findings, lambda _, window: window < tick or strength >= HOLDING)


def _candidates(rule: Compared, history: History) -> tuple[Ints, Ints]:
    fewest = rule.min_authors / POOLED
    if isinstance(rule, TrackerSurge):
        return history.tracked(history.watched(rule.trackers), history.frame.since, fewest)
    if isinstance(rule, VolumeSpike | Copies) or (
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
    first = since - history.frame.baseline
    if isinstance(rule, TrackerSurge):
        first = np.clip(history.covered(topics), first, since)
    elif not isinstance(rule, VolumeSpike):
        first = np.clip(history.frame.afresh, first, since)
    spans = Spans(first, since, windows + 1)
    if isinstance(rule, VolumeSpike):
        change = _volume(rule, history, spans)
    elif isinstance(rule, Copies):
        change = _copies(rule, history, spans)
    elif isinstance(rule, IdeologyShift):
        change = _shift(rule, history, topics, spans)
    else:
        change = _salience(rule, history, topics, spans)
    met = (change.strength >= 1) & (change.z >= rule.min_z) & (change.authors >= rule.min_authors)
    columns = windows, topics, since, change.value, change.baseline, change.authors, change.z
    return [*map(Finding, *(column[met].tolist() for column in columns))], change.strength, met


def _volume(rule: VolumeSpike, history: History, spans: Spans) -> Change:
    now = history.sums(EVERYTHING, spans.since, spans.until)
    before = history.sums(UNBROKEN, spans.first, spans.since)
    exposure = (spans.until - spans.since) / np.maximum(before[WINDOWS], 1)
    ready = before[WINDOWS] >= history.frame.warm_up
    return _growth(now, before, exposure, rule.ratio, ready, history, spans)


def _salience(
    rule: TopicSurge | NewTopic | TrackerSurge, history: History, topics: Ints, spans: Spans
) -> Change:
    """A topic is expected to keep its pace, and to speed up if the rest of the stream does."""
    now, before = spans.sums(history, topics, VOLUME)
    all_now, all_before = spans.sums(history, EVERYTHING, VOLUME)
    rest = (all_now[POSTS] - now[POSTS]) / np.maximum(all_before[POSTS] - before[POSTS], 1)
    exposure = np.maximum((spans.until - spans.since) / np.maximum(all_before[WINDOWS], 1), rest)
    ready = all_before[WINDOWS] >= history.frame.warm_up
    ready &= now[POSTS] >= rule.min_share * all_now[POSTS]
    ratio = NEW_TOPIC_RATIO if isinstance(rule, NewTopic) else rule.ratio
    return _growth(now, before, exposure, ratio, ready, history, spans)


def _copies(rule: Copies, history: History, spans: Spans) -> Change:
    """People who paste are expected to keep their number in step with those who do not."""
    now, before = spans.sums(history, EVERYTHING, slice(WINDOWS, COLUMNS))
    others, usual_others = (np.maximum(sums[CITIZENS] - sums[COPIERS], 1) for sums in (now, before))
    times, z = growth(now[COPIERS], before[COPIERS], others / usual_others)
    share, usual = (sums[COPIERS] / np.maximum(sums[CITIZENS], 1) for sums in (now, before))
    ready = (before[WINDOWS] >= history.frame.warm_up) & (before[CITIZENS] >= rule.min_authors)
    ready &= share >= rule.min_share
    strength = np.where(ready, np.log(np.maximum(times, 1)) / np.log(rule.ratio), 0)
    return Change(strength, z, now[COPIERS], share, usual)


def _shift(rule: IdeologyShift, history: History, topics: Ints, spans: Spans) -> Change:
    """Welch's test between the people of the evidence and those of the baseline."""
    now, before = spans.sums(history, topics, POSITIONS)
    (mean, variance), (usual, usual_variance) = moments(now), moments(before)
    people, usual_people = np.maximum(now[SCORED], 1), np.maximum(before[SCORED], 1)
    spread = (people * variance + usual_people * usual_variance) / (people + usual_people)
    # A crowd that happens to be of one mind is no reason to be sure.
    error = np.maximum(variance, spread) / people + usual_variance / usual_people
    move = np.abs(mean - usual)
    if rule.by_topic and not rule.topics:  # or a shift of everything would fire for every topic
        all_now, all_before = spans.sums(history, TOPICAL, POSITIONS)
        rest, usual_rest = all_now - now, all_before - before
        along = np.sign(mean - usual) * (moments(rest)[0] - moments(usual_rest)[0])
        move -= np.clip(along, 0, move) * (np.minimum(rest, usual_rest)[SCORED] >= rule.min_authors)
    ready = history.sums(EVERYTHING, spans.first, spans.since)[WINDOWS] >= history.frame.warm_up
    ready &= (before[SCORED] >= rule.min_authors) & (now[SCORED] > 0)
    strength = np.where(ready, move / np.sqrt(spread) / rule.size, 0)
    return Change(strength, move / np.sqrt(error), now[SCORED], mean / UNIT, usual / UNIT)


def _growth(
    now: Ints,
    before: Ints,
    exposure: Floats,
    ratio: float,
    ready: Bools,
    history: History,
    spans: Spans,
) -> Change:
    # People post in bursts, so counts vary by more than Poisson's law says.
    dispersion = (now[POSTS_SQUARED] + before[POSTS_SQUARED]) / (now[POSTS] + before[POSTS])
    times, z = growth(now[POSTS], before[POSTS], exposure, dispersion)
    minutes = (spans.until - spans.since) * (history.frame.width / MINUTE)
    strength = np.where(ready, np.log(times) / np.log(ratio), 0)
    return Change(
        strength, z, now[AUTHORS], now[POSTS] / minutes, before[POSTS] * exposure / minutes
    )


def moments(sums: Ints) -> tuple[Floats, Floats]:
    """The mean of the people's positions and their variance, in `UNIT`s."""
    people = np.maximum(sums[SCORED], 1)
    mean = sums[X] / people
    return mean, np.maximum((sums[X_SQUARED] - sums[X] * mean) / np.maximum(people - 1, 1), 1)
