"""The party-guided fit: politicians stand at their party's position while terms are weighed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...schemas.arrays import Array, Floats, Ints
from .scale import UNIT, WEIGHT_SD, Residuals, Scale, in_units

if TYPE_CHECKING:  # a run uses this module too, and starts sooner without SciPy
    from scipy.sparse import csr_array

SHARPENING = 1.5
PRIOR = 3.0  # a standard normal prior, against posts whose design effect is about 3
REACH = 8.0
FOLDS = 10


def term_weights(counts: "csr_array", positions: Floats) -> tuple[Floats, Floats]:
    """θ and p for a politicians × terms table with no empty row or column.

    >>> from scipy.sparse import csr_array
    >>> weights, _ = term_weights(csr_array([[9.0, 5, 0], [0, 5, 9]]), np.array([-1.0, 1.0]))
    >>> np.sign(weights).tolist()
    [-1.0, 0.0, 1.0]
    """
    # Ten politicians who say a thing once tell more than one who says it ten times.
    damped = counts.copy()
    damped.data = 1 + np.log(damped.data)
    places, place_of = np.unique(positions, return_inverse=True)
    sizes = np.bincount(place_of, damped.sum(axis=1))
    weights = weigh(sizes, places, damped.sum(axis=0), damped.T @ positions, SHARPENING)

    # Scores come from plain counts, so popularity must too.
    lengths, totals = counts.sum(axis=1), counts.sum(axis=0)
    peak = np.abs(places).max() * np.abs(weights)
    rates = np.exp(np.multiply.outer(places, weights) - peak)
    volume = activity = np.bincount(place_of, lengths)
    for _ in range(30):  # iterative proportional fitting
        popularity = totals / (activity @ rates)
        activity = volume / (rates @ popularity)
    return weights, np.log(popularity) - peak


def weigh(
    sizes: Floats, places: Floats, uses: Floats, position_sums: Floats, power: float
) -> Floats:
    """θ, from how much is said at each place, and each term's uses and the sum of their places."""
    speakers = Scale.tabulate(np.log(sizes), places, 4 * REACH, knots=257)
    weights, _ = speakers.maximise(uses, position_sums, WEIGHT_SD**-2)
    # A slight tilt is mostly subject matter or habit, and a strong one is mostly politics.
    return in_units(np.sign(weights) * np.abs(weights) ** power) / UNIT


def folds_of(positions: Floats, count: int) -> Ints:
    """Folds that each hold their share of every party."""
    folds = np.empty(len(positions), np.int64)
    folds[np.argsort(positions, kind="stable")] = np.arange(len(positions)) % count
    return folds


@dataclass(frozen=True)
class LeftOut:
    """What the guides look like to lexicons that were fitted without them."""

    positions: Floats  # NaN for one who shares no term with the others
    residuals: Residuals


def leave_out(
    by_post: "csr_array", authors: Array, counts: "csr_array", positions: Floats, min_authors: int
) -> LeftOut:
    """Cross-validate: score each fold by a lexicon from the others."""
    folds = folds_of(positions, FOLDS)
    best, parts = np.full(len(positions), np.nan), []
    for fold in np.unique(folds):
        inside = np.flatnonzero(folds != fold)
        known = (counts[inside] > 0).sum(axis=0) >= min_authors
        table = counts[inside][:, known]
        used = table.sum(axis=1) > 0
        if not used.any():
            continue
        weights = np.zeros(len(known))
        weights[known], popularity = term_weights(table[used], positions[inside[used]])
        scale = Scale.tabulate(popularity, weights[known], REACH, knots=65)

        outside = np.flatnonzero(folds[authors] == fold)
        posts = by_post[outside]
        terms, weight, writers = posts @ (known * 1.0), posts @ weights, authors[outside]
        fold_best, residuals = Residuals.scored(scale, PRIOR, writers, terms, weight)
        placed = np.flatnonzero(~np.isnan(fold_best))
        best[placed] = fold_best[placed]
        parts.append(residuals)
    return LeftOut(best, Residuals.joined(parts))


def divide(left_out: Floats, positions: Floats) -> float:
    """The score at which an unseen politician is as likely to be left as right.

    It is a logistic regression in which each politician counts by their party's distance from
    the centre, so that both sides weigh the same whatever their sizes.
    """
    from scipy.optimize import minimize

    known = ~np.isnan(left_out)
    centre, spread = left_out[known].mean(), left_out[known].std()
    scores, parties = (left_out[known] - centre) / max(spread, 1e-9), positions[known]

    def loss(line: Floats) -> float:
        margins = np.sign(parties) * (line[0] + line[1] * scores)
        return float(np.abs(parties) @ np.logaddexp(0, -margins) + (line[1] / WEIGHT_SD) ** 2 / 2)

    intercept, slope = minimize(loss, [0.0, 1.0]).x
    # Rounded, so that the last bits of a sum, which follow the posts' order, cannot move the scale.
    return round(float(centre - spread * intercept / slope if slope > 0 else centre), 3)
