"""The frozen lexicon, and anyone's score against it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints, Keys
from ..text.tokens import Tokens
from .scale import UNIT, Scale
from .terms import Vocabulary, in_table


class Evidence(NamedTuple):
    """What each post says about its author. Sums of these are all that a score needs."""

    terms: Ints  # N: how many lexicon terms it holds
    weight: Ints  # T: the sum of their weights, in units of 1 / UNIT


@dataclass(frozen=True)
class Lexicon:
    """Term `i` is entry `i` of `keys`, `terms`, `weights` (θ) and `popularity` (p)."""

    keys: Keys
    terms: list[str]
    weights: Floats
    popularity: Floats
    longest: int
    once_per_post: bool
    scale: Scale
    prior: float
    clustering: float = 0.0  # ρ: how alike the terms of one post are
    left_stretch: float = 1.0
    right_stretch: float = 1.0
    # The log odds of someone's being right of zero are `sharpness` times their score over its
    # error, give or take `doubt` for everyone alike. Only an edition can measure that.
    sharpness: float | None = None
    doubt: float | None = None
    languages: Array | None = None  # per term, as in `Tokens`, if there are several

    @property
    def term_languages(self) -> Array:
        return np.zeros(len(self.keys), np.int8) if self.languages is None else self.languages

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.keys, self.longest, self.once_per_post)

    @cached_property
    def _fixed_weights(self) -> Array:
        return in_table(self.weights[:, None])

    def evidence(self, tokens: Tokens) -> Evidence:
        return Evidence(*self.vocabulary.total(tokens, self._fixed_weights))

    def score(self, terms: Array, weight: Array, posts: Array) -> tuple[Floats, Floats]:
        """Each author's position and its standard error, from their sums; NaN without terms."""
        best, information = self.scale.maximise(terms, weight / UNIT, self.prior)
        design_effect = 1 + self.clustering * np.maximum(terms / np.maximum(posts, 1) - 1, 0)
        # Before any evidence, an author is as uncertain as politicians are spread: 1.
        error = 1 / np.sqrt(1 + information / design_effect)
        best[terms == 0] = np.nan
        return self.stretched(best), (
            self.stretched(best + error) - self.stretched(best - error)
        ) / 2

    def place(self, tokens: Tokens, authors: Array, size: int) -> tuple[Array, Floats, Floats]:
        """The terms, position and standard error of `size` authors, given each post's author."""
        evidence = self.evidence(tokens)
        per_post = (evidence.terms, evidence.weight, None)
        terms, weight, posts = (np.bincount(authors, values, size) for values in per_post)
        return terms, *self.score(terms, weight, posts)

    def stretched(self, best: Floats) -> Floats:
        """From the objective's maximum to the politicians' scale."""
        return np.minimum(best, 0) * self.left_stretch + np.maximum(best, 0) * self.right_stretch

    def rate_at(self, positions: Floats) -> Floats:
        """The mean weight of the terms of someone who, with endless evidence, would score so."""
        best = positions / np.where(positions < 0, self.left_stretch, self.right_stretch)
        rates: Floats = np.interp(best, self.scale.grid, self.scale.mean)
        return rates
