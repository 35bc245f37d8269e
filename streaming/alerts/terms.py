"""The words behind an alert: those that its posts use more than the baseline's did."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ...models.compiled.kernels import bare
from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys, numbers
from ...schemas.settings.alerts import Copies
from ..results.cells import EVERYTHING
from ..results.gauge import are_stored, read_matches
from ..results.sql import Ask
from ..results.topics import Topics
from ..results.trends import deviance
from ..results.words import read_fillers, spelt
from .episodes import Fired
from .judge import Judge
from .recent import Pool, RecentPosts

TERMS, FEWEST_TERMS = 6, 2
CANDIDATES = 30  # some will be fillers
MIN_AUTHORS = 3  # a word that fewer people used might point to them
MIN_DEVIANCE, FALL_DEVIANCE = 10.8, 3.84  # p < 0.001, and p < 0.05
SAMPLE = 300  # posts, of the alert and of its baseline
BASELINE_WINDOWS = 6

# `voices` counts as `Spellings` does, so a word with three is spelt whenever the commit falls.
_WORD = np.dtype(
    [(name, np.int32) for name in ("now", "before", "last_user", "voices", "first", "second")]
)


def terms_behind(
    ask: Ask,
    ask_people: Ask,
    alerts: Sequence[Fired],
    judge: Judge,
    recent: RecentPosts,
    topics: Topics,
) -> dict[Fired, list[str]]:
    """For alerts that the judge has just raised."""
    if not alerts:
        return {}
    risen: dict[Fired, Keys] = dict.fromkeys(alerts, np.zeros(0, np.uint64))
    commonest: dict[Fired, Keys] = {}
    first = min(alert.finding.since for alert in alerts) - BASELINE_WINDOWS
    if pool := recent.pool(first, judge.since):
        samples = _Sampler(ask_people, alerts, judge, pool).samples()
        for alert, (keys, now, before, exposure) in _counts(pool, samples).items():
            risen[alert] = keys[rising(now, before, exposure)]
            commonest[alert] = keys[_commonest(now, before, exposure)]
    fillers, words = read_fillers(ask), spelt(ask, risen, "key")
    few = [a for a in commonest if len(_telling(words.get(a, ()), fillers)) < FEWEST_TERMS]
    spare = {alert: list[str]() for alert in few} | spelt(
        ask, {a: commonest[a] for a in few}, "key"
    )
    return chosen_terms({a: words.get(a, []) for a in alerts}, fillers, topics, spare)


def chosen_terms(
    words: Mapping[Fired, list[str]],
    fillers: frozenset[str],
    topics: Topics,
    spare: Mapping[Fired, list[str]] | None = None,
) -> dict[Fired, list[str]]:
    """Without fillers. Where too few are left, `spare` words follow, or else the topic's own."""
    chosen = {}
    for alert, given in words.items():
        if len(terms := _telling(given, fillers)) < FEWEST_TERMS:
            topic = topics.all.get(alert.topic)
            own = topic.top_words.split(", ") if topic else []
            terms += _telling((spare or {}).get(alert, own), fillers)
        chosen[alert] = [*dict.fromkeys(terms)][:TERMS]
    return chosen


def rising(now: Array, before: Array, exposure: float) -> Ints:
    """The places of the counts whose share has risen most surely, best first.

    If people only say more of the same, the commonest: what rose most in a sample is then chance.
    """
    risen = np.flatnonzero((now >= MIN_AUTHORS) & (now > before * exposure))
    evidence = deviance(now[risen], before[risen], exposure)
    best = np.argsort(-evidence, kind="stable")[:CANDIDATES]
    best = best[evidence[best] >= MIN_DEVIANCE]
    return risen[best] if len(best) >= FEWEST_TERMS else _commonest(now, before, exposure)


def _commonest(now: Array, before: Array, exposure: float) -> Ints:
    """But for those whose share has fallen: a fading story would seem to be the cause."""
    places = np.flatnonzero(now >= MIN_AUTHORS)
    now, before = now[places], before[places]
    fallen = (now < before * exposure) & (deviance(now, before, exposure) >= FALL_DEVIANCE)
    return places[~fallen][np.argsort(-now[~fallen], kind="stable")[:CANDIDATES]]


def _telling(words: Sequence[str], fillers: frozenset[str]) -> list[str]:
    return [word for word in words if word.lower() not in fillers]


class _Sampler:
    def __init__(self, ask: Ask, alerts: Sequence[Fired], judge: Judge, pool: Pool) -> None:
        self._ask, self._alerts, self._judge, self._pool = ask, alerts, judge, pool
        self._topics, self._areas = numbers(pool.posts["topic"]), numbers(pool.posts["area"])
        tracked = [alert for alert in alerts if alert.topic < EVERYTHING]
        since = (
            min((a.finding.since for a in tracked), default=0) - BASELINE_WINDOWS
        ) * judge.width
        until, trackers = max((a.at for a in tracked), default=0), {a.topic for a in tracked}
        self._matches = read_matches(ask, trackers, since, until).among(pool.serials)
        self._tracked: dict[int, Bools] = {}

    def samples(self) -> dict[Fired, tuple[Ints, Ints]]:
        """The rows of each alert's posts, if any are remembered, and those of its baseline."""
        pool, samples = self._pool, {}
        for alert in self._alerts:
            until, side = alert.finding.window + 1, self._judge.side(alert)
            since = max(alert.finding.since, pool.reach(until) + BASELINE_WINDOWS)
            now = self._about(alert, pool.between(since, until))
            before = pool.between(since - BASELINE_WINDOWS, since)
            # A shift is told from the same subject's earlier words, and a rise from everything's.
            if side:
                beyond = side * (self._positions[now] - alert.finding.baseline) > 0
                now, before = now[beyond & ~self._copied[now]], self._about(alert, before)
            samples[alert] = now[pool.lowest(now, SAMPLE)], before[pool.lowest(before, SAMPLE)]
        # Memory still holds the posts that have been deleted since.
        stored = np.zeros(len(pool.posts), np.bool_)
        for now, before in samples.values():
            stored[now] = stored[before] = True
        stored[stored] = are_stored(self._ask, pool.serials[stored])
        return {
            alert: (now[stored[now]], before[stored[before]])
            for alert, (now, before) in samples.items()
            if stored[now].any()
        }

    def _about(self, alert: Fired, rows: Ints) -> Ints:
        if alert.topic < EVERYTHING:
            return rows[self._matched(alert.topic)[rows]]
        if alert.topic > EVERYTHING:
            theirs: Bools = (self._topics[rows] == alert.topic) | (self._areas[rows] == alert.topic)
            return rows[theirs]
        if isinstance(self._judge.rules[alert.rule], Copies):
            return rows[self._copied[rows]]
        return rows

    def _matched(self, tracker: int) -> Bools:
        if tracker not in self._tracked:
            trackers, rows = self._matches
            first, last = trackers.searchsorted(np.array([tracker, tracker + 1], trackers.dtype))
            self._tracked[tracker] = np.zeros(len(self._topics), np.bool_)
            self._tracked[tracker][rows[first:last]] = True
        return self._tracked[tracker]

    @cached_property
    def _positions(self) -> Array:
        return numbers(self._pool.posts["standing"].fill_null(np.nan))

    @cached_property
    def _copied(self) -> Bools:
        return numbers(self._pool.posts["copied"])


def _counts(
    pool: Pool, samples: Mapping[Fired, tuple[Ints, Ints]]
) -> dict[Fired, tuple[Keys, Ints, Ints, float]]:
    """The words that enough people used, in order of key; how many did in each sample; and the
    first sample's people for each of the second's."""
    wanted = np.zeros(len(pool.posts), np.bool_)
    for now, before in samples.values():
        wanted[now] = wanted[before] = True
    tokens, sampled = pool.tokens(wanted), np.flatnonzero(wanted)
    place = np.zeros(len(wanted), np.int64)
    place[sampled] = np.arange(len(sampled))
    authors, voices = (numbers(pool.posts[name]).take(sampled) for name in ("author", "voice"))
    words, used = np.zeros(len(tokens.keys), _WORD), np.empty(len(tokens.keys), np.int32)
    counts = {}
    for alert, rows in samples.items():
        now, before = ((own := place[some])[authors[own].argsort()] for some in rows)
        fixed = tokens.offsets, tokens.stems, authors, voices, words, used
        distinct, people = _count(*fixed, now, True)
        # A restart may have left no baseline, and then the commonest words come first.
        usual_people = _count(*fixed, before, False)[1] or people
        common = used[:distinct][words["voices"][used[:distinct]] >= MIN_AUTHORS]
        common = common[tokens.keys[common].argsort()]
        users, usual_users = (words[name][common].astype(np.int64) for name in ("now", "before"))
        counts[alert] = tokens.keys[common], users, usual_users, people / usual_people
        words["now"][used[:distinct]] = 0
    return counts


@bare
def _count(
    offsets: Ints,
    stems: Indices,
    authors: Keys,
    voices: Bytes,
    words: Array,
    used: Indices,
    posts: Ints,
    now: bool,
) -> tuple[int, int]:
    """Count each word's people in these posts, which are in order of author: first `now`, which
    lists the words in `used`, then before. Returns how many words and people there are."""
    distinct = people = 0
    for at, post in enumerate(posts):
        people += at == 0 or authors[post] != authors[posts[at - 1]]
        user, voice = people if now else -people, voices[post]
        for token in range(offsets[post], offsets[post + 1]):
            stem = stems[np.uint64(token)]
            word = words[np.uint32(stem)]
            if not now:
                word.before += word.last_user != user
            elif not word.now:
                word.now, word.before, word.voices = 1, 0, 1
                word.first = word.second = voice
                used[distinct], distinct = stem, distinct + 1
            elif word.last_user != user:
                word.now += 1
                if voice != word.first and voice != word.second:
                    word.second, word.voices = voice, word.voices + 1
            word.last_user = user
    return distinct, people
