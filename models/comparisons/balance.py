"""Giving an audience the same mix of parties as the politicians whom it addresses."""

import numpy as np
from numpy.typing import ArrayLike

from ...schemas.arrays import Floats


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
