"""Wordfish (Slapin and Proksch 2008): `z_jw ~ Poisson(exp(s_j + p_w + θ_w x_j))`.

The objective is the log likelihood with a normal prior on `θ`, over positions of mean 0 and
standard deviation 1. Given the terms, each document is the problem that `Scale` solves; given the
documents, so is each term. The fit takes those two steps in turn, and never forms a dense matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...schemas.arrays import Floats
from ...schemas.errors import FitError
from .correspondence import correspondence
from .scale import Scale

WEIGHT_SD = 3.0  # quanteda's default
REACH = 100.0  # out of the way: only 10,000 documents can put one this far out
KNOTS = 129


@dataclass(frozen=True)
class Wordfish:
    positions: Floats
    se: Floats
    weights: Floats
    popularity: Floats
    prior: float  # the weight of the normal prior on positions that gives them variance 1
    sweeps: int


def wordfish(
    counts: csr_array, weight_sd: float = WEIGHT_SD, tolerance: float = 1e-6, sweeps: int = 2000
) -> Wordfish:
    """Scale a documents × terms matrix with no empty row or column. The sign is arbitrary.

    >>> fit = wordfish(csr_array([[9, 3, 1], [4, 4, 4], [1, 3, 9]]))
    >>> abs(fit.positions).round(2).tolist()
    [1.22, 0.0, 1.22]
    """
    counts = counts.astype(np.float64)
    lengths, totals = counts.sum(axis=1), counts.sum(axis=0)
    positions = standardise(correspondence(counts, 1)[:, 0])
    activity = np.log(lengths)
    for sweep in range(1, sweeps + 1):  # noqa: B007
        documents = Scale.tabulate(activity, positions, REACH, KNOTS)
        weights, _ = documents.maximise(totals, counts.T @ positions, weight_sd**-2)
        # The likelihood is flat along a common shift of the weights; their prior is not.
        popularity = documents.intercept(totals, weights)
        weights -= weights.mean()

        # The Lagrange multiplier that holds the positions' variance at 1.
        prior = float(weights @ weights) / weight_sd**2 / len(positions)
        terms = Scale.tabulate(popularity, weights, REACH, KNOTS)
        moved, information = terms.maximise(lengths, counts @ weights, prior)
        activity = terms.intercept(lengths, moved)
        previous, positions = positions, standardise(moved)
        if abs(positions - previous).max() < tolerance:
            break
    return Wordfish(positions, (information + prior) ** -0.5, weights, popularity, prior, sweep)


def standardise(positions: Floats) -> Floats:
    """Mean 0 and standard deviation 1."""
    if not positions.std() > 1e-9:
        raise FitError("Everyone uses the same words, so no one can be placed. Give more posts.")
    standard: Floats = (positions - positions.mean()) / positions.std()
    return standard
