"""64-bit keys for strings, and a table that numbers them.

Keys stand in for words, posts and authors on the hot path. Model files and databases store them,
so the hash functions here are part of both formats.
"""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bytes, Indices, Keys
from .kernels import bare, inline
from .lanes import prefetch
from .strings import string_buffers

FNV_OFFSET = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # an odd constant with no pattern in its bits

_AT, _BLANK, _A, _Z = b"@ AZ"
_SLOT = np.dtype([("key", np.uint64), ("count", np.int32)])  # its number plus 1, or 0 if free
_SMALL_TABLE = 2**21  # slots; up to here, fewer moves are worth the room


@inline
def scramble(key: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: every output bit depends on every input bit."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inline
def gram_key(first: np.uint64, second: np.uint64) -> np.uint64:
    """The key of `first` followed by `second`. A trigram is a bigram followed by a word."""
    return scramble(first * FNV_PRIME + second)


@inline
def hash_span(data: Bytes, start: int, end: int) -> np.uint64:
    key = FNV_OFFSET
    for position in range(start, end):
        key = (key ^ np.uint64(data[np.uint64(position)])) * FNV_PRIME
    return scramble(key)


@inline
def account_span(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """An account's name without a leading `@` or blanks around it."""
    while start < end and (data[start] == _AT or data[start] == _BLANK):
        start += 1
    while start < end and data[end - 1] == _BLANK:
        end -= 1
    return start, end


@inline
def lower_case(byte: np.uint8) -> np.uint8:
    return np.uint8(byte + 32 * ((byte >= _A) & (byte <= _Z)))


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> Keys:
    """A key per string, the same in every process."""
    data, offsets = string_buffers(strings)
    keys = np.empty(len(strings), np.uint64)
    _hash_each(data, offsets, keys)
    return keys


@bare
def _hash_each(data: Bytes, offsets: Indices, keys: Keys) -> None:
    for row in range(len(keys)):
        keys[row] = hash_span(data, offsets[row], offsets[row + 1])


class KeyTable:
    """Numbers well-mixed keys 0, 1, 2, ... in order of first appearance.

    >>> table = KeyTable()
    >>> table.add(np.array([70, 5, 70], np.uint64)).tolist()
    [0, 1, 0]
    >>> table.find(np.array([5, 6], np.uint64)).tolist()
    [1, -1]
    """

    def __init__(self, expected: int = 1000) -> None:
        self._slots = np.zeros(1 << (expected * 8 // 5).bit_length(), _SLOT)  # open addressing
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def clear(self) -> None:
        """Forget every key, but keep the memory."""
        self._slots.view(np.uint8).fill(0)
        self._size = 0

    def add(self, keys: Keys) -> Indices:
        """Each key's number; unseen keys get the next ones."""
        return self.meet(keys)[0]

    def meet(self, keys: Keys) -> tuple[Indices, Indices]:
        """As `add`, and also where the unseen keys first appear."""
        keys, known, done = _plain(keys), self._size, 0
        numbers, new = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
        while True:
            unmet = new[self._size - known :]
            done, self._size = _add(self._slots, self._size, keys, numbers, unmet, done)
            if done == len(keys):
                return numbers, new[: self._size - known]
            growth = 4 if len(self._slots) < _SMALL_TABLE else 2
            larger = np.zeros(growth * len(self._slots), _SLOT)
            _move(self._slots, larger)
            self._slots = larger

    def find(self, keys: Keys) -> Indices:
        """Each key's number, or -1."""
        numbers = np.empty(len(keys), np.int32)
        _find(self._slots, _plain(keys), numbers)
        return numbers


def _plain(keys: Keys) -> Keys:
    view = np.ascontiguousarray(keys, np.uint64).view()
    view.flags.writeable = False
    return view


@inline
def _slot(slots: Array, key: np.uint64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot].key != key and slots[slot].count != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inline
def _look_ahead(slots: Array, keys: Keys, position: int) -> None:
    later = keys[np.uint64(min(position + 32, len(keys) - 1))]
    prefetch(slots, later & np.uint64(len(slots) - 1))


@bare
def _add(
    slots: Array, known: int, keys: Keys, numbers: Indices, new: Indices, start: int
) -> tuple[int, int]:
    size, full = known, len(slots) * 5 // 8
    for position in range(max(start, 0), len(keys)):
        _look_ahead(slots, keys, position)
        slot = _slot(slots, keys[position])
        if slots[slot].count == 0:
            if size == full:
                return position, size
            new[size - known] = position
            size += 1
            slots[slot].key, slots[slot].count = keys[position], size
        numbers[position] = slots[slot].count - 1
    return len(keys), size


@bare
def _find(slots: Array, keys: Keys, numbers: Indices) -> None:
    for position in range(len(keys)):
        _look_ahead(slots, keys, position)
        numbers[position] = slots[_slot(slots, keys[position])].count - 1


@bare
def _move(slots: Array, larger: Array) -> None:
    for old in range(len(slots)):
        if slots[old].count != 0:
            larger[_slot(larger, slots[old].key)] = slots[old]
