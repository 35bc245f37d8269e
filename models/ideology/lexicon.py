"""The frozen lexicon, and citizens' scores against it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints, Keys
from ..text.tokens import Tokens
from .scale import UNIT, Scale
from .terms import Vocabulary


class Evidence(NamedTuple):
    """What each post says about its author. Sums of these are all that a score needs."""

    terms: Ints
    mass: Ints
    weight: Ints


@dataclass(frozen=True)
class Lexicon:
    keys: Keys
    terms: list[str]
    weights: Floats
    popularity: Floats
    scale: Scale
    longest: int
    once_per_post: bool
    prior: float

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.keys, self.longest, self.once_per_post)

    @cached_property
    def _fixed(self) -> Ints:
        return np.rint(self.weights * UNIT).astype(np.int64)

    def evidence(self, tokens: Tokens) -> Evidence:
        offsets, found = self.vocabulary.match(tokens)
        terms = np.diff(offsets)
        running = np.concatenate(([0], np.cumsum(self._fixed[found])))
        return Evidence(terms, terms * UNIT, np.diff(running[offsets]))

    def score(self, mass: Array, weight: Array, posts: Array) -> tuple[Floats, Floats]:
        position, information = self.scale.maximise(mass / UNIT, weight / UNIT, self.prior)
        error = (information + self.prior) ** -0.5
        position[mass == 0] = error[mass == 0] = np.nan
        return position, error
