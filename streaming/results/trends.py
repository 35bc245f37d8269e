"""Whether something is rising: by how much, and how surely."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats


class Growth(NamedTuple):
    ratio: Floats  # of what came to what was expected
    z: Floats  # how far from expected, in standard errors and without a sign


def growth(
    now: Array, before: Array, exposure: Floats | float, dispersion: Floats | float = 1
) -> Growth:
    """Of counts that should be `exposure` times `before`, and vary `dispersion` times Poisson's.

    >>> ratio, z = growth(np.array([30]), np.array([100]), 0.1)
    >>> ratio.tolist(), z.round(1).tolist()
    ([3.0], [4.7])
    """
    ratio = now / (np.maximum(before, 1) * exposure)
    return Growth(ratio, np.sqrt(deviance(now, before, exposure) / dispersion))


def deviance(now: Array, before: Array, exposure: Floats | float) -> Floats:
    """The G statistic of two Poisson counts, if `now` should be `exposure` times `before`.

    >>> deviance(np.array([10, 30]), np.array([100, 100]), 0.1).round(1).tolist()
    [0.0, 22.5]
    """
    pooled = np.maximum(now + before, 1) / (1 + exposure)
    halves = now * np.log(np.maximum(now, 1) / (pooled * exposure))
    halves += before * np.log(np.maximum(before, 1) / pooled)
    result: Floats = np.maximum(2 * halves, 0)
    return result
