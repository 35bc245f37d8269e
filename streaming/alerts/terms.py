"""The words behind an alert: those that its posts use more than the baseline's did.

The words of the last few windows are in memory only, and busy windows keep a sample.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from ...models.compiled.hashing import GOLDEN_RATIO
from ...schemas.arrays import Array, Indices, Ints, Keys, numbers
from ..posts import Scored
from ..results.cells import EVERYTHING
from ..results.sql import Ask
from ..results.topics import Topics
from ..results.trends import deviance
from ..results.words import read_fillers
from .judge import Fired
from .rules import POOLED

TERMS, FEWEST_TERMS = 6, 2
CANDIDATES = 30  # some will be fillers
MIN_AUTHORS = 3  # a word that fewer people used might point to them
MIN_DEVIANCE = 10.8  # p < 0.001
SAMPLE = 300  # posts, of the alert and of its baseline
_LOW_BITS = 10  # room for the number of an author in a sample, and for which sample it is

BASELINE_WINDOWS = 6
KEPT_PER_WINDOW = 8000  # posts
MOST_WINDOWS = 64
LOOSE_POSTS = 50_000
LOOSE_BATCHES = 50


class WordedPosts(NamedTuple):
    times: Ints
    serials: Ints
    topics: Indices
    areas: Indices
    authors: Keys
    positions: Array  # their authors'; NaN for a copy, and where there is none
    offsets: Ints
    stems: Array  # keys, or places in `vocabulary`
    vocabulary: Keys | None = None

    @classmethod
    def of(cls, batch: Scored) -> Self:
        names = "created_at", "serial", "topic", "area", "author", "standing"
        *columns, x = (numbers(batch.posts[name]) for name in names)
        tokens, x = batch.tokens, np.where(numbers(batch.posts["copied"]), np.nan, x)
        return cls._make((*columns, x, tokens.offsets, tokens.stems, tokens.keys))

    def lots(self, rows: Ints) -> Keys:
        """A sample is the posts with the lowest lots, so batching does not change it."""
        return self.serials[rows].view(np.uint64) * GOLDEN_RATIO

    def columns(self, rows: Ints) -> tuple[Array, ...]:
        """Of these posts, with their lengths in place of offsets, and keys for their stems."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        places = (starts + lengths - lengths.cumsum()).repeat(lengths)
        stems = self.stems.take(places + np.arange(len(places)))
        keys = stems if self.vocabulary is None else self.vocabulary.take(stems)
        return *(column[rows] for column in self[:6]), lengths, keys


class _Part(NamedTuple):
    first: int  # window
    last: int
    posts: WordedPosts


class RecentPosts:
    def __init__(self, width: int) -> None:
        self._width = width
        self._parts: list[_Part] = []
        self._loose_posts = self._loose_batches = 0

    def add(self, batches: Sequence[WordedPosts]) -> None:
        for posts in batches:
            first, last = int(posts.times.min()), int(posts.times.max())
            self._parts.append(_Part(first // self._width, last // self._width, posts))
            self._loose_posts += len(posts.times)
            self._loose_batches += 1

    def tidy(self, since: int) -> None:
        """Now and then, let go of the batches and keep what windows from `since` on may need."""
        if self._loose_posts < LOOSE_POSTS and self._loose_batches < LOOSE_BATCHES:
            return
        oldest = since - BASELINE_WINDOWS - POOLED
        self._parts = [part for part in self._parts if part.last >= oldest]
        present = [np.zeros(0, np.int64)]
        for first, last, posts in self._parts:
            present.append(np.array([first]) if first == last else posts.times // self._width)
        windows = np.concatenate(present)
        kept = np.unique(windows[windows >= oldest])[:MOST_WINDOWS].tolist()
        self._parts = [self._compact(window) for window in kept]
        self._loose_posts = self._loose_batches = 0

    def sample(
        self,
        since: int,
        until: int,
        size: int,
        subject: int | Ints = EVERYTHING,
        side: int = 0,
        middle: float = 0,
    ) -> WordedPosts | None:
        """Posts of these windows and this topic, or among these serials; and with `side`, on that
        side of `middle`.
        """
        chosen = []
        for posts, rows in self._within(since, until):
            if not isinstance(subject, int):
                rows = rows[np.isin(posts.serials[rows], subject)]
            elif subject != EVERYTHING:
                rows = rows[(posts.topics[rows] == subject) | (posts.areas[rows] == subject)]
            if side:
                rows = rows[side * (posts.positions[rows] - middle) > 0]
            if len(rows):
                chosen.append((posts, rows))
        if sum(len(rows) for _, rows in chosen) > size:
            lots = [posts.lots(rows) for posts, rows in chosen]
            highest = np.partition(np.concatenate(lots), size - 1)[size - 1]
            chosen = [
                (p, rows[lot <= highest]) for (p, rows), lot in zip(chosen, lots, strict=True)
            ]
        if not chosen:
            return None
        pieces = zip(*(posts.columns(rows) for posts, rows in chosen), strict=True)
        *columns, lengths, keys = map(np.concatenate, pieces)
        return WordedPosts._make((*columns, np.append(0, lengths.cumsum()), keys, None))

    def _overlapping(self, since: int, until: int) -> list[_Part]:
        return [part for part in self._parts if part.first < until and part.last >= since]

    def _within(self, since: int, until: int) -> list[tuple[WordedPosts, Ints]]:
        start, end = since * self._width, until * self._width
        return [
            (posts, ((posts.times >= start) & (posts.times < end)).nonzero()[0])
            for *_, posts in self._overlapping(since, until)
        ]

    def _compact(self, window: int) -> _Part:
        part, *others = self._overlapping(window, window + 1)
        if not others and part.posts.vocabulary is None:
            return part
        return _Part(window, window, self.sample(window, window + 1, KEPT_PER_WINDOW) or part.posts)


def rising(now: Array, before: Array, exposure: float, alert: Fired, side: int) -> Ints:
    """The places of the counts whose share has risen most surely, best first.

    If people only say more of the same, those that have risen most in number take their place, and
    failing that the commonest.
    """
    growth = 1 if side else alert.finding.value / max(alert.finding.baseline, 1e-9)
    for expected in (exposure, exposure / growth):
        risen = np.flatnonzero((now >= MIN_AUTHORS) & (now > before * expected))
        evidence = deviance(now[risen], before[risen], expected)
        best = np.argsort(-evidence, kind="stable")[:CANDIDATES]
        if len(best := best[evidence[best] >= MIN_DEVIANCE]) >= FEWEST_TERMS:
            return risen[best]
    commonest = np.argsort(-now, kind="stable")[:CANDIDATES]
    return commonest[now[commonest] >= MIN_AUTHORS]


def telling(ask: Ask, terms: Mapping[Fired, list[str]], topics: Topics) -> dict[Fired, list[str]]:
    """Without fillers. Where too few are left, the topic's own top words follow."""
    fillers, chosen = read_fillers(ask) if terms else frozenset(), {}
    for alert, words in terms.items():
        words = [word for word in words if word.lower() not in fillers]
        if len(words) < FEWEST_TERMS and (topic := topics.all.get(alert.topic)):
            words += [word for word in topic.top_words.split(", ") if word.lower() not in fillers]
        chosen[alert] = [*dict.fromkeys(words)][:TERMS]
    return chosen


def terms_behind(alert: Fired, subject: int | Ints, side: int, recent: RecentPosts) -> Keys:
    """`side` keeps only the posts of people left (-1) or right (1) of the alert's baseline."""
    found = alert.finding
    now = recent.sample(found.since, found.window + 1, SAMPLE, subject, side, found.baseline)
    if now is None:
        return np.zeros(0, np.uint64)
    # A shift is told from the same subject's earlier words, and a rise from everything's.
    subject = subject if side else EVERYTHING
    before = recent.sample(found.since - BASELINE_WINDOWS, found.since, SAMPLE, subject)
    uses, people = _uses(now, 1)
    # Just after a restart there is no baseline, and the commonest words come first.
    usual_uses, usual_people = _uses(before, 0) if before else (uses[:0], people)
    uses = np.sort(np.concatenate((uses, usual_uses)))
    uses = uses[_changes(uses)]
    starts = np.flatnonzero(_changes(uses >> _LOW_BITS))
    authors = np.add.reduceat(uses & 1, starts).astype(np.int64)
    usual_authors = np.append(starts[1:], len(uses))[: len(starts)] - starts - authors
    risen = rising(authors, usual_authors, people / usual_people, alert, side)
    best = uses[starts[risen]] >> _LOW_BITS
    whole = now.stems >> _LOW_BITS
    return np.array([now.stems[(whole == word).argmax()] for word in best], np.uint64)


def _uses(posts: WordedPosts, sample: int) -> tuple[Keys, int]:
    """Each word's key, with its author and sample in the low bits; and the number of authors."""
    people = np.sort(posts.authors)
    marks = (people.searchsorted(posts.authors) << 1 | sample).view(np.uint64)
    uses: Array = posts.stems >> _LOW_BITS << _LOW_BITS | marks.repeat(np.diff(posts.offsets))
    return uses, int(np.count_nonzero(_changes(people)))


def _changes(ordered: Array) -> Array:
    changed = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=changed[1:])
    return changed
