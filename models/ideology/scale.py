"""The one estimation problem behind every score: a position from two sums.

Counts `z_w ~ Poisson(exp(s + p_w + θ_w x))` say no more about `x` than `N = Σ z_w` and
`T = Σ z_w θ_w`. With the best `s` put in and a normal prior, the objective is

    T x − N K(x) − prior · x² / 2,    K(x) = log Σ exp(p_w + θ_w x)

It is concave, and `K′` is tabulated once, so a maximum costs one search of that table.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints
from ..compiled.kernels import bare

UNIT = 1 << 24  # stored sums are whole multiples of 1 / UNIT, so their order cannot matter
WEIGHT_SD = 3.0  # of the normal prior on the weight of a term, as in quanteda
CELLS = 4096  # a power of two, for the search
FEW_TERMS = 32  # are summed at every point
CHUNK = 4096  # terms summed at once, which bounds memory


@dataclass(frozen=True)
class Scale:
    """`K`, `K′` and `K″` at each point of `grid`, whose ends bound every position.

    >>> scale = Scale.tabulate(np.zeros(2), np.array([-1.0, 1.0]), reach=5)
    >>> position, information = scale.maximise(np.array([10.0]), np.array([5.0]), prior=0.0)
    >>> float(position[0].round(4))  # tanh(x) = 5 / 10
    0.5493
    """

    grid: Floats
    log_total: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def tabulate(
        cls, popularity: Floats, weights: Floats, reach: float, knots: int = 513
    ) -> "Scale":
        """Sum exactly at a few knots and interpolate between them."""
        at, grid = _spread(reach, knots), _spread(reach, CELLS + 1)
        if len(weights) <= FEW_TERMS:
            log_total, mean, variance = _moments(popularity, weights, grid)
            return cls(grid, log_total, np.maximum.accumulate(mean), variance)
        from scipy.interpolate import CubicHermiteSpline

        log_total, mean, variance = _moments(popularity, weights, at)
        mean_curve = CubicHermiteSpline(at, mean, variance)
        return cls(
            grid,
            CubicHermiteSpline(at, log_total, mean)(grid),
            np.maximum.accumulate(mean_curve(grid)),
            np.maximum(mean_curve(grid, 1), 0.0),
        )

    def maximise(self, mass: Array, weight: Array, prior: float) -> tuple[Floats, Floats]:
        """The best position for each `(N, T)`, and the information `N K″` there."""
        mass, weight = np.array(mass, np.float64), np.array(weight, np.float64)
        position, information = np.empty(len(mass)), np.empty(len(mass))
        tables, cells = (self.grid, self.mean, self.variance), np.zeros(len(mass), np.uint32)
        _search(*tables, mass, weight, float(prior), cells, position, information)
        return position, information

    def intercept(self, mass: Floats, position: Floats) -> Floats:
        """The best `s` at each position."""
        intercept: Floats = np.log(mass) - np.interp(position, self.grid, self.log_total)
        return intercept


class Residuals(NamedTuple):
    """Per post: its terms, and how far it strays from its author, in Poisson variances.

    The terms of one post go together, so they say less than their number suggests.
    """

    terms: Floats
    strayed: Floats

    @classmethod
    def scored(
        cls, scale: Scale, prior: float, authors: Array, terms: Array, weight: Array
    ) -> tuple[Floats, "Residuals"]:
        """Score the authors, and compare each post with the rest of its author's."""
        all_terms, all_weight = np.bincount(authors, terms), np.bincount(authors, weight)
        best, information = scale.maximise(all_terms, all_weight, prior)
        best[all_terms == 0] = np.nan
        usable = (terms > 0) & (terms < all_terms[authors]) & (information[authors] > 0)
        authors, share = authors[usable], terms[usable] / all_terms[authors[usable]]
        residual = weight[usable] - share * all_weight[authors]
        return best, cls(terms[usable], residual**2 / (information[authors] * share * (1 - share)))

    @classmethod
    def joined(cls, parts: list["Residuals"]) -> "Residuals":
        return cls(*np.hstack([np.zeros((2, 0)), *parts]))

    def clustering(self) -> float:
        """ρ in Kish's design effect: a post of `n` terms has `1 + ρ (n − 1)` times the variance."""
        excess = (self.strayed - 1).sum() / max((self.terms - 1).sum(), 1)
        return float(np.clip(excess, 0, 1).round(6))


def in_units(values: Floats) -> Ints:
    """The nearest whole numbers of `1 / UNIT`."""
    return np.rint(values * UNIT).astype(np.int64)


def _spread(reach: float, points: int) -> Floats:
    """From `-reach` to `reach`, closest together near zero, where nearly all positions are."""
    end = np.arcsinh(2 * reach)
    return np.sinh(np.linspace(-end, end, points)) / 2


def _moments(popularity: Floats, weights: Floats, at: Floats) -> tuple[Floats, Floats, Floats]:
    peak = np.full(len(at), -np.inf)
    sums = np.zeros((len(at), 3))
    for start in range(0, len(weights), CHUNK):
        chunk = weights[start : start + CHUNK]
        logs = np.multiply.outer(at, chunk)
        logs += popularity[start : start + CHUNK]
        higher = np.maximum(peak, logs.max(axis=1))
        logs -= higher[:, None]
        sums *= np.exp(peak - higher)[:, None]
        sums += np.exp(logs, out=logs) @ np.vander(chunk, 3, increasing=True)
        peak = higher
    total, first, second = sums.T
    mean = first / total
    return peak + np.log(total), mean, np.maximum(second / total - mean**2, 0.0)


@bare
def _search(
    grid: Floats,
    mean: Floats,
    variance: Floats,
    mass: Floats,
    weight: Floats,
    prior: float,
    cells: Array,
    position: Floats,
    information: Floats,
) -> None:
    """Find where the increasing `N K′(x) + prior · x` crosses `T`."""
    # Halving all the ranges in step lets the processor overlap their table reads.
    step = np.uint32(CELLS // 2)
    while step:
        for i in range(len(mass)):
            upper = np.uint32(cells[i] + step)
            cells[i] += step * np.uint32(mass[i] * mean[upper] + prior * grid[upper] < weight[i])
        step = np.uint32(step // 2)
    for i in range(len(mass)):
        cell = cells[i]
        low = mass[i] * mean[cell] + prior * grid[cell]
        high = mass[i] * mean[cell + 1] + prior * grid[cell + 1]
        share = min(max((weight[i] - low) / max(high - low, 1e-300), 0.0), 1.0)
        position[i] = grid[cell] + share * (grid[cell + 1] - grid[cell])
        information[i] = mass[i] * (variance[cell] + share * (variance[cell + 1] - variance[cell]))
