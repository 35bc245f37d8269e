"""Rows as JSON objects, joined by Arrow at a third of the cost of encoding each one."""

from collections.abc import Mapping

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..export import iso_times


def json_rows(columns: Mapping[str, pa.Array]) -> list[bytes]:
    """The columns hold strings, finite numbers or UTC times; the first has no nulls.

    >>> json_rows({"n": pa.array([1, 2]), "word": pa.array(['a "b"', None])})
    [b'{"n":1,"word":"a \\\\"b\\\\""}', b'{"n":2,"word":null}']
    """
    pieces: list[str | pa.Array] = []
    literal = "{"
    for name, column in columns.items():
        before, values, after = _rendered(column)
        pieces += [f'{literal}"{name}":{before}', values]
        literal = after + ","
    joined = pc.binary_join_element_wise(
        *pieces, literal[:-1] + "}", "", null_handling="replace", null_replacement="null"
    )
    rows: list[bytes] = joined.cast(pa.binary()).to_numpy(zero_copy_only=False).tolist()
    return rows


def _rendered(column: pa.Array) -> tuple[str, pa.Array, str]:
    """Each value's JSON, less what comes before and after every one."""
    if pa.types.is_dictionary(column.type):
        return "", _encoded(column.dictionary).take(column.indices), ""
    if pa.types.is_timestamp(column.type):
        distinct = column.dictionary_encode()  # many posts share each second
        return '"', iso_times(distinct.dictionary).take(distinct.indices), '"'
    if not pa.types.is_string(column.type) or column.null_count == len(column):
        return "", column.cast(pa.string()), ""
    octets = np.frombuffer(column.buffers()[2], np.uint8)
    if column.null_count or ((octets < 32) | (octets == ord('"')) | (octets == ord("\\"))).any():
        return "", _encoded(column), ""
    return '"', column, '"'


def _encoded(strings: pa.Array) -> pa.Array:
    return pa.array(map(msgspec.json.encode, strings.to_pylist()), pa.string())
