"""The policy areas in force, and each post's among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..models.labels import label_key
from ..models.model import Model
from ..models.text import Tokens
from ..models.topics import Assignments, SeededTopics
from ..models.topics.checking import correction
from ..schemas.arrays import Indices, numbers, with_columns
from ..schemas.settings import Settings
from .clock import HOUR
from .identity import Cipher
from .posts import StoredPosts
from .stages import AreaColumns
from .store import Store
from .store.areas import NO_AREA, area_ids, store_correction, whole_hours
from .store.database import update_posts
from .store.removal import UNDO
from .store.terms import read_terms
from .store.topics import StoredTopics
from .store.words import WordCounts

SLICE = 500_000  # posts that are reassigned at a time

_STORED = UNDO.replace("serial,", "probability, standing,")


class Areas:
    """The areas in force. Each keeps its id for as long as the database lasts."""

    def __init__(
        self, store: Store, first: Model | None, model: Model | None, settings: Settings
    ) -> None:
        self._store, self._settings = store, settings
        began = (first and first.topics) or SeededTopics.empty()
        # The paper's topics live in its sampler, so no update changes them.
        self._is_paper, self._other = began.method == "paper", len(began.labels)
        self._use(first if self._is_paper else model, store.facts.get("areas", range(self._other)))
        self._corrected = False

    def _use(self, model: Model | None, ids: Sequence[int]) -> None:
        self._model, self._columns = model, AreaColumns(model, self._settings)
        self._ids = np.array([*ids, self._other], np.int32)  # by place among the labels

    def verdict(self, posts: pa.Table, tokens: Tokens) -> Assignments:
        """The topic of each post, should it have no story."""
        if (numbers(posts["classifier"]) != self._columns.stamp).any():  # an agent has another
            return self._classified(tokens)
        return Assignments(self._ids[numbers(posts["area"])], numbers(posts["area_probability"]))

    def of(self, verdict: Assignments, topics: Indices) -> Indices:
        """The `area` to store. A post that is too short for a topic has none."""
        if self._is_paper:
            return np.where(topics < self._other, topics, NO_AREA)
        return np.where((topics >= 0) & (verdict.topic != self._other), verdict.topic, NO_AREA)

    def write(self) -> None:
        if not self._corrected:
            confusions, self._corrected = self._columns.seeded.confusions, True
            matrix = None if confusions is None else correction(confusions)
            store_correction(self._store, self._ids[:-1], matrix)

    def adopt(
        self,
        model: Model,
        topics: StoredTopics,
        posts: StoredPosts,
        words: WordCounts,
        cipher: Cipher,
    ) -> None:
        """Take a new model's areas, and give them to every post whose terms are stored."""
        assert self._model
        if self._is_paper or model.topics_fingerprint == self._model.topics_fingerprint:
            return
        store, known = self._store, area_ids(self._store)
        keys = map(label_key, model.topics.labels if model.topics else ())
        ids = [known[key] if key in known else topics.sampler.reserve_id() for key in keys]
        self._use(model, ids)
        store.remember(areas=ids)
        described = self._columns.classifier.describe()
        topics.replace_known([replace(area, id=ids[area.id]) for area in described])
        self._corrected = False
        self.write()

        words.forget(hours := whole_hours(store))
        for first in range(0, store.facts["posts"], SLICE):
            where = f"serial >= {first} AND serial < {first + SLICE}"
            before: list[pa.Table] = []
            after: list[pa.Table] = []
            for old, tokens in read_terms(store.personal, cipher, where, _STORED):
                new = self._reassigned(old, tokens, [*known.values(), self._other])
                whole = np.isin(numbers(new["created_at"]) // HOUR * HOUR, hours)
                if whole.any():
                    words.recount(new.filter(whole), posts.sides(new)[whole], tokens.filter(whole))
                before.append(old)
                after.append(new)
            if after:
                changes = ["serial", "topic", "area", "probability"]
                update_posts(store.personal, pa.concat_tables(after).select(changes))
                posts.minutes.count(after, before)

    def _classified(self, tokens: Tokens) -> Assignments:
        places, probabilities = self._columns.classifier.assign(tokens)
        return Assignments(self._ids[places], probabilities)

    def _reassigned(self, posts: pa.Table, tokens: Tokens, no_story: list[int]) -> pa.Table:
        verdict, topics = self._classified(tokens), numbers(posts["topic"])
        free = np.isin(topics, no_story)
        changes = {
            "topic": np.where(free, verdict.topic, topics),
            "area": self.of(verdict, topics),
            "probability": np.where(free, verdict.probability, numbers(posts["probability"])),
        }
        return with_columns(posts, changes)
