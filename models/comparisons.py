"""Statistics that compare corpora: what they talk about, and in which words.

They follow "Election campaigning on social media", doi:10.1080/10584609.2017.1334728.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import kl_div, stdtr  # `scipy.stats` takes longer to import than most jobs

from ..schemas.arrays import Floats

CONSTANT = "constant"


def keyness(first: Floats, second: Floats) -> Floats:
    """Per word, the root of the likelihood ratio G², as a z-score: positive if `first` favours it.

    The score is 0 where there is nothing to compare.

    >>> keyness(np.array([90.0, 10, 0]), np.array([10.0, 90, 0])).round(1)
    array([ 12.1, -12.1,   0. ])
    """
    counts = np.stack((first, second))
    sizes = counts.sum(axis=1, keepdims=True)
    if not sizes.all():
        return np.zeros(len(first))
    observed = np.stack((counts, sizes - counts))  # this word or another, by group
    expected = observed.sum(axis=1, keepdims=True) * sizes / sizes.sum()
    ratio = 2 * kl_div(observed, expected).sum(axis=(0, 1))
    return np.asarray(np.sign(first - expected[0, 0]) * np.sqrt(np.maximum(ratio, 0)))


def cosines(first: sparse.csr_array, second: sparse.csr_array) -> Floats:
    """The cosine of each row of word counts with its counterpart; NaN if either is empty.

    >>> cosines(sparse.csr_array([[3, 4], [0, 0]]), sparse.csr_array([[4, 3], [1, 1]]))
    array([0.96,  nan])
    """
    first, second = first.astype(float), second.astype(float)
    lengths = np.sqrt(first.power(2).sum(axis=1) * second.power(2).sum(axis=1))
    products = first.multiply(second).sum(axis=1)
    return np.asarray(np.minimum(products / np.where(lengths > 0, lengths, np.nan), 1))


def balancing_weights(audience: ArrayLike, politicians: ArrayLike) -> Floats | None:
    """The weight of a post to each party, given each party's posts; `None` if none has both.

    Weighted shares are what a sample stratified by party gives on average, without its noise.
    The weighted posts add up to Kish's effective sample size, so they overstate no evidence.

    >>> balancing_weights(audience=[300, 100], politicians=[50, 50])
    array([0.5, 1.5])
    """
    have, wanted = np.asarray(audience, float), np.asarray(politicians, float)
    weights: Floats = np.divide(wanted, have, out=np.zeros_like(have), where=have > 0)
    if not weights.any():
        return None
    return weights * float(have @ weights / (have @ weights**2))


class Coefficient(NamedTuple):
    estimate: float
    se: float
    p: float  # two-sided, from Student's t


class Regression(NamedTuple):
    coefficients: dict[str, Coefficient]
    observations: int
    r_squared: float
    adjusted_r_squared: float


def regress(outcome: ArrayLike, predictors: Mapping[str, ArrayLike]) -> Regression | None:
    """Least squares with a constant, and errors that are robust to unequal variances (HC1).

    A predictor that earlier ones determine is left out. It returns `None` if the fit is perfect,
    since that leaves nothing to estimate errors from.

    >>> fit = regress([1, 2, 2, 5], {"x": [0, 1, 2, 3], "twice": [0, 2, 4, 6]})
    >>> [(name, round(found.estimate, 2)) for name, found in fit.coefficients.items()]
    [('constant', 0.7), ('x', 1.2)]
    """
    y = np.asarray(outcome, float)
    if len(y) < 2:
        return None
    names, x = [CONSTANT], np.ones((len(y), 1))
    for name, column in predictors.items():
        wider = np.column_stack((x, np.asarray(column, float)))
        if np.linalg.matrix_rank(wider) > len(names):
            names, x = [*names, name], wider
    inverse, freedom = np.linalg.pinv(x), len(y) - len(names)
    estimates = inverse @ y
    residuals = y - x @ estimates
    if np.linalg.norm(residuals) <= 1e-10 * np.linalg.norm(y):
        return None
    errors = np.sqrt(inverse**2 @ residuals**2 * len(y) / freedom)
    p = 2 * stdtr(freedom, -np.abs(estimates) / np.maximum(errors, 1e-100))
    unexplained = float(residuals.var() / y.var())
    return Regression(
        dict(zip(names, map(Coefficient._make, np.c_[estimates, errors, p].tolist()), strict=True)),
        len(y),
        1 - unexplained,
        1 - unexplained * (len(y) - 1) / freedom,
    )


def spearman(x: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """The rank correlation, and its two-sided p by the t distribution."""

    def ranks(values: ArrayLike) -> Floats:
        _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
        return np.asarray(np.cumsum(ties) - (ties - 1) / 2)[places]

    rho, freedom = np.corrcoef(ranks(x), ranks(y))[0, 1], np.size(x) - 2
    with np.errstate(divide="ignore"):
        t = rho * np.sqrt(freedom / (1 - rho**2))
    return float(rho), float(2 * stdtr(freedom, -abs(t)))


def false_discovery_rates(p: Floats) -> Floats:
    """Benjamini and Hochberg's adjusted p-values."""
    falling, adjusted = np.argsort(-p), np.empty(len(p))
    adjusted[falling] = np.minimum.accumulate(p[falling] * len(p) / np.arange(len(p), 0, -1))
    return adjusted
