"""Cuts posts at blanks, so that each distinct piece is analysed only once.

Nineteen pieces in twenty have appeared before. These kernels touch every piece, and so avoid
branches: a mispredicted one costs more than all their other work.
"""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys, grown
from ..compiled.hashing import GOLDEN_RATIO, KeyTable
from ..compiled.kernels import bare
from ..compiled.lanes import BYTES, bits, folded_product, load, lowest
from ..compiled.strings import string_buffers, substrings
from .tokens import BREAK, QUOTED

CACHED_PIECES = 1_200_000
CACHED_TOKENS = 8_000_000  # a text without blanks is one long piece

SAYS_QT, IS_HANDLE = 2, 4  # marks of a piece, beside `BREAK` for one that ends a phrase

_BLANK = ord(" ")
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_ALL = np.uint64(2**64 - 1)
_SALT = np.uint64(0xE7037ED1A0B428FF)  # not UTF-8, so no text can cancel it


class Pieces:
    """`cut` a batch, `learn` the tokens of the pieces that it returns, and `join` the batch's.

    A token is its word's number, shifted left by a byte that holds its flags.
    """

    def __init__(self) -> None:
        self._data: Bytes = np.zeros(0, np.uint8)
        self._cuts: Indices = np.zeros(0, np.int32)
        self._keys: Keys = np.zeros(0, np.uint64)
        self._table = KeyTable()
        # Per piece: `first << 32 | tokens << 8 | marks`. `first` is the token itself if there is
        # only one, and otherwise its place in `_tokens`.
        self._described: Ints = np.zeros(0, np.int64)
        self._tokens: Array = np.zeros(0, np.uint32)
        self._votes: Keys = np.zeros(0, np.uint64)  # per piece: the languages that it speaks for
        self._known = self._stored = 0

    def forget(self) -> None:
        self._table.clear()
        self._known = self._stored = 0

    def cut(self, texts: pa.Array | pa.ChunkedArray) -> pa.StringArray:
        """The pieces that are new."""
        if self._known > CACHED_PIECES or self._stored > CACHED_TOKENS:
            self.forget()
        data, bounds = string_buffers(texts)
        size = int(bounds[-1] - bounds[0])
        self._data = _scratch(self._data, size + BYTES)  # so that lanes can be read anywhere
        self._data[:size] = data[bounds[0] : bounds[-1]]
        self._cuts = _scratch(self._cuts, size + len(bounds) + 1)
        self._offsets = np.zeros(len(bounds), np.int64)
        _cut(self._data, bounds - bounds[0], self._cuts, self._offsets)

        cuts = self._cuts[: self._offsets[-1] + 1]
        self._keys = _scratch(self._keys, len(cuts))
        _hash(np.ndarray(size + 9, "<u8", self._data, strides=(1,)), cuts, self._keys)
        self._numbers, new = self._table.meet(self._keys[: len(cuts) - 1])
        return substrings(self._data, cuts, cuts[1:], new)

    def learn(self, offsets: Ints, tokens: Array, marks: Bytes, votes: Keys) -> None:
        known, stored = self._known + len(marks), self._stored + len(tokens)
        starts, counts = offsets[:-1], np.diff(offsets)
        firsts = np.where(counts > 1, starts + self._stored, np.append(tokens, 0)[starts])
        self._described = grown(self._described, known)
        self._described[self._known : known] = firsts << 32 | counts << 8 | marks
        self._votes = grown(self._votes, known)
        self._votes[self._known : known] = votes
        self._tokens = grown(self._tokens, stored)
        self._tokens[self._stored : stored] = tokens
        self._known, self._stored = known, stored

    def ballots(self) -> tuple[Ints, Indices, Keys]:
        """Before `join`: the posts' offsets and pieces, and every known piece's votes."""
        return self._offsets, self._numbers, self._votes

    def join(self) -> tuple[Ints, Array]:
        """The posts' offsets and tokens."""
        pieces = self._keys[: len(self._numbers)].view(np.int64)
        total = _describe(self._numbers, self._described, pieces)
        tokens = np.empty(total + 1, np.uint32)
        _join(self._offsets, pieces, self._tokens, tokens)
        return self._offsets, tokens[:total]


def _scratch(last: Array, length: int) -> Array:
    """Working space: the last batch's, if that is long enough."""
    return last if length <= len(last) else np.empty(length * 9 // 8, last.dtype)


@bare
def _cut(data: Bytes, bounds: Indices, cuts: Indices, offsets: Ints) -> None:
    """A piece runs from one cut to the next, and so ends with its blank."""
    found, cuts[0] = np.uint64(1), 0
    for post in range(1, len(bounds)):
        last = bounds[post] - 1
        for at in range(bounds[post - 1], last, BYTES):
            blanks = bits(load(data, at) == _BLANK) & _ALL >> np.uint64(max(BYTES - (last - at), 0))
            while blanks:
                cuts[found] = at + lowest(blanks) + 1
                found, blanks = found + np.uint64(1), blanks & blanks - np.uint64(1)
        cuts[found] = bounds[post]
        offsets[post] = found
        found += np.uint64(1)


@bare
def _hash(octets: Keys, cuts: Indices, keys: Keys) -> None:
    for piece in range(len(cuts) - 1):
        at, left = np.uint64(cuts[piece]), np.int64(cuts[piece + 1] - cuts[piece])
        key = np.uint64(left) * GOLDEN_RATIO
        while True:
            low = octets[at] & _LOW_BYTES[np.uint64(np.minimum(left, 8))]
            high = octets[at + np.uint64(8)] & _LOW_BYTES[np.uint64(min(max(int(left) - 8, 0), 8))]
            key = folded_product(low ^ key, high ^ _SALT)
            if left <= 16:
                break
            at, left = at + np.uint64(16), left - 16
        keys[piece] = key


@bare
def _describe(numbers: Indices, described: Ints, pieces: Ints) -> int:
    total = 0
    for place in range(len(numbers)):
        pieces[place] = described[np.uint32(numbers[place])]
        total += pieces[place] >> 8 & 0xFFFFFF
    return total


@bare
def _join(offsets: Ints, pieces: Ints, stored: Array, tokens: Array) -> None:
    """`offsets` comes counting pieces, and leaves counting tokens."""
    written = start = 0
    for post in range(1, len(offsets)):
        pending, quoted, previous = BREAK, 0, 0
        for place in range(start, offsets[post]):
            piece = pieces[np.uint64(place)]
            first, count = piece >> 32, piece >> 8 & 0xFFFFFF
            quoted |= QUOTED * ((previous & SAYS_QT != 0) & (piece & IS_HANDLE != 0))
            if count > 1:
                for token in range(count):
                    tokens[np.uint64(written + token)] = stored[np.uint64(first + token)] | quoted
                first = stored[np.uint64(first)]
            tokens[np.uint64(written)] = first | quoted | pending
            pending, previous = piece & BREAK | pending * (count == 0), piece
            written += count
        start, offsets[post] = offsets[post], written
