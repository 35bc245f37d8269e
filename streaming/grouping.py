"""Grouping rows by columns of whole numbers, without a trip through the database."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..models.compiled.hashing import GOLDEN_RATIO, KeyTable, gram_key
from ..models.compiled.kernels import bare
from ..schemas.arrays import Indices, Ints, Keys, numbers


def group(rows: pa.Table, by: Sequence[str]) -> tuple[Indices, Indices]:
    """Each row's group, and each group's first row."""
    keys = np.zeros(len(rows), np.uint64)
    for name in by:
        _extend(keys, numbers(rows[name]).astype(np.int64))
    return KeyTable().meet(keys)


def summed(rows: pa.Table, by: Sequence[str]) -> pa.Table:
    """One row for each group, with the sums of all other columns."""
    groups, firsts = group(rows, by)
    sums = rows.select(by).take(firsts)
    for name in rows.drop_columns(by).column_names:
        total = np.bincount(groups, numbers(rows[name]), len(sums))
        sums = sums.append_column(name, [total.astype(np.int64)])
    return sums


@bare
def _extend(keys: Keys, values: Ints) -> None:
    for row in range(len(keys)):
        keys[row] = gram_key(keys[row], np.uint64(values[row]) ^ GOLDEN_RATIO)
