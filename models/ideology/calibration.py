"""Honest errors. The terms of one post go together, so they say less than their number suggests."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from .scale import Scale


class Posts(NamedTuple):
    """Per post: its terms, and how far it strays from its author, in Poisson variances."""

    terms: Floats
    strayed: Floats

    @classmethod
    def scored(
        cls, scale: Scale, prior: float, authors: Array, terms: Array, weight: Array
    ) -> tuple[Floats, "Posts"]:
        """Score the authors, and compare each post with the rest of its author's."""
        all_terms, all_weight = np.bincount(authors, terms), np.bincount(authors, weight)
        best, information = scale.maximise(all_terms, all_weight, prior)
        best[all_terms == 0] = np.nan
        usable = (terms > 0) & (terms < all_terms[authors]) & (information[authors] > 0)
        authors, share = authors[usable], terms[usable] / all_terms[authors[usable]]
        residual = weight[usable] - share * all_weight[authors]
        return best, cls(terms[usable], residual**2 / (information[authors] * share * (1 - share)))

    @classmethod
    def joined(cls, parts: list["Posts"]) -> "Posts":
        return cls(*np.hstack([np.zeros((2, 0)), *parts]))

    def clustering(self) -> float:
        """ρ in Kish's design effect: a post of `n` terms has `1 + ρ (n − 1)` times the variance."""
        excess = (self.strayed - 1).sum() / max((self.terms - 1).sum(), 1)
        return float(np.clip(excess, 0, 1).round(6))
