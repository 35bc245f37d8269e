"""Terms are runs of one to three stems. This finds them in posts, when fitting and streaming."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bytes, Floats, Indices, Ints, Keys
from ..compiled.hashing import GOLDEN_RATIO, KeyTable, gram_key
from ..compiled.kernels import bare, inline
from ..compiled.lanes import prefetch
from ..text.tokens import BREAK, QUOTED, REPEAT, Bags, Tokens
from .scale import UNIT

UNKNOWN = np.iinfo(np.int32).min
AHEAD = np.uint64(24)  # terms, for the processor to fetch their weights

# One bit per value of a key's top 21 bits. It fits the processor's cache, as the table does not,
# and most runs of words in a stream are not terms.
_SIEVE_BYTES = 1 << 18
_BYTE_SHIFT, _BIT_SHIFT = np.uint64(46), np.uint64(43)


class Vocabulary:
    """Finds the terms with these keys. Quoted words and foreign posts never count."""

    def __init__(self, keys: Keys, longest: int, once_per_post: bool) -> None:
        self.keys, self._longest, self._once_per_post = keys, longest, once_per_post
        self._table = KeyTable()
        self._table.add(keys)
        bits = np.zeros(8 * _SIEVE_BYTES, np.bool_)
        bits[keys >> _BIT_SHIFT] = True
        self._sieve = np.packbits(bits, bitorder="little")

    def find(self, keys: Keys) -> Indices:
        return self._table.find(keys)

    def match(self, tokens: Tokens) -> Bags:
        """Each post's terms."""
        found = list(self.by_length(tokens))
        posts = [np.repeat(np.arange(len(tokens)), np.diff(bags.offsets)) for bags in found]
        order = np.argsort(np.concatenate(posts), kind="stable")
        offsets = np.sum([bags.offsets for bags in found], axis=0)
        return Bags(offsets, np.concatenate([bags.words for bags in found])[order])

    def total(
        self, tokens: Tokens, table: Array, columns: Array | None = None
    ) -> tuple[Ints, Ints]:
        """As `add_up`. Without `columns`, every post uses the table's first."""
        columns = np.zeros(len(tokens), np.int64) if columns is None else columns
        return add_up(self.by_length(tokens), table, columns)

    def by_length(self, tokens: Tokens) -> Iterator[Bags]:
        """Each post's terms, in several parts."""
        once = self._once_per_post
        for own in _by_language(tokens):
            yield Bags.of(own, self._table.find(own.keys), QUOTED | REPEAT * once)
            for length in range(2, self._longest + 1):
                offsets, _, keys = _runs(own, length, self._sieve)
                terms = self._table.find(keys)
                _keep_terms(offsets, terms, once, np.zeros(len(self.keys) + 1, np.int32))
                yield Bags(offsets, terms[: offsets[-1]])


def in_table(weights: Floats) -> Array:
    """Terms × columns of weights, in whole units. NaN marks a term that a column does not know."""
    units = np.rint(weights.clip(-127, 127) * UNIT)
    units[np.isnan(units)] = UNKNOWN
    return np.ascontiguousarray(units, np.int32)


def add_up(parts: Iterable[Bags], table: Array, columns: Array) -> tuple[Ints, Ints]:
    """How many terms each post holds, and the sum of their weights, by its column of the table."""
    counts, sums = np.zeros((2, len(columns)), np.int64)
    for bags in parts:
        _add_up(bags, table, columns.astype(np.int64), counts, sums)
    return counts, sums


def spelt(tokens: Tokens, firsts: Array, length: int) -> pa.Array:
    """The runs that start at these tokens, as words."""
    words = (tokens.words.take(tokens.stems[firsts + at]) for at in range(length))
    return pc.binary_join_element_wise(*words, " ")


def grams(tokens: Tokens, length: int) -> tuple[Indices, Keys]:
    """The first token and the key of every run of this many stems."""
    everything = np.full(_SIEVE_BYTES, 0xFF, np.uint8)
    _, firsts, keys = zip(
        *(_runs(own, length, everything) for own in _by_language(tokens)), strict=True
    )
    return np.concatenate(firsts), np.concatenate(keys)


def _by_language(tokens: Tokens) -> Iterator[Tokens]:
    """For each language, the tokens with all other posts passed over, as if they were quoted.

    Each has keys of its own, since a name that two languages share may lean two ways.
    """
    if not tokens.languages.any():
        yield tokens
        return
    for language in range(tokens.languages.max(initial=0) + 1):
        flags, salt = tokens.flags.copy(), np.uint64(language * int(GOLDEN_RATIO) % 2**64)
        _quote(tokens.offsets, np.flatnonzero(tokens.languages != language), flags)
        yield replace(tokens, flags=flags, keys=tokens.keys ^ salt)


def _runs(tokens: Tokens, length: int, sieve: Bytes) -> tuple[Ints, Indices, Keys]:
    """Of those that pass the sieve: each post's offset, and their first tokens and keys."""
    offsets = np.zeros(len(tokens) + 1, np.int64)
    firsts, keys = np.empty(len(tokens.stems), np.int32), np.empty(len(tokens.stems), np.uint64)
    _sift(
        tokens.offsets,
        tokens.stems,
        tokens.flags,
        tokens.keys,
        length,
        sieve,
        offsets,
        firsts,
        keys,
    )
    return offsets, firsts[: offsets[-1]], keys[: offsets[-1]]


@inline
def _passes(sieve: Bytes, key: np.uint64) -> bool:
    return bool(sieve[key >> _BYTE_SHIFT] >> (key >> _BIT_SHIFT & np.uint64(7)) & np.uint64(1))


@bare
def _quote(offsets: Ints, posts: Ints, flags: Bytes) -> None:
    for post in posts:
        for token in range(offsets[post], offsets[post + 1]):
            flags[token] |= QUOTED


@bare
def _sift(
    bounds: Ints,
    stems: Indices,
    flags: Bytes,
    stem_keys: Keys,
    length: int,
    sieve: Bytes,
    offsets: Ints,
    firsts: Indices,
    keys: Keys,
) -> None:
    """Each run is written, then kept or not by a sum: a branch there cannot be predicted."""
    found = joined = 0
    before = np.uint64(0)  # the key of the run that is one stem shorter, and ends at the last token
    previous = np.uint64(0)
    for post in range(1, len(bounds)):
        for token in range(np.uint64(bounds[post - 1]), np.uint64(bounds[post])):
            stem, flag = stem_keys[np.uint32(stems[token])], flags[token]
            joined = (joined * (flag & BREAK == 0) + 1) * (flag & QUOTED == 0)
            key = stem if length == 1 else gram_key(before, stem)
            before, previous = gram_key(previous, stem) if length == 3 else stem, stem
            firsts[np.uint64(found)], keys[np.uint64(found)] = np.int64(token) + 1 - length, key
            found += (joined >= length) & _passes(sieve, key)
        offsets[post] = found


@bare
def _keep_terms(offsets: Ints, terms: Indices, once: bool, last_post: Indices) -> None:
    """In place, drop each -1, and if asked each term that its post has had before."""
    kept = start = 0
    for post in range(1, len(offsets)):
        for at in range(np.uint64(start), np.uint64(offsets[post])):
            terms[np.uint64(kept)] = term = terms[at]
            kept += (term >= 0) & (last_post[np.uint32(term + 1)] != post)
            last_post[np.uint32(term + 1)] = post * once
        start, offsets[post] = offsets[post], kept


@bare
def _add_up(bags: Bags, table: Array, columns: Ints, counts: Ints, sums: Ints) -> None:
    offsets, terms = bags
    last = np.uint64(len(terms) - 1)
    for post in range(len(counts)):
        count, total, column = 0, 0, np.uint64(columns[post])
        for at in range(np.uint64(offsets[post]), np.uint64(offsets[post + 1])):
            prefetch(table, np.uint32(terms[min(at + AHEAD, last)]))
            weight = table[np.uint32(terms[at]), column]
            count += weight != UNKNOWN
            total += weight * (weight != UNKNOWN)
        counts[post] += count
        sums[post] += total
