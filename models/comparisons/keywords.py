"""The words that set one group apart from another, by a G-test of each word."""

import numpy as np
from scipy.special import kl_div

from ...schemas.arrays import Floats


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
