"""Arrow's strings as bytes, which is how kernels read them."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Indices, Ints
from .kernels import bare
from .lanes import BYTES, bits, load, lowest


def string_buffers(strings: pa.Array | pa.ChunkedArray) -> tuple[Bytes, Indices]:
    """The UTF-8 bytes and the offsets of Arrow strings, read-only. A null reads as empty."""
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.chunk(0) if strings.num_chunks == 1 else strings.combine_chunks()
    if strings.type != pa.string():
        strings = strings.cast(pa.string())
    if strings.null_count:
        strings = strings.fill_null("")
    if len(strings) == 0:  # an empty array need not have its one offset
        return np.frombuffer(b"", np.uint8), np.frombuffer(bytes(4), np.int32)
    _, offsets, data = strings.buffers()
    text = np.frombuffer(data or b"", np.uint8)
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    # Numba compiles again for each mix of writable and read-only arguments.
    text.flags.writeable = bounds.flags.writeable = False
    return text, bounds


def places_of(byte: int, data: Bytes) -> Ints:
    """Where a rare byte occurs, in read-only data."""
    found, done = [np.zeros(0, np.int64)], 0
    while done < len(data):
        places = np.empty(len(data) // BYTES + 2 * BYTES, np.int64)
        done, count = _find(byte, data, done, places)
        found.append(places[:count])
    return np.concatenate(found)


@bare
def _find(byte: int, data: Bytes, at: int, places: Ints) -> tuple[int, int]:
    """From `at` until `places` is nearly full. Returns where it stopped, and how many it found."""
    count = 0
    while at + BYTES <= len(data):
        if count + BYTES > len(places) - BYTES:
            return at, count
        matches = bits(load(data, at) == byte)
        while matches:
            places[count] = at + lowest(matches)
            count, matches = count + 1, matches & matches - np.uint64(1)
        at += BYTES
    for place in range(at, len(data)):
        places[count] = place
        count += data[place] == byte
    return len(data), count


def holding(strings: pa.Array | pa.ChunkedArray, byte: bytes) -> pa.BooleanArray:
    """Which strings hold a rare byte: much faster than a search in each."""
    data, bounds = string_buffers(strings)
    places = places_of(ord(byte), data[bounds[0] : bounds[-1]]) + bounds[0]
    found = np.zeros(len(strings), np.bool_)
    found[np.searchsorted(bounds, places, side="right") - 1] = True
    return pa.array(found)


def substrings(data: Bytes, starts: Indices, ends: Indices, chosen: Indices) -> pa.StringArray:
    starts, ends = starts[chosen], ends[chosen]
    offsets = np.zeros(len(chosen) + 1, np.int32)
    np.cumsum(ends - starts, out=offsets[1:])
    text, source = np.empty(offsets[-1], np.uint8), data.view()
    source.flags.writeable = False
    _copy(source, starts, offsets, text)
    return pa.StringArray.from_buffers(len(chosen), pa.py_buffer(offsets), pa.py_buffer(text))


@bare
def _copy(data: Bytes, starts: Indices, offsets: Indices, text: Bytes) -> None:
    for row in range(len(starts)):
        shift = starts[row] - offsets[row]
        for at in range(offsets[row], offsets[row + 1]):
            text[np.uint64(at)] = data[np.uint64(at + shift)]
