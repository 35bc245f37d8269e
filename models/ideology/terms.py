"""Terms are runs of one to three stems. This finds them in posts, when fitting and streaming."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bytes, Indices, Ints, Keys
from ..hashing import KeyTable, gram_key, probe
from ..kernels import bare, inline, kernel
from ..text.tokens import BREAK, QUOTED, Tokens

# One bit per value of a key's top 21 bits. It fits the processor's cache, as the table does not,
# and most runs of words in a stream are not terms.
_SIEVE_BYTES = 1 << 18
_BYTE_SHIFT, _BIT_SHIFT = np.uint64(46), np.uint64(43)


class Matches(NamedTuple):
    """Post `i` holds the terms `terms[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    terms: Indices


class Vocabulary:
    """Finds the terms with these keys. Quoted words are somebody else's, and never count."""

    def __init__(self, keys: Keys, longest: int, once_per_post: bool) -> None:
        self.keys, self._longest, self._once_per_post = keys, longest, once_per_post
        self._table = KeyTable()
        self._table.add(keys)
        bits = np.zeros(8 * _SIEVE_BYTES, np.bool_)
        bits[keys >> _BIT_SHIFT] = True
        self._sieve = np.packbits(bits, bitorder="little")

    def match(self, tokens: Tokens) -> Matches:
        terms = np.empty(self._longest * len(tokens.stems) + 1, np.int32)
        counts, _ = self._scan(tokens, terms, np.zeros(0, np.int64))
        offsets = np.concatenate(([0], np.cumsum(counts)))
        return Matches(offsets, terms[: offsets[-1]])

    def total(self, tokens: Tokens, weights: Ints) -> tuple[Ints, Ints]:
        """How many terms each post holds, and the sum of their weights."""
        return self._scan(tokens, np.empty(self._most_runs(tokens), np.int32), weights)

    def _most_runs(self, tokens: Tokens) -> int:
        return self._longest * int(tokens.lengths.max(initial=0)) + 1

    def _scan(self, tokens: Tokens, terms: Indices, weights: Ints) -> tuple[Ints, Ints]:
        counts, sums = np.empty((2, len(tokens)), np.int64)
        _match(
            tokens.offsets,
            tokens.stems,
            tokens.flags,
            tokens.keys,
            self._table.find(tokens.keys),
            self._table.slots,
            self._sieve,
            self._longest,
            self._once_per_post,
            weights,
            np.zeros(len(self.keys) + 1, np.int32),
            np.empty(self._most_runs(tokens), np.uint64),
            terms,
            counts,
            sums,
        )
        return counts, sums


@inline
def _sifted(sieve: Bytes, key: np.uint64) -> int:
    return int(np.int64(sieve[key >> _BYTE_SHIFT] >> (key >> _BIT_SHIFT & np.uint64(7)))) & 1


@bare
def _match(
    offsets: Ints,
    stems: Indices,
    flags: Bytes,
    keys: Keys,
    singles: Indices,
    slots: Keys,
    sieve: Bytes,
    longest: int,
    once: bool,
    weights: Ints,
    last_post: Indices,
    runs: Keys,
    terms: Indices,
    counts: Ints,
    sums: Ints,
) -> None:
    """List every post's terms; or, given weights, sum them and reuse the list for the next post.

    Each candidate is written, then kept or not by a sum: a branch there cannot be predicted.
    """
    found, mark = 0, np.int32(once)
    for post in range(1, len(offsets)):
        start, waiting, joined, total = found, 0, 0, 0
        previous = pair = np.uint64(0)
        for token in range(offsets[post - 1], offsets[post]):
            flag, stem = flags[np.uint64(token)], np.uint32(stems[np.uint64(token)])
            if flag & QUOTED:
                break
            term, key = singles[stem], keys[stem]
            terms[np.uint64(found)] = term
            found += (term >= 0) & (last_post[np.uint32(term + 1)] != post)
            last_post[np.uint32(term + 1)] = post * mark

            joined = (joined + 1) * (flag & BREAK == 0)
            if longest == 3:
                runs[np.uint64(waiting)] = triple = gram_key(pair, key)
                waiting += (joined >= 2) & _sifted(sieve, triple)
            if longest >= 2:
                runs[np.uint64(waiting)] = pair = gram_key(previous, key)
                waiting += (joined >= 1) & _sifted(sieve, pair)
            previous = key
        for run in range(waiting):
            term = np.int32(probe(slots, runs[run]))
            terms[np.uint64(found)] = term
            found += (term >= 0) & (last_post[np.uint32(term + 1)] != post)
            last_post[np.uint32(term + 1)] = post * mark
        counts[post - 1] = found - start
        if len(weights):
            for at in range(found):
                total += weights[np.uint32(terms[np.uint64(at)])]
            found = 0
        sums[post - 1] = total


def grams(tokens: Tokens, length: int) -> tuple[Ints, Keys]:
    """The first token and the key of every run of this many stems."""
    firsts, keys = np.empty(len(tokens.stems), np.int64), np.empty(len(tokens.stems), np.uint64)
    found = _grams(tokens.keys[tokens.stems], tokens.flags, length, firsts, keys)
    return firsts[:found], keys[:found]


@kernel
def _grams(stems: Keys, flags: Bytes, length: int, firsts: Ints, keys: Keys) -> int:
    found = 0
    for first in range(len(stems) - length + 1):
        key, barred = stems[first], flags[first] & QUOTED
        for last in range(first + 1, first + length):
            key = gram_key(key, stems[last])
            barred |= flags[last] & (BREAK | QUOTED)
        if not barred:
            firsts[found], keys[found] = first, key
            found += 1
    return found
