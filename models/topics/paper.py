"""The published sampler, exactly: collapsed Gibbs sampling of a seeded Dirichlet process.

Stier, Bleier, Lietz and Strohmaier (2018), "Election campaigning on social media", Political
Communication, appendix B. A post's weight is `n_k Π (n_kw + β) / (n_k· + Vβ)` under topic `k`,
and `α V^(-length)` under a new one. Seeds count in `n`, and never move.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints
from ...schemas.errors import SettingsError
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import scramble
from ..compiled.kernels import kernel
from ..text.tokens import Bags
from .seeded import SeededTopics
from .topic import TOP_WORDS, UNASSIGNED, Assignments, Posts, Speller, Topic, listed
from .words import TopicWords, bags_of_words

PAPER_TOPICS = 100  # unless `max_topics` is set
NOT_IN_STREAM = np.iinfo(np.int64).min  # the birth time of a topic that the fit made


class Counts(NamedTuple):
    """A topic is a column, and a column with no texts is free."""

    words: Indices  # per stem and topic
    totals: Ints  # per topic: its words
    sizes: Ints  # per topic: its seeds and posts
    born_at: Ints
    draws: Ints  # one number: how many random numbers have been used

    def widened(self, columns: int) -> "Counts":
        """A copy with that many more free columns."""
        totals, sizes = np.pad(self.totals, (0, columns)), np.pad(self.sizes, (0, columns))
        born_at = np.pad(self.born_at, (0, columns))
        words = np.ascontiguousarray(np.pad(self.words, ((0, 0), (0, columns))))
        return Counts(words, totals, sizes, born_at, self.draws.copy())


class PaperSampler:
    """One draw for each post of the stream. It finds the known topics too, so needs no `areas`."""

    def __init__(
        self, seeded: SeededTopics, settings: TopicSettings, text: TextSettings | None
    ) -> None:
        self._seeded, self._settings = seeded, settings
        self._words = TopicWords(seeded, settings, text)
        self._counts = Counts(**seeded.learned).widened(settings.max_topics or PAPER_TOPICS)

    def assign(self, posts: Posts) -> Assignments:
        tokens, created_at, rows = (
            posts.tokens,
            np.array(posts.created_at),
            self._words.rows(posts.tokens),
        )
        usable = self._words.usable(tokens) & (rows >= 0)
        bags = bags_of_words(tokens, usable, self._settings.min_words, repeats=True)
        topics = np.full(len(tokens), UNASSIGNED, np.int32)
        return sweep(self._counts, bags.through(rows), topics, created_at, self._settings)

    def reserve_id(self) -> int:
        raise SettingsError("The paper's topics take no new seeds. Start a new database.")

    def state(self) -> dict[str, Array]:
        return self._counts._asdict()

    def restore(self, state: Mapping[str, Array]) -> None:
        if state["sizes"].size != self._counts.sizes.size:
            raise SettingsError(
                "These topics were begun with another topics.max_topics. Set it back, or "
                "start a new database."
            )
        for name, array in self.state().items():
            array[...] = state[name].reshape(array.shape)

    def describe(self, spell: Speller) -> list[Topic]:
        counts, labels, words = self._counts, self._seeded.labels, self._seeded.words
        topics, uses = [], counts.words.sum(axis=1) + 5
        for topic in np.flatnonzero(counts.sizes).tolist():
            held = np.flatnonzero(counts.words[:, topic])
            telling = counts.words[held, topic].astype(float) ** 2 / uses[held]
            top = tuple(words[row] for row in held[np.argsort(-telling, kind="stable")[:TOP_WORDS]])
            known, born_at = topic < len(labels), int(counts.born_at[topic])
            label = labels[topic] if known else listed(top, topic)
            topics.append(
                Topic(topic, label, known, None if born_at == NOT_IN_STREAM else born_at, top)
            )
        return topics


def seeded_counts(counts: Indices, sizes: Ints, room: int) -> Counts:
    """The counts of the seeds alone, with room for that many new topics."""
    totals, zeros = counts.sum(axis=0, dtype=np.int64), np.zeros(len(sizes), np.int64)
    return Counts(counts, totals, sizes, zeros, np.zeros(1, np.int64)).widened(room)


def fit(seed_counts: Indices, sizes: Ints, posts: Bags, settings: TopicSettings) -> Counts:
    """The counts after `settings.sweeps` sweeps over the posts, without the free columns."""
    counts = seeded_counts(seed_counts, sizes, settings.max_topics or PAPER_TOPICS)
    topics = np.full(len(posts.offsets) - 1, UNASSIGNED, np.int32)
    for _ in range(settings.sweeps):
        sweep(counts, posts, topics, np.zeros(len(topics), np.int64), settings)
    used = counts.sizes > 0
    born_at = np.full(used.sum(), NOT_IN_STREAM)
    words = np.ascontiguousarray(counts.words[:, used])
    return Counts(words, counts.totals[used], counts.sizes[used], born_at, counts.draws)


def sweep(
    counts: Counts, posts: Bags, topics: Indices, created_at: Ints, settings: TopicSettings
) -> Assignments:
    """Draw each post's topic in turn, given all the others. Changes `counts` and `topics`."""
    found = Assignments(topics, np.zeros(len(topics), np.float32))
    _sweep(counts, posts, created_at, settings.alpha, settings.beta, settings.seed, found)
    return found


@kernel
def _sweep(
    counts: Counts,
    posts: Bags,
    created_at: Ints,
    alpha: float,
    beta: float,
    seed: int,
    found: Assignments,
) -> None:
    sizes = counts.sizes
    weights, scales = np.empty(len(sizes)), np.empty(len(sizes))
    vocabulary, width = len(counts.words), len(sizes)
    for post in range(len(found.topic)):
        words = posts.words[posts.offsets[post] : posts.offsets[post + 1]]
        if len(words) == 0:
            continue
        if found.topic[post] != UNASSIGNED:
            _count(counts, words, found.topic[post], -1)
        # Only the columns in use and one free column are scored. Its likelihood is V^(-length).
        while width > 1 and sizes[width - 1] == 0 and sizes[width - 2] == 0:
            width -= 1
        if width < len(sizes) and sizes[width - 1] > 0:
            width += 1
        new = alpha
        for topic in range(width):
            scales[topic] = vocabulary / (counts.totals[topic] + vocabulary * beta)
            weights[topic] = sizes[topic]
            if sizes[topic] == 0:
                weights[topic], new = new, 0.0
        for at, word in enumerate(words):
            for topic in range(width):
                weights[topic] *= (counts.words[word, topic] + beta) * scales[topic]
            if at % 16 == 15:  # a long post would overflow
                _normalise(weights, width)
        _normalise(weights, width)

        counts.draws[0] += 1
        left = scramble(scramble(np.uint64(seed)) + np.uint64(counts.draws[0])) / 2.0**64
        for topic in range(width):
            if weights[topic] > 0 and left >= 0:
                found.topic[post], found.probability[post] = topic, weights[topic]
                left -= weights[topic]
        if sizes[found.topic[post]] == 0:
            counts.born_at[found.topic[post]] = created_at[post]
        _count(counts, words, found.topic[post], 1)


@kernel
def _count(counts: Counts, words: Array, topic: int, change: int) -> None:
    counts.sizes[topic] += change
    counts.totals[topic] += change * len(words)
    for word in words:
        counts.words[word, topic] += change


@kernel
def _normalise(weights: Floats, width: int) -> None:
    total = 0.0
    for topic in range(width):
        total += weights[topic]
    for topic in range(width):
        weights[topic] /= total
