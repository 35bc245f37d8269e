"""The topics that there have been, and which of them absorbed which."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.kernels import bare
from ...models.topics import UNASSIGNED
from ...schemas import api
from ...schemas.arrays import Array, Bools, Floats, Indices, Ints, numbers
from ...schemas.times import from_microseconds
from ..store.areas import NO_AREA
from .sql import Ask

_TOPICS = """
    SELECT
        topic, current, topic_label, known, top_words, epoch_us(born_at), merged_into,
        epoch_us(merged_at), hidden
    FROM internal.named_topics {where} ORDER BY topic
"""
_LABELS = """
    SELECT assigned, successors.topic, topic_label, hidden
    FROM internal.successors JOIN internal.topics ON topics.topic = assigned
"""
_RELATED = """
    WHERE current IN (
        SELECT current FROM internal.topics
        WHERE (topic = current AND NOT retired) OR topic IN (SELECT unnest('{recent}'::INTEGER[]))
    )
"""


class StoredTopic(NamedTuple):
    topic: int
    current: int  # itself, or the topic at the end of its merges
    label: str
    known: bool
    top_words: str
    born_at: int | None  # microseconds, as is `merged_at`
    merged_into: int | None  # the next topic on the way to `current`
    merged_at: int | None
    hidden: bool

    @property
    def residual(self) -> bool:
        """It holds the posts that fit no topic, and so is neither known nor discovered."""
        return not self.known and self.born_at is None

    def described(self) -> dict[str, int | str | list[str] | datetime | None]:
        """The fields of `api.Topic`, but for its size."""
        return {
            "topic": self.topic,
            "label": self.label,
            "known": self.known,
            "words": self.top_words.split(", ") if self.top_words else [],
            "born_at": None if self.born_at is None else from_microseconds(self.born_at),
        }


class Topics:
    """All that there have been, or only the live and the `recent` with those that they merged."""

    def __init__(self, ask: Ask, recent: Sequence[int] | None = None) -> None:
        where = "" if recent is None else _RELATED.format(recent=[*recent])
        self._rows = ask(_TOPICS.format(where=where)).rename_columns(StoredTopic._fields)

    @cached_property
    def all(self) -> dict[int, StoredTopic]:
        return _stored(self._rows)

    @cached_property
    def labels(self) -> dict[int, str]:
        return {id: topic.label for id, topic in self.all.items()}

    def among(self, topics: Sequence[int]) -> list[StoredTopic]:
        """Quicker than `all`, since a long run has had tens of thousands."""
        return [*_stored(self._rows.filter(np.isin(self._column("topic"), topics))).values()]

    def births(self, topics: Ints) -> Ints:
        """In microseconds, or 0 for those that were not discovered."""
        places = pc.index_in(pa.array(topics), self._rows["topic"])
        return numbers(self._rows["born_at"].take(places).fill_null(0))

    def discovered(self, topics: Ints) -> Bools:
        return np.isin(topics, self._discovered)

    @cached_property
    def _discovered(self) -> Ints:
        born = numbers(self._rows["born_at"].is_valid())
        return self._column("topic")[born & ~self._column("hidden")]

    @cached_property
    def _subjects(self) -> Ints:
        known = self._column("known") & ~self._column("hidden")
        return np.append(self._column("topic")[known], self._discovered)

    def _column(self, name: str) -> Array:
        return numbers(self._rows[name])

    def watched(self, topics: Ints, wanted: Sequence[int | str] = ()) -> Bools:
        """Which of these are among the `wanted` ids and labels, or else are about something."""
        return np.isin(topics, self.named(wanted) if wanted else self._subjects)

    def named(self, wanted: Sequence[int | str]) -> list[int]:
        names = {str(name).strip().casefold() for name in wanted}
        return [id for id, label in self.labels.items() if names & {str(id), label.casefold()}]

    def inheritance(self) -> Ints:
        """Rows of a topic, one that it has absorbed, directly or not, and since when."""
        rows = []
        for absorbed in self.all.values():
            heir, since = absorbed, -(2**62)
            while heir.merged_into is not None and heir.merged_at is not None:
                since, heir = max(since, heir.merged_at), self.all[heir.merged_into]
                rows.append((heir.topic, absorbed.topic, since))
        return np.array(rows, np.int64).reshape(-1, 3)


def _stored(rows: pa.Table) -> dict[int, StoredTopic]:
    columns = (column.to_pylist() for column in rows.columns)
    return {topic.topic: topic for topic in map(StoredTopic, *columns)}


class Merges:
    """From the topic that a post was given to the one that it counts under now."""

    def __init__(self, ask: Ask) -> None:
        rows = ask("SELECT topic, current, hidden FROM internal.topics")
        ids, current, hidden = map(numbers, rows.columns)
        # By id. The last entry serves `UNASSIGNED`, and any id beyond those stored.
        self._current = np.full(ids.max(initial=0) + 2, UNASSIGNED, np.int32)
        self._hidden = np.zeros(len(self._current), np.bool_)
        self._current[ids], self._hidden[ids] = current, hidden

    def current(self, topic: int | None) -> int | None:
        """The topic itself, or the one that it is now part of."""
        return int(self._current[topic]) if topic is not None and self._has(topic) else topic

    def is_hidden(self, topic: int | None) -> bool:
        return topic is not None and self._has(topic) and bool(self._hidden[topic])

    def _has(self, topic: int) -> bool:
        return 0 <= topic < len(self._current) and self._current[topic] != UNASSIGNED

    def parts(self, topic: int) -> list[int]:
        """It, and all that are now one with it."""
        same = np.flatnonzero(self._current == self.current(topic)) if self._has(topic) else ()
        return [topic, *map(int, same)]

    def under(self, topics: Indices, areas: Indices) -> tuple[Indices, Indices]:
        """As `internal.under_topics`: each post's topic, and the area that it counts in again.

        Either may be `UNASSIGNED`.
        """
        own, again = topics.astype(np.int32), areas.astype(np.int32)
        _refile(own, again, self._current, self._hidden)
        return own, again


@bare
def _refile(topics: Indices, areas: Indices, current: Indices, hidden: Bools) -> None:
    last = len(current) - 1
    for post in range(len(topics)):
        given, area = min(topics[post], last), areas[post]
        own, again = current[given], current[min(area, last)]
        topics[post] = area if hidden[given] & (area >= 0) else own
        areas[post] = UNASSIGNED if hidden[given] | (own == again) | (own < 0) else again


class Correction:
    """Of the areas' counts, by a checked sample. Without one it changes nothing."""

    def __init__(self, ask: Ask) -> None:
        self._weights = ask("SELECT area, given, weight FROM internal.area_weights").to_pylist()

    def __call__(self, topics: Sequence[int], posts: Array, everything: Array | float) -> Floats:
        """`posts` has a row for each of `topics`. `everything` also counts those with no topic."""
        corrected, rows = posts.astype(float), {topic: row for row, topic in enumerate(topics)}
        counts = dict(zip(topics, posts, strict=True)) | {NO_AREA: everything}
        weights = [weight for weight in self._weights if weight["area"] in rows]
        corrected[[rows[weight["area"]] for weight in weights]] = 0
        for area, given, weight in (weight.values() for weight in weights):
            corrected[rows[area]] += weight * counts.get(given, 0)
        return corrected.clip(0)


def read_topics(ask: Ask) -> list[api.Topic]:
    """Those that stand, with their sizes, the largest first."""
    sizes = ask("SELECT topic, posts FROM topics").to_pydict().values()
    topics = Topics(ask).all
    return [api.Topic(**topics[id].described(), posts=n) for id, n in zip(*sizes, strict=True)]


def read_labels(ask: Ask) -> pa.Table:
    """For each id that a post may have been `assigned`, its present `topic` and `topic_label`,
    and whether it is `hidden`."""
    return ask(_LABELS)
