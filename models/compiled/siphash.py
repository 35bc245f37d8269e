"""SipHash-2-4 (Aumasson and Bernstein, 2012) over a whole column of strings."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Indices, Keys
from .hashing import account_span, lower_case
from .kernels import bare, inline
from .strings import string_buffers

Word = np.uint64
_INITIAL = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)


def siphash(strings: pa.Array | pa.ChunkedArray, key: bytes, *, accounts: bool = False) -> Keys:
    """Each string's hash under a 16-byte key. Accounts ignore ASCII case and a leading `@`."""
    hashes = np.empty(len(strings), np.uint64)
    start = _INITIAL ^ np.tile(np.frombuffer(key, "<u8"), 2)
    _hash_each(*string_buffers(strings), start, accounts, hashes)
    return hashes


@inline
def _rotated(word: Word, bits: int) -> Word:
    return word << Word(bits) | word >> Word(64 - bits)


@bare
def _mixed(a: Word, b: Word, c: Word, d: Word, rounds: int) -> tuple[Word, Word, Word, Word]:
    for _ in range(rounds):
        a, c = a + b, c + d
        b, d = _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        c, a = c + b, _rotated(a, 32) + d
        b, d = _rotated(b, 17) ^ c, _rotated(d, 21) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


@bare
def _hash_each(data: Bytes, offsets: Indices, initial: Keys, accounts: bool, hashes: Keys) -> None:
    for row in range(len(hashes)):
        start, end = int(np.int64(offsets[row])), int(np.int64(offsets[row + 1]))
        if accounts:
            start, end = account_span(data, start, end)
        a, b, c, d = initial[0], initial[1], initial[2], initial[3]
        for block in range(start, end + 1, 8):
            size = min(8, end - block)
            word = Word(end - start) << Word(56) if size < 8 else Word(0)
            for place in range(size):
                byte = data[Word(block + place)]
                word |= Word(lower_case(byte) if accounts else byte) << Word(8 * place)
            a, b, c, d = _mixed(a, b, c, d ^ word, 2)
            a ^= word
        a, b, c, d = _mixed(a, b, c ^ Word(0xFF), d, 4)
        hashes[row] = a ^ b ^ c ^ d
