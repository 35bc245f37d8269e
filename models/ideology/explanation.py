"""Why a text scores as it does."""

from typing import NamedTuple

import numpy as np

from ..text.tokens import Tokens
from .lexicon import Lexicon
from .roster import Roster


class Term(NamedTuple):
    term: str
    uses: int
    weight: float
    moved: float  # its share of the score: negative is to the left


class Explanation(NamedTuple):
    """The terms' `moved` add up to `ideology`. Without terms, the rest is `None`."""

    ideology: float | None
    se: float | None
    closest_party: str | None
    terms: list[Term]  # strongest first


def explain(lexicon: Lexicon, roster: Roster, tokens: Tokens) -> Explanation:
    """Score these posts as one author's, and share the score among their terms.

    The score is 0 when the terms' mean weight is `K′(0)`, and each term pulls it away from there
    in proportion to its own weight's distance from that mean.
    """
    terms, uses = np.unique(lexicon.vocabulary.match(tokens).words, return_counts=True)
    if not len(terms):
        return Explanation(None, None, None, [])
    weight = lexicon.evidence(tokens).weight.sum(keepdims=True)
    (ideology,), (se,) = lexicon.score(uses.sum(keepdims=True), weight, np.array([len(tokens)]))
    weights = lexicon.weights[terms]
    pulls = uses * (weights - lexicon.rate_at(np.zeros(1)))
    moved = pulls * (ideology / pulls.sum() if pulls.sum() else 0.0)
    strongest = [
        Term(lexicon.terms[terms[at]], int(uses[at]), float(weights[at]), float(moved[at]))
        for at in np.argsort(-np.abs(moved), kind="stable")
    ]
    return Explanation(float(ideology), float(se), roster.closest_party(ideology), strongest)
