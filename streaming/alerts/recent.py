"""The words of the last few windows, in memory only. Busy windows keep a sample."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...models.compiled.hashing import GOLDEN_RATIO
from ...schemas.arrays import Array, Indices, Ints, Keys, numbers
from ..posts import Scored
from .measures import EVERYTHING
from .rules import POOLED

BASELINE_WINDOWS = 6
KEPT_PER_WINDOW = 8000  # posts
MOST_WINDOWS = 64
LOOSE_POSTS = 50_000
LOOSE_BATCHES = 50


class Posts(NamedTuple):
    times: Ints
    serials: Ints
    topics: Indices
    authors: Keys
    positions: Array  # NaN for a politician's
    offsets: Ints
    stems: Array  # keys, or places in `vocabulary`
    vocabulary: Keys | None = None

    @classmethod
    def of(cls, batch: Scored) -> Self:
        names = "created_at", "serial", "topic", "author", "ideology"
        times, serials, topics, authors, x = (numbers(batch.posts[name]) for name in names)
        tokens, x = batch.tokens, np.where(batch.by_citizen, x, np.nan)
        return cls(times, serials, topics, authors, x, tokens.offsets, tokens.stems, tokens.keys)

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
        return *(column[rows] for column in self[:5]), lengths, keys


class _Part(NamedTuple):
    first: int  # window
    last: int
    posts: Posts


class RecentPosts:
    def __init__(self, width: int) -> None:
        self._width = width
        self._parts: list[_Part] = []
        self._loose_posts = self._loose_batches = 0

    def add(self, batches: Sequence[Posts]) -> None:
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
        topic: int = EVERYTHING,
        side: int = 0,
        middle: float = 0,
    ) -> Posts | None:
        """Posts of these windows and this topic, and with `side`, on that side of `middle`."""
        chosen = []
        for posts, rows in self._within(since, until):
            if topic != EVERYTHING:
                rows = rows[posts.topics[rows] == topic]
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
        times, serials, topics, authors, x, lengths, keys = map(np.concatenate, pieces)
        return Posts(times, serials, topics, authors, x, np.append(0, lengths.cumsum()), keys)

    def _overlapping(self, since: int, until: int) -> list[_Part]:
        return [part for part in self._parts if part.first < until and part.last >= since]

    def _within(self, since: int, until: int) -> list[tuple[Posts, Ints]]:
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
