"""The NumPy arrays that cross module boundaries, and the way to and from Arrow's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Ints = NDArray[np.int64]
Keys = NDArray[np.uint64]


def numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    """A column without nulls as NumPy's; times are microseconds since 1970."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    values: Array = column.to_numpy(zero_copy_only=False)
    return values


def nullable(values: Array) -> pa.Array:
    """NaN becomes null."""
    return pa.array(values, mask=np.isnan(values))


def packed(rows: Array) -> pa.Array:
    """Each row's bytes."""
    kind = pa.binary(rows.shape[1] * rows.itemsize)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(rows))]
    return pa.Array.from_buffers(kind, len(rows), buffers).cast(pa.binary())


def grown(array: Array, length: int) -> Array:
    """The array itself if it has that many rows; if not, a longer copy padded with zeros."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """These columns take the place of those that have their names."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | dict(columns))
