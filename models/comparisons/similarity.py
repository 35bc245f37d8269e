"""How alike two corpora's words are."""

import numpy as np
from scipy import sparse

from ...schemas.arrays import Floats


def cosines(first: sparse.csr_array, second: sparse.csr_array) -> Floats:
    """The cosine of each row of word counts with its counterpart; NaN if either is empty.

    >>> cosines(sparse.csr_array([[3, 4], [0, 0]]), sparse.csr_array([[4, 3], [1, 1]]))
    array([0.96,  nan])
    """
    first, second = first.astype(float), second.astype(float)
    lengths = np.sqrt(first.power(2).sum(axis=1) * second.power(2).sum(axis=1))
    products = first.multiply(second).sum(axis=1)
    return np.asarray(np.minimum(products / np.where(lengths > 0, lengths, np.nan), 1))
