"""From people's scores to a group's mean and share, without the pull towards the centre.

A score from few words is shrunk, and is often on the wrong side. Both are undone in
sums, which add up over any window, topic or platform:

    mean = Σ (score / reliability) / n        right share = ½ + ½ Σ lean / Σ lean²

`reliability` is how far a score moves when its author does by 1, and `lean` is P(right) − P(left)
at even odds. If those are calibrated, `lean` has the mean `±E[lean²]` on the two sides, so the
ratio is right for any mixture. It is the first step of the estimator of Saerens and others (2002).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Bools, Floats
from .lexicon import Lexicon
from .network import Network
from .roster import Roster
from .scale import UNIT

USUAL_TERMS = 30.0  # where the curve of reliability is exact
NORMAL_SHARPNESS = 1.7  # at which the logistic curve is closest to the normal one
UNMEASURED_DOUBT = 0.7  # in log odds: citizens use words otherwise than politicians do


class Poles(NamedTuple):
    """The typical politician of the left and of the right."""

    positions: Floats  # on the scale
    rates: Floats  # the mean weight of their terms, in a lexicon that has not read them

    @classmethod
    def of(cls, lexicon: Lexicon, roster: Roster) -> "Poles":
        sides = roster.sides * roster.guides
        unseen = typical(roster.left_out, sides)
        return cls(typical(roster.ideology, sides), lexicon.rate_at(unseen))


def typical(values: Floats, sides: Array) -> Floats:
    """The median on each side, or NaN if it has no value."""
    members = (values[(sides == side) & ~np.isnan(values)] for side in (-1, 1))
    return np.array([np.median(found) if len(found) else np.nan for found in members])


def correction(
    lexicon: Lexicon | None, network: Network | None, roster: Roster, network_share: float
) -> dict[str, float]:
    """The numbers from which the database's views work out `reliability` and `lean`.

    A score from `n` terms has the reliability `ceiling · n / (n + half_terms)`: that much of the
    distance between the poles is left in it. One from `n` links has `n / (n + half_links)`.
    """
    ceiling, half_terms = 1.0, 0.0
    # A forced fit may leave the poles in the wrong order, and they then correct nothing.
    if lexicon and (np.diff(poles := Poles.of(lexicon, roster)) > 0).all():
        terms = np.array([USUAL_TERMS, 1e9])
        left, right = (lexicon.score(terms, terms * rate * UNIT, terms)[0] for rate in poles.rates)
        usual, ceiling = ((right - left) / np.diff(poles.positions)).tolist()
        half_terms = USUAL_TERMS * (ceiling / usual - 1)
    return {
        "ceiling": ceiling,
        "half_terms": half_terms,
        "half_links": network.variance if network else 0.0,
        "network_share": network_share,
        "sharpness": (lexicon and lexicon.sharpness) or NORMAL_SHARPNESS,
        "network_sharpness": NORMAL_SHARPNESS,
        "doubt": (lexicon and lexicon.doubt) or UNMEASURED_DOUBT,
    }


def reliability(terms: Array, numbers: Mapping[str, float] | None) -> Floats | float:
    """Of scores from so many terms, by the `numbers` of a `correction`."""
    return numbers["ceiling"] * terms / (terms + numbers["half_terms"]) if numbers else 1.0


def sharpness(lexicon: Lexicon, sums: Sequence[Array], right: Bools) -> float | None:
    """As `Lexicon.sharpness`, from the terms, weight and posts of tests whose side is known."""
    if not 0 < right.sum() < len(right):
        return None
    score, se = lexicon.score(*sums)
    (slope,) = balanced_logit((score / se)[:, None], right).tolist()
    return round(slope, 3) if slope > 0 else None


def balanced_logit(features: Floats, right: Bools) -> Floats:
    """A logistic regression without intercept, in which both sides weigh the same."""
    order = np.lexsort((*features.T, right))  # so that the sums' last bits follow no other order
    features, right = features[order], right[order]
    weights = np.where(right, 0.5 / right.mean(), 0.5 / (1 - right.mean()))
    spread = np.sqrt((features**2).mean(axis=0))
    features, slopes = features / spread, np.zeros(features.shape[1])
    ridge = np.eye(len(slopes)) / 100  # keeps the slopes finite when the sides do not overlap
    for _ in range(15):  # Newton's method
        chance = (1 + np.tanh(features @ slopes / 2)) / 2
        curvature = (features.T * (weights * chance * (1 - chance))) @ features + ridge
        gradient = features.T @ (weights * (right - chance)) - ridge @ slopes
        slopes += np.linalg.solve(curvature, gradient)
    found: Floats = slopes / spread
    return found
