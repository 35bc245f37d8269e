"""Wordfish (Slapin and Proksch 2008): `z_jw ~ Poisson(exp(s_j + p_w + θ_w x_j))`.

The objective is the log likelihood with a normal prior on `θ`, over positions whose mean is 0 and
variance 1 when each document counts by its length. Given the terms, each document is the problem
that `Scale` solves; given the documents, so is each term. The fit takes those two steps in turn,
and never forms a dense matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import aslinearoperator, eigsh

from ...schemas.arrays import Floats
from ...schemas.errors import FitError
from .scale import WEIGHT_SD, Scale

REACH = 100.0  # out of the way of any position or weight
KNOTS = 129
NOTHING = 1e-10  # inertia that is only rounding error
ALL_ALIKE = "Everyone uses the same words, so no one can be placed. Give more posts."


@dataclass(frozen=True)
class Wordfish:
    positions: Floats
    se: Floats
    weights: Floats
    popularity: Floats
    prior: float  # the precision of the normal prior with which documents are scored
    sweeps: int


def wordfish(counts: csr_array, tolerance: float = 1e-6, sweeps: int = 2000) -> Wordfish:
    """Scale a documents × terms matrix with no empty row or column. The sign is arbitrary.

    >>> fit = wordfish(csr_array([[9, 3, 1], [4, 4, 4], [1, 3, 9]]))
    >>> abs(fit.positions).round(2).tolist()
    [1.22, 0.0, 1.22]
    """
    counts = counts.astype(np.float64)
    lengths, totals = counts.sum(axis=1), counts.sum(axis=0)
    positions = standardise(correspondence(counts, 1)[:, 0], lengths)
    activity = np.log(lengths)
    for sweep in range(1, sweeps + 1):  # noqa: B007
        documents = Scale.tabulate(activity, positions, REACH, KNOTS)
        weights, _ = documents.maximise(totals, counts.T @ positions, WEIGHT_SD**-2)
        popularity = documents.intercept(totals, weights)
        # The likelihood is flat along a common shift of the weights; their prior is not.
        weights -= weights.mean()

        # The Lagrange multiplier that holds the positions' variance at 1, per word.
        multiplier = float(weights @ weights) / WEIGHT_SD**2 / lengths.sum()
        terms = Scale.tabulate(popularity, weights, REACH, KNOTS)
        moved, _ = terms.maximise(np.ones(len(lengths)), counts @ weights / lengths, multiplier)
        activity = terms.intercept(lengths, moved)
        previous, positions = positions, standardise(moved, lengths)
        if abs(positions - previous).max() < tolerance:
            break

    # With the terms frozen, documents are scored as any new one will be, and set the scale.
    best, information = terms.maximise(lengths, counts @ weights, 1.0)
    positions, spread = standardise(best), float(best.std())
    se = (information + 1) ** -0.5 / spread
    return Wordfish(
        positions, se, weights * spread, popularity + weights * best.mean(), spread**2, sweep
    )


def standardise(positions: Floats, sizes: Floats | None = None) -> Floats:
    """Mean 0 and standard deviation 1, with each position counting by its size."""
    centred = positions - np.average(positions, weights=sizes)
    spread = np.sqrt(np.average(centred**2, weights=sizes))
    if not spread > 1e-9:
        raise FitError(ALL_ALIKE)
    standard: Floats = centred / spread
    return standard


def correspondence(counts: csr_array, dimensions: int) -> Floats:
    """Correspondence analysis: the rows' standard coordinates, strongest dimension first.

    No row or column may be empty. A dimension that the table does not have is all zeros.
    """
    coordinates = np.zeros((counts.shape[0], dimensions))
    shares = counts / counts.sum()
    rows, columns = np.sqrt(shares.sum(axis=1)), np.sqrt(shares.sum(axis=0))
    scaled = csr_array(diags_array(1 / rows) @ shares @ diags_array(1 / columns))
    if scaled.data @ scaled.data - 1 < NOTHING:
        return coordinates

    # Independence explains a first, trivial dimension; what is left is the table's structure.
    table, trivial = aslinearoperator(scaled), aslinearoperator(rows[:, None])
    wanted = min(dimensions, len(rows) - 1)
    inertia, axes = eigsh(
        table @ table.T - trivial @ trivial.T,
        k=wanted,
        v0=np.random.default_rng(0).normal(size=len(rows)),
        rng=0,
    )
    axes = axes * (inertia > NOTHING) / rows[:, None]
    coordinates[:, :wanted] = axes[:, np.argsort(-inertia)]
    return coordinates


def within_reach(zero: float, positions: Floats) -> float:
    """The nearest zero from which `stretches` needs no great distortion."""
    slack = np.abs(positions - positions.mean()).mean() / 2
    return float(np.clip(zero, positions.mean() - slack, positions.mean() + slack))


def stretches(positions: Floats) -> tuple[float, float]:
    """The factors, one for each side of zero, that give mean 0 and standard deviation 1."""
    left, right = -positions[positions < -1e-9].sum(), positions[positions > 1e-9].sum()
    if not (left and right):
        raise FitError(ALL_ALIKE)
    spread = (positions / np.where(positions < 0, left, right)).std()
    return float(1 / left / spread), float(1 / right / spread)
