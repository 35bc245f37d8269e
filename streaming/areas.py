"""Each post's policy area: found in the text stage, and given its id in the database."""

import zlib

import numpy as np
import pyarrow as pa

from ..models.model import Model
from ..models.text import Tokens
from ..models.topics import Assignments, SeededTopics
from ..models.topics.checking import correction
from ..models.topics.classifier import AreaClassifier
from ..schemas.arrays import Array, Indices, numbers
from ..schemas.settings import Settings
from .store import Store
from .store.areas import NO_AREA, store_correction


class AreaColumns:
    """What the text stage adds to a batch. `area` is a place among the model's labels."""

    def __init__(self, model: Model | None, settings: Settings) -> None:
        self.seeded = (model and model.topics) or SeededTopics.empty()
        # The paper's sampler finds the known topics itself.
        seeded = SeededTopics.empty() if self.seeded.method == "paper" else self.seeded
        self.classifier = AreaClassifier(seeded, settings.topics, model and model.text)
        made_of = model and model.topics_fingerprint, settings.topics.ignore
        self.stamp = zlib.crc32(repr((made_of, settings.topics.min_words)).encode())

    def __call__(self, tokens: Tokens) -> dict[str, Array]:
        area, probability = self.classifier.assign(tokens)
        stamps = np.full(len(tokens), self.stamp, np.uint32)
        return {"area": area, "area_probability": probability, "classifier": stamps}


class Areas:
    def __init__(self, store: Store, model: Model | None, settings: Settings) -> None:
        self._store, self._columns = store, AreaColumns(model, settings)
        self._count, self._written = len(self._columns.seeded.labels), False

    def verdict(self, posts: pa.Table, tokens: Tokens) -> Assignments:
        """The topic of each post, should it have no story."""
        if (numbers(posts["classifier"]) != self._columns.stamp).any():  # an agent has another
            return self._columns.classifier.assign(tokens)
        return Assignments(numbers(posts["area"]), numbers(posts["area_probability"]))

    def of(self, verdict: Assignments, topics: Assignments) -> Indices:
        """The `area` to store. A post that is too short for a topic has none."""
        given = topics.topic if self._columns.seeded.method == "paper" else verdict.topic
        return np.where((topics.topic >= 0) & (given < self._count), given, NO_AREA)

    def write(self) -> None:
        confusions = self._columns.seeded.confusions
        if not self._written and confusions is not None:
            store_correction(self._store, np.arange(self._count), correction(confusions))
        self._written = True
