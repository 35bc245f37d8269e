"""The topic sampler, tied to the database."""

import numpy as np
import pyarrow as pa

from ...models.model import Model
from ...models.text import Spellings
from ...models.topics import Topic, TopicTracker
from ...schemas.batches import TIME
from ...schemas.settings import Settings
from ..identity import Cipher
from .database import Store, replace, run
from .edits import any_in_force, settle
from .snapshots import Snapshots

_RETIRE_ALL = """
    UPDATE internal.topics SET retired = true WHERE born_at IS NOT NULL AND merged_into IS NULL
"""


class StoredTopics:
    """It keeps the `spellings` too, since a word is shown only as they allow."""

    def __init__(
        self, store: Store, model: Model | None, settings: Settings, cipher: Cipher
    ) -> None:
        self._store, self._snapshots = store, Snapshots(store, cipher)
        self._settings = settings.topics
        self._described: dict[int, Topic] = {}
        seeded, text = (model.topics, model.text) if model else (None, settings.text)
        self.sampler = TopicTracker(seeded, settings.topics, text).sampler
        usual = (seeded.keys, seeded.words) if seeded else None
        self.spellings = Spellings(run(store.durable, "FROM internal.vocabulary"), text, usual)
        if state := self._snapshots.load():
            self.sampler.restore(state)
            self.spellings.restore(state)

    def write(self) -> None:
        """Call this once the word counts are written."""
        durable, before = self._store.durable, self._described
        self._described = {topic.id: topic for topic in self.sampler.describe(self.spellings.spell)}
        if not before:  # the sampler may have begun afresh
            run(durable, _RETIRE_ALL)
        changed = [topic for topic in self._described.values() if topic != before.get(topic.id)]
        if "areas" in self._store.facts:  # an update has replaced the sampler's
            changed = [topic for topic in changed if not topic.known]
        replace(durable, "topics", _table(changed))
        if any(topic.merged_into is not None for topic in changed) or any_in_force(self._store):
            settle(self._store)
        self._store.remember(topics=self._settings.model_dump(mode="json"))
        self._snapshots.write(self.sampler.state() | self.spellings.state())

    def replace_known(self, topics: list[Topic]) -> None:
        """Those that are no longer among them retire."""
        run(self._store.durable, "UPDATE internal.topics SET retired = true WHERE known")
        replace(self._store.durable, "topics", _table(topics))
        settle(self._store)
        self.write()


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
