"""The topic sampler, tied to the database."""

import numpy as np
import pyarrow as pa

from ...models.text import Spellings
from ...models.topics import SeededTopics, Topic, TopicTracker
from ...schemas.batches import TIME
from ...schemas.errors import InputError
from ...schemas.settings import Settings
from .database import Store, replace, run
from .snapshots import Snapshots

_FOLLOW_MERGES = """
    UPDATE internal.topics SET current = next.current
    FROM internal.topics AS next
    WHERE topics.current = next.topic AND next.current <> next.topic
    RETURNING topics.topic
"""


class StoredTopics:
    def __init__(self, store: Store, seeded: SeededTopics | None, settings: Settings) -> None:
        self._store = store
        self._snapshots = Snapshots(store)
        self._described: dict[int, Topic] = {}
        self.sampler = TopicTracker(seeded, settings.topics, settings.text)
        if state := self._snapshots.load():
            self.sampler.restore(state)

    def write(self, spellings: Spellings) -> None:
        before = self._described
        self._described = {topic.id: topic for topic in self.sampler.describe(spellings.spell)}
        changed = [topic for topic in self._described.values() if topic != before.get(topic.id)]
        replace(self._store.durable, "topics", _table(changed))
        merged = any(topic.merged_into is not None for topic in changed)
        while merged:
            merged = len(run(self._store.durable, _FOLLOW_MERGES)) > 0
        self._snapshots.write(self.sampler.state())


def rename(store: Store, topic: int, label: str) -> None:
    """Give a topic, or the one that it has merged into, an operator's label."""
    found = run(store.durable, f"SELECT current FROM internal.topics WHERE topic = {topic:d}")
    if not len(found):
        raise InputError(f"There is no topic {topic}. The `topics` view lists their ids.")
    with store.transaction():
        replace(store.durable, "labels", pa.table({"topic": found[0], "label": [label]}))


def _table(topics: list[Topic]) -> pa.Table:
    current = [topic.id if topic.merged_into is None else topic.merged_into for topic in topics]
    return pa.table(
        {
            "topic": np.array([topic.id for topic in topics]),
            "current": np.array(current),
            "label": [topic.label for topic in topics],
            "known": [topic.known for topic in topics],
            "born_at": pa.array([topic.born_at for topic in topics], TIME),
            "top_words": [", ".join(topic.top_words) for topic in topics],
            "merged_into": [topic.merged_into for topic in topics],
            "merged_at": pa.array([topic.merged_at for topic in topics], TIME),
            "retired": [topic.retired for topic in topics],
        }
    )
