"""Cuts posts at blanks, so that each distinct piece of a batch is analysed only once.

Six pieces in seven have already appeared in a large batch. These kernels touch every piece, and
so avoid branches: a mispredicted one costs more than all their other work.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Bytes, Indices, Ints, Keys
from ..hashing import KeyTable, first_appearances, gram_key, grown, string_buffers
from ..kernels import bare
from .tokens import BREAK, QUOTED

_BLANK = ord(" ")
_SAYS_QT, _IS_HANDLE = 2, 4  # beside `BREAK`, for a piece that ends a phrase
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_COPIED = 4  # tokens of a piece that are copied without asking how many it has
_SPARE = np.zeros(_COPIED, np.uint8)


class Pieces:
    """`cut` a batch, analyse what it returns, and `join` the results. Buffers are reused."""

    def __init__(self) -> None:
        self._data: Bytes = np.zeros(0, np.uint8)
        self._cuts: Indices = np.zeros(0, np.int32)
        self._keys: Keys = np.zeros(0, np.uint64)
        self._table = KeyTable()

    def cut(self, texts: pa.Array | pa.ChunkedArray) -> pa.StringArray:
        """The distinct pieces."""
        data, bounds = string_buffers(texts)
        size = int(bounds[-1] - bounds[0])
        self._data = grown(self._data, size + 16)  # so that eight bytes can be read anywhere
        self._data[:size] = data[bounds[0] : bounds[-1]]
        self._cuts = grown(self._cuts, size + len(bounds) + 1)
        self._offsets = np.zeros(len(bounds), np.int64)
        _cut(self._data, bounds - bounds[0], self._cuts, self._offsets)

        cuts = self._cuts[: self._offsets[-1] + 1]
        self._keys = grown(self._keys, len(cuts))
        octets = np.ndarray(size + 9, "<u8", self._data, strides=(1,))
        _hash(octets, cuts, self._keys)
        self._table.clear()
        self._numbers = self._table.add(self._keys[: len(cuts) - 1])
        return substrings(self._data, cuts, cuts[1:], first_appearances(self._numbers, 0))

    def join(
        self, pieces: pa.StringArray, offsets: Ints, stems: Indices, flags: Bytes, breaks: Bytes
    ) -> tuple[Ints, Indices, Bytes]:
        """The posts' offsets, stems and flags, from those of the distinct pieces."""
        marks = breaks.copy()
        for mark, found in (
            (_SAYS_QT, pc.equal(pieces, "QT ")),
            (_IS_HANDLE, pc.starts_with(pieces, "@")),
        ):
            marks |= found.to_numpy(zero_copy_only=False) * np.uint8(mark)
        described = offsets[:-1] << 32 | np.diff(offsets) << 8 | marks
        total = _count(self._numbers, described)
        joined = np.empty(total + _COPIED, np.int32), np.empty(total + _COPIED, np.uint8)
        stems, flags = np.append(stems, _SPARE), np.append(flags, _SPARE)
        _join(self._offsets, self._numbers, described, stems, flags, *joined)
        return self._offsets, joined[0][:total], joined[1][:total]


def substrings(data: Bytes, starts: Indices, ends: Indices, chosen: Ints) -> pa.StringArray:
    starts, ends = starts[chosen], ends[chosen]
    offsets = np.zeros(len(chosen) + 1, np.int32)
    np.cumsum(ends - starts, out=offsets[1:])
    text, source = np.empty(offsets[-1], np.uint8), data.view()
    source.flags.writeable = False
    _copy(source, starts, offsets, text)
    return pa.StringArray.from_buffers(len(chosen), pa.py_buffer(offsets), pa.py_buffer(text))


@bare
def _cut(data: Bytes, bounds: Indices, cuts: Indices, offsets: Ints) -> None:
    """A piece runs from one cut to the next, and so ends with its blank."""
    found, cuts[0] = np.uint64(1), 0
    for post in range(1, len(bounds)):
        for at in range(bounds[post - 1], bounds[post]):
            cuts[found] = at + 1
            found += np.uint64(data[np.uint64(at)] == _BLANK)
        cuts[found] = bounds[post]
        offsets[post] = found
        found += np.uint64(1)


@bare
def _hash(octets: Keys, cuts: Indices, keys: Keys) -> None:
    for piece in range(len(cuts) - 1):
        at, left = np.uint64(cuts[piece]), np.int64(cuts[piece + 1] - cuts[piece])
        key = np.uint64(left) << np.uint64(57)
        while True:
            low = octets[at] & _LOW_BYTES[np.uint64(np.minimum(left, 8))]
            high = octets[at + np.uint64(8)] & _LOW_BYTES[np.uint64(min(max(int(left) - 8, 0), 8))]
            key = gram_key(gram_key(key, low), high)
            if left <= 16:
                break
            at, left = at + np.uint64(16), left - 16
        keys[piece] = key


@bare
def _copy(data: Bytes, starts: Indices, offsets: Indices, text: Bytes) -> None:
    for row in range(len(starts)):
        shift = starts[row] - offsets[row]
        for at in range(offsets[row], offsets[row + 1]):
            text[np.uint64(at)] = data[np.uint64(at + shift)]


@bare
def _count(numbers: Indices, described: Ints) -> int:
    total = 0
    for number in numbers:
        total += described[np.uint32(number)] >> 8 & 0xFFFFFF
    return total


@bare
def _join(
    offsets: Ints,
    numbers: Indices,
    described: Ints,
    stems: Indices,
    flags: Bytes,
    all_stems: Indices,
    all_flags: Bytes,
) -> None:
    """`offsets` comes counting pieces, and leaves counting tokens."""
    written = start = 0
    for post in range(1, len(offsets)):
        pending, quoted, previous = BREAK, 0, 0
        for place in range(start, offsets[post]):
            piece = described[np.uint32(numbers[np.uint64(place)])]
            first, count = piece >> 32, piece >> 8 & 0xFFFFFF
            quoted |= QUOTED * ((previous & _SAYS_QT != 0) & (piece & _IS_HANDLE != 0))
            for token in range(_COPIED):
                all_stems[np.uint64(written + token)] = stems[np.uint64(first + token)]
                all_flags[np.uint64(written + token)] = flags[np.uint64(first + token)] | quoted
            for token in range(_COPIED, count):
                all_stems[np.uint64(written + token)] = stems[np.uint64(first + token)]
                all_flags[np.uint64(written + token)] = flags[np.uint64(first + token)] | quoted
            all_flags[np.uint64(written)] |= pending
            pending, previous = piece & BREAK | pending * (count == 0), piece
            written += count
        start, offsets[post] = offsets[post], written
