"""The words behind an alert: those that its posts use more than the baseline's did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...models.hashing import KeyTable
from ...schemas.arrays import Array, Indices, Ints, Keys
from ..grouping import numbers
from ..posts import Scored
from .changes import deviance
from .episodes import Fired
from .measures import EVERYTHING
from .rules import POOLED

TERMS = 6
MIN_AUTHORS = 3  # a word that fewer people used might point to them
MIN_DEVIANCE = 6.6  # p < 0.01
SAMPLE = 400  # posts, of the alert and of its baseline
BASELINE_WINDOWS = 6
KEPT_PER_WINDOW = 8000
MOST_WINDOWS = 64
LOOSE_POSTS = 50_000


def rising(now: Array, before: Array, exposure: float) -> Ints:
    """The places of the counts that have risen most surely, best first."""
    risen = np.flatnonzero((now >= MIN_AUTHORS) & (now > before * exposure))
    evidence = deviance(now[risen], before[risen], exposure)
    best = np.argsort(-evidence, kind="stable")[:TERMS]
    return risen[best[evidence[best] >= MIN_DEVIANCE]]


class _Posts(NamedTuple):
    windows: Ints
    lots: Keys  # a sample is the posts with the lowest lots, so batching does not change it
    topics: Indices
    authors: Keys
    positions: Array
    offsets: Ints
    stems: Array  # keys, or places in `vocabulary`
    vocabulary: Keys | None = None

    @classmethod
    def of(cls, batch: Scored, width: int) -> Self:
        posts, tokens = batch.posts, batch.tokens
        lots = numbers(posts["serial"]).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        topics, authors, x = (numbers(posts[name]) for name in ("topic", "author", "ideology"))
        windows = numbers(posts["created_at"]) // width
        return cls(windows, lots, topics, authors, x, tokens.offsets, tokens.stems, tokens.keys)

    def words(self, rows: Ints) -> tuple[Ints, Keys]:
        """How many words each of these posts has, and all their keys."""
        lists = pa.LargeListArray.from_arrays(self.offsets, self.stems).take(rows)
        stems = lists.values.to_numpy()
        keys = stems if self.vocabulary is None else self.vocabulary.take(stems)
        return self.offsets[rows + 1] - self.offsets[rows], keys


class _Part(NamedTuple):
    first: int  # window
    last: int
    posts: _Posts


class RecentPosts:
    """The words of the last few windows, in memory only. Busy windows keep a sample."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._loose: list[Scored] = []
        self._loose_posts = 0
        self._parts: list[_Part] = []

    def add(self, batches: Sequence[Scored]) -> None:
        self._loose += batches
        self._loose_posts += sum(len(batch.posts) for batch in batches)

    @property
    def is_untidy(self) -> bool:
        return self._loose_posts > LOOSE_POSTS

    def tidy(self, since: int) -> None:
        """Let go of the batches, and keep what the windows from `since` on may need."""
        oldest = since - BASELINE_WINDOWS - POOLED
        self._unpack()
        self._parts = [part for part in self._parts if part.last >= oldest]
        present = [p.windows[p.windows >= oldest] for *_, p in self._parts]
        windows = np.unique(np.concatenate(present))[:MOST_WINDOWS].tolist() if present else []
        self._parts = [self._one_window(window) for window in windows]

    def terms(self, alert: Fired, side: int) -> Keys:
        """`side` keeps only the posts that lie left (-1) or right (1) of the alert's baseline."""
        self._unpack()
        since, until, finding = alert.finding.since, alert.finding.window + 1, alert.finding
        now = self._sample(since, until, SAMPLE, alert.topic, side, finding.baseline)
        # A shift is told from the same subject's earlier words, and a rise from everything's.
        subject = alert.topic if side else EVERYTHING
        before = self._sample(since - BASELINE_WINDOWS, since, SAMPLE, subject)
        if now is None:
            return np.zeros(0, np.uint64)
        samples = [now, before] if before else [now]
        keys = np.concatenate([sample.stems for sample in samples])
        words = KeyTable().add(keys)
        counts = [
            _authors_per_word(sample, part, int(words.max(initial=0)) + 1)
            for sample, part in zip(samples, np.split(words, [len(now.stems)]), strict=False)
        ]
        (uses, people), (usual, usual_people) = counts[0], counts[-1]
        if before is None:  # after a restart: the commonest words
            usual = np.zeros_like(uses)
        spelt = np.zeros(len(uses), np.uint64)
        spelt[words] = keys
        return spelt[rising(uses, usual, people / usual_people)]

    def _unpack(self) -> None:
        for batch in self._loose:
            posts = _Posts.of(batch, self._width)
            self._parts.append(_Part(int(posts.windows.min()), int(posts.windows.max()), posts))
        self._loose, self._loose_posts = [], 0

    def _overlapping(self, since: int, until: int) -> Iterator[_Part]:
        return (part for part in self._parts if part.first < until and part.last >= since)

    def _one_window(self, window: int) -> _Part:
        part, *others = self._overlapping(window, window + 1)
        if others or part.posts.vocabulary is not None:
            part = _Part(
                window, window, self._sample(window, window + 1, KEPT_PER_WINDOW) or part.posts
            )
        return part

    def _sample(
        self,
        since: int,
        until: int,
        size: int,
        topic: int = EVERYTHING,
        side: int = 0,
        middle: float = 0,
    ) -> _Posts | None:
        chosen = []
        for *_, posts in self._overlapping(since, until):
            rows = np.flatnonzero((posts.windows >= since) & (posts.windows < until))
            if topic != EVERYTHING:
                rows = rows[posts.topics[rows] == topic]
            if side:
                rows = rows[side * (posts.positions[rows] - middle) > 0]
            if len(rows):
                chosen.append((posts, rows))
        if not chosen:
            return None
        lots = np.concatenate([posts.lots[rows] for posts, rows in chosen])
        if len(lots) > size:
            highest = np.partition(lots, size - 1)[size - 1]
            chosen = [(posts, rows[posts.lots[rows] <= highest]) for posts, rows in chosen]
        pieces = [
            (*(column[rows] for column in posts[:5]), *posts.words(rows)) for posts, rows in chosen
        ]
        windows, lots, topics, authors, positions, lengths, keys = map(
            np.concatenate, zip(*pieces, strict=True)
        )
        return _Posts(
            windows, lots, topics, authors, positions, np.append(0, lengths.cumsum()), keys
        )


def _authors_per_word(posts: _Posts, words: Indices, vocabulary: int) -> tuple[Ints, int]:
    """And how many authors there are."""
    people, authors = np.unique(posts.authors, return_inverse=True)
    pairs = np.sort(words * np.int64(len(people)) + np.repeat(authors, np.diff(posts.offsets)))
    distinct = pairs[np.diff(pairs, prepend=-1) > 0]
    return np.bincount(distinct // len(people), minlength=vocabulary), len(people)
