"""Why a text scores as it does."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..text.tokens import Tokens
from .axes import Spectrum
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
    parties: Mapping[str, float] = {}  # how likely each is, if the model has three or more
    axes: Mapping[str, tuple[float, float]] = {}  # the position on each further one, and its error


def explain(
    lexicon: Lexicon, roster: Roster, tokens: Tokens, spectrum: Spectrum | None = None
) -> Explanation:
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
    closest, parties, axes = roster.closest_party(ideology), {}, {}
    if spectrum and (sums := spectrum.evidence(tokens).sum(axis=0, keepdims=True))[0, 0]:
        chances, _, positions, errors, _ = (part[0].tolist() for part in spectrum.profiles(sums))
        parties = dict(zip(spectrum.party_names, chances, strict=True))
        axes = {axis.name: (positions[at], errors[at]) for at, axis in enumerate(spectrum.axes)}
        closest = max(parties, key=parties.__getitem__, default=closest)
    return Explanation(float(ideology), float(se), closest, strongest, parties, axes)
