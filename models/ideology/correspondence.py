"""Correspondence analysis of a sparse table: Wordfish's start, and the network's scale."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import aslinearoperator, eigsh

from ...schemas.arrays import Floats

NOTHING = 1e-10  # inertia that is only rounding error


def correspondence(counts: csr_array, dimensions: int) -> Floats:
    """The rows' standard coordinates, strongest dimension first.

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
