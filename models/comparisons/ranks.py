"""Rank correlation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from ...schemas.arrays import Floats


class Correlation(NamedTuple):
    rho: float
    p: float  # two-sided, from Student's t


def spearman(first: ArrayLike, second: ArrayLike) -> Correlation | None:
    """Spearman's ρ; `None` with fewer than three pairs, or if either side is constant.

    >>> round(spearman([1, 2, 3, 4], [10, 30, 20, 40]).rho, 2)
    0.8
    """
    x, y = _centred_ranks(first), _centred_ranks(second)
    if len(x) < 3 or not x.any() or not y.any():
        return None
    rho = float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))
    return Correlation(rho, float(betainc((len(x) - 2) / 2, 0.5, 1 - rho**2)))


def _centred_ranks(values: ArrayLike) -> Floats:
    """Ties share their mean rank."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - ties / 2)[places] - len(places) / 2)
