"""Sorting by small whole numbers, in time that is linear in their count."""

import numpy as np

from ...schemas.arrays import Array, Indices, Ints
from .kernels import bare


def counting_order(groups: Array) -> Ints:
    """As a stable `np.argsort`. It takes memory for each number between the least and the greatest.

    >>> counting_order(np.array([7, -2, 7, 0])).tolist()
    [1, 3, 0, 2]
    """
    order = np.empty(len(groups), np.int64)
    if len(groups):
        places = np.subtract(groups, groups.min(), dtype=np.int32, casting="unsafe")
        _place(places, np.zeros(places.max() + 1, np.int64), order)
    return order


@bare
def _place(groups: Indices, starts: Ints, order: Ints) -> None:
    for group in groups:
        starts[np.uint32(group)] += 1
    start = 0
    for group in range(len(starts)):
        starts[group], start = start, start + starts[group]
    for row, group in enumerate(groups):
        order[np.uint64(starts[np.uint32(group)])] = row
        starts[np.uint32(group)] += 1
