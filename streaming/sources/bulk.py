"""The fast path: lines of JSON that are all alike, read in one Arrow call."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from ...models.compiled.strings import places_of
from ...schemas.arrays import Bools, Ints
from ...schemas.batches import POSTS
from .cells import flattened

NEWLINE, RETURN, OPEN, CLOSE = b"\n\r{}"
Data = bytes | memoryview

# The types that each of our columns may have in JSON, the usual one first.
TYPES: dict[str, dict[type, pa.DataType]] = {
    name: {str: pa.string(), int: pa.int64()} for name in POSTS.names
} | {
    "created_at": {str: pa.string(), int: pa.int64(), float: pa.float64()},
    "text": {str: pa.string()},
    "revision": {int: pa.int64()},
    "mentions": {list: pa.list_(pa.string())},
    "notice": {str: pa.string()},
}


TEXT_COLUMNS = {column.name for column in POSTS if column.type == pa.string()} | {"created_at"}


def line_ends(data: Data) -> Ints:
    return places_of(NEWLINE, np.frombuffer(memoryview(data).toreadonly(), np.uint8))


def object_lines(data: Data, ends: Ints, limit: int) -> tuple[Data, Ints]:
    """The lines that start and end like an object, and their numbers.

    Arrow does not mind where lines end, but no object can span two of these. So if it finds as
    many rows as there are lines, each row is its line.
    """
    octets = np.frombuffer(data, np.uint8)
    starts = np.concatenate(([0], ends[:-1] + 1))
    last = ends - 1
    last -= (octets[last] == RETURN) & (last > 0)
    sound: Bools = (octets[starts] == OPEN) & (octets[last] == CLOSE) & (ends - starts <= limit)
    numbers = sound.nonzero()[0]
    view = memoryview(data)
    if len(numbers) == len(ends):
        return view[: ends[-1] + 1], numbers
    edges = np.diff(sound, prepend=False, append=False).nonzero()[0]
    runs = zip(starts[edges[::2]].tolist(), (ends[edges[1::2] - 1] + 1).tolist(), strict=True)
    return b"".join([view[start:end] for start, end in runs]), numbers


def read_plain(data: Data, sample: dict[str, Any]) -> pa.Table | None:
    """Our own columns, typed as in the sample record; None if a line does not fit."""
    if sample.keys() <= TYPES.keys():  # faster, as no absent column is filled with nulls
        try:
            return _read(data, [(name, _type(name, sample[name])) for name in sample], "error")
        except pa.ArrowInvalid as error:
            if "unexpected field" not in str(error):
                return None
    with suppress(pa.ArrowInvalid):
        return _read(data, [(name, _type(name, sample.get(name))) for name in TYPES], "ignore")
    return None


def read_messages(records: Sequence[bytes], sample: dict[str, Any]) -> pa.Table | None:
    """Separate messages with the very fields of the sample, all of them text; None if not.

    Arrow's reader takes longer to start than a few hundred messages take to decode.
    """
    if not sample.keys() <= TEXT_COLUMNS:
        return None
    try:
        rows = list(map(_message_decoder(tuple(sample)).decode, records))
    except (ValueError, RecursionError):
        return None
    columns = [pa.array(list(map(attrgetter(name), rows)), pa.string()) for name in sample]
    return pa.Table.from_arrays(columns, list(sample))


@functools.lru_cache(16)
def _message_decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields = [(name, str) for name in names]
    message = msgspec.defstruct("Message", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(message)


def read_renamed(data: Data, sample: dict[str, Any], sources: dict[str, str]) -> pa.Table | None:
    """Every column, with dotted names for nested ones. Those in `sources` are typed as ours."""
    ours = {theirs: name for name, theirs in sources.items()}

    def typed(fields: dict[str, Any], prefix: str) -> list[tuple[str, pa.DataType]]:
        return [
            (key, pa.struct(typed(value, f"{prefix}{key}.")))
            if isinstance(value, dict)
            else (key, _type(ours[prefix + key], value))
            for key, value in fields.items()
            if isinstance(value, dict) or prefix + key in ours
        ]

    with suppress(pa.ArrowException):
        return flattened(_read(data, typed(sample, ""), "infer"))
    return None


def _type(name: str, value: Any) -> pa.DataType:
    known = TYPES.get(name, TYPES["text"])
    return known.get(type(value)) or next(iter(known.values()))


def _read(data: Data, columns: list[tuple[str, pa.DataType]], others: str) -> pa.Table:
    return pyarrow.json.read_json(
        pa.py_buffer(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(columns), unexpected_field_behavior=others
        ),
    )
