"""Multinomial logistic regression on sparse rows with soft labels."""

from typing import TYPE_CHECKING

import numpy as np

from ...schemas.arrays import Array, Bools, Indices, Ints
from ..compiled.kernels import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DROPOUT = 0.3
BIAS_FEATURE = 0.3


def regress(
    rows: "csr_array", targets: Array, step: float, random: np.random.Generator, effort: int = 1
) -> tuple[Array, Array]:
    """The weights and the bias, by AdaGrad (Duchi, Hazan and Singer, 2011).

    Each row's targets add up to its importance. Each pass hides some of a row's words at random,
    so the rest learn to stand in for them.
    """
    weights = np.zeros((rows.shape[1] + 1, targets.shape[1]), np.float32)
    squares = np.ones(len(weights), np.float32)
    sparse = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
    values = rows.data.astype(np.float32) / np.float32(1 - DROPOUT)
    targets = np.ascontiguousarray(targets, np.float32)
    for _ in range(effort * np.clip(30_000 // len(targets), 1, 30)):  # one pass for a large corpus
        order, shown = random.permutation(len(targets)), random.random(len(values)) >= DROPOUT
        _descend(*sparse, values, shown, targets, order, step, weights, squares)
    return weights[:-1], weights[-1] * np.float32(BIAS_FEATURE)


@kernel
def _descend(
    offsets: Ints,
    columns: Indices,
    values: Array,
    shown: Bools,
    targets: Array,
    order: Ints,
    step: float,
    weights: Array,
    squares: Array,
) -> None:
    classes = targets.shape[1]
    errors = np.empty(classes, np.float32)
    for row in order:
        start, end = offsets[row], offsets[row + 1]
        for k in range(classes):
            errors[k] = weights[-1, k] * BIAS_FEATURE
        for at in range(start, end):
            if shown[at]:
                for k in range(classes):
                    errors[k] += weights[columns[at], k] * values[at]
        top, total, importance, size = -np.inf, 0.0, 0.0, 0.0
        for k in range(classes):
            top = max(top, errors[k])
        for k in range(classes):
            errors[k] = np.exp(errors[k] - top)
            total += errors[k]
            importance += targets[row, k]
        for k in range(classes):
            errors[k] = errors[k] * importance / total - targets[row, k]
            size += errors[k] ** 2
        for at in range(start, end + 1):  # the one past the end stands for the bias
            if at == end or shown[at]:
                column, value = (-1, BIAS_FEATURE) if at == end else (columns[at], values[at])
                squares[column] += size * value**2
                rate = np.float32(step * value / np.sqrt(squares[column]))
                for k in range(classes):
                    weights[column, k] -= rate * errors[k]
