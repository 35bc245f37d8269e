"""Least squares with errors that are robust to unequal variances (HC1, as in Stata)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

CONSTANT = "constant"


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
    """Fit with a constant. A predictor that earlier ones determine is left out.

    It returns `None` if the fit is perfect, since that leaves nothing to estimate errors from.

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
