"""Gives each post of a stream one topic, known or new."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys
from ...schemas.settings.topics import TopicSettings
from ..kernels import kernel
from ..text import Tokens
from .seeded import SeededTopics

UNASSIGNED = -1
BUCKETS = 1 << 14

Speller = Callable[[Keys], list[str | None]]


class Assignments(NamedTuple):
    topic: Indices  # `UNASSIGNED` for a post that is too short
    probability: Array  # float32


@dataclass(frozen=True)
class Topic:
    id: int
    label: str
    known: bool  # seeded, rather than discovered
    born_at: int | None  # microseconds since 1970; `None` for a known topic
    top_words: tuple[str, ...]
    merged_into: int | None = None
    retired: bool = False


class TopicTracker:
    """One pass of a Dirichlet-process mixture whose prior follows overall word frequency."""

    def __init__(self, seeded: SeededTopics | None, settings: TopicSettings | None = None) -> None:
        self._settings = settings or TopicSettings()
        self._labels = seeded.labels if seeded else ()
        self._names = seeded.names if seeded else np.zeros(0, np.uint64)
        known, room = len(self._labels), len(self._labels) + self._settings.max_topics
        self._state: dict[str, Array] = {
            "keys": np.zeros(BUCKETS, np.uint64),
            "counts": np.zeros((BUCKETS + 1, room + 1), np.float32),  # the last are totals
            "sizes": np.zeros(room, np.int64),
            "born_at": np.zeros(room, np.int64),
        }
        if seeded:
            rows, counts = seeded.keys % np.uint64(BUCKETS), self._state["counts"]
            order = np.argsort(seeded.counts.sum(axis=1))
            self._state["keys"][rows[order]] = seeded.keys[order]
            np.add.at(counts[:, :known], rows, seeded.counts)
            counts[:, -1] = counts.sum(axis=1)
            counts[-1] = counts.sum(axis=0)
            self._state["sizes"][:known] = seeded.sizes

    def assign(self, tokens: Tokens, created_at: Ints) -> Assignments:
        found = Assignments(np.empty(len(tokens), np.int32), np.empty(len(tokens), np.float32))
        keys = np.where(np.isin(tokens.keys, self._names), np.uint64(0), tokens.keys)
        state = self._state
        _assign(
            tokens.offsets,
            keys[tokens.stems],
            np.array(created_at, np.int64),
            self._settings.min_words,
            (state["keys"], state["counts"], state["sizes"], state["born_at"]),
            found,
        )
        return found

    def state(self) -> dict[str, Array]:
        return self._state

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, array in self._state.items():
            array[...] = state[name].reshape(array.shape)

    def describe(self, spell: Speller) -> list[Topic]:
        counts, topics = self._state["counts"], []
        for topic in np.flatnonzero(self._state["sizes"]).tolist():
            scores = counts[:-1, topic] ** 2 / (counts[:-1, -1] + 5)
            best = np.argsort(-scores)[:10]
            words = tuple(filter(None, spell(self._state["keys"][best[scores[best] > 0]])))
            known = topic < len(self._labels)
            label = self._labels[topic] if known else ", ".join(words[:3]) or f"Topic {topic}"
            born_at = None if known else int(self._state["born_at"][topic])
            topics.append(Topic(topic, label, known, born_at, words))
        return topics


@kernel
def _assign(
    offsets: Ints,
    keys: Keys,
    created_at: Ints,
    min_words: int,
    state: tuple[Array, Array, Array, Array],
    found: Assignments,
) -> None:
    stems, counts, sizes, born_at = state
    for post in range(len(offsets) - 1):
        words = keys[offsets[post] : offsets[post + 1]]
        words = words[words != 0]
        found.topic[post], found.probability[post] = UNASSIGNED, 0
        if len(words) < min_words:
            continue
        weights = sizes.astype(np.float64)
        empty = np.argmin(sizes)
        if sizes[empty] == 0:
            weights[empty] = 0.01 * sizes.sum() + 1
        for key in words[:40]:
            row = key % np.uint64(BUCKETS)
            share = (counts[row, -1] + 1) / (counts[-1, -1] + BUCKETS)
            for topic in range(len(sizes)):
                weights[topic] *= (counts[row, topic] / share + 3000) / (counts[-1, topic] + 3000)
        best = np.argmax(weights)
        found.topic[post], found.probability[post] = best, weights[best] / weights.sum()
        if sizes[best] == 0:
            born_at[best] = created_at[post]
        sizes[best] += 1
        for key in words:
            row = key % np.uint64(BUCKETS)
            if counts[row, -1] == 0:
                stems[row] = key
            for cell in ((np.int64(row), best), (np.int64(row), -1), (-1, best), (-1, -1)):
                counts[cell] += 1
