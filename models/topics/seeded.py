"""What a model knows about topics before the stream starts."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys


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
    learned: Mapping[str, Array]  # the fields of a `Classifier`, or of the paper's `Counts`

    @classmethod
    def empty(cls) -> Self:
        """No topics and no words: what is known without a model."""
        numbers, keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        return cls("anchored", (), numbers, keys, (), np.zeros((0, 0), np.int32), numbers, keys, {})

    def to_arrays(self) -> dict[str, Array]:
        plain = [field.name for field in fields(self) if field.name != "learned"]
        return {name: np.asarray(getattr(self, name)) for name in plain} | {
            f"learned.{name}": array for name, array in self.learned.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(
            method=str(arrays["method"]),
            labels=tuple(arrays["labels"].tolist()),
            sizes=arrays["sizes"],
            keys=arrays["keys"],
            words=tuple(arrays["words"].tolist()),
            counts=arrays["counts"],
            background=arrays["background"],
            names=arrays["names"],
            learned={
                name.removeprefix("learned."): array
                for name, array in arrays.items()
                if name.startswith("learned.")
            },
        )
