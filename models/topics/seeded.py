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
    background: Array  # per stem: how many of the politicians' posts use it
    names: Keys  # the stems of parties and candidates, which topics ignore

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        plain = {field.name: arrays[field.name] for field in fields(cls)}
        return cls(
            method=str(plain.pop("method")),
            labels=tuple(plain.pop("labels").tolist()),
            words=tuple(plain.pop("words").tolist()),
            **plain,
        )
