"""What a model knows about topics before the stream starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints, Keys

NO_AREA = "none"  # the label of a seed, or of a checked post, that has no known topic


@dataclass(frozen=True, eq=False)
class SeededTopics:
    """The known topics, numbered from 0 in the order of `labels`, and everyday language."""

    method: str
    labels: tuple[str, ...]
    sizes: Ints  # per topic: how many seed answers it has
    keys: Keys  # per stem of the vocabulary
    words: tuple[str, ...]  # per stem: a readable word
    counts: Indices  # per stem and topic: its uses in the seed answers
    background: Ints  # per stem: how many of the politicians' posts use it
    names: Keys  # the stems of parties and candidates, which topics ignore
    # The fields of a `Classifier`, or of the paper's `Counts`.
    learned: Mapping[str, Array] = field(default_factory=dict)
    starter: bool = False  # the seeds are the starter set, and so nobody's answers
    calibration: Floats | None = None  # see `checking.calibrated`
    confusions: Ints | None = None  # checked posts, by true topic and by given one; none is last

    @classmethod
    def empty(cls) -> Self:
        """No topics and no words: what is known without a model."""
        numbers, keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        return cls("anchored", (), numbers, keys, (), np.zeros((0, 0), np.int32), numbers, keys)
