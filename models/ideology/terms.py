"""Terms are runs of one to three stems. This finds them in posts, when fitting and streaming."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bytes, Indices, Ints, Keys
from ..hashing import KeyTable, gram_key, probe
from ..kernels import kernel
from ..text.tokens import BREAK, QUOTED, Tokens


class Matches(NamedTuple):
    """Post `i` holds the terms `terms[offsets[i]:offsets[i + 1]]`."""

    offsets: Ints
    terms: Indices


class Vocabulary:
    def __init__(self, keys: Keys, longest: int, once_per_post: bool) -> None:
        self.keys, self.longest, self.once_per_post = keys, longest, once_per_post
        self._table = KeyTable()
        self._table.add(keys)

    def match(self, tokens: Tokens) -> Matches:
        offsets = np.zeros(len(tokens) + 1, np.int64)
        terms = np.empty(self.longest * len(tokens.stems), np.int32)
        _match(
            tokens.offsets,
            tokens.stems,
            tokens.flags,
            tokens.keys,
            self._table.slots,
            self.longest,
            self.once_per_post,
            np.zeros(len(self.keys), np.int32),
            offsets,
            terms,
        )
        return Matches(offsets, terms[: offsets[-1]])


@kernel
def _match(
    offsets: Ints,
    stems: Indices,
    flags: Bytes,
    keys: Keys,
    slots: Keys,
    longest: int,
    once: bool,
    seen: Indices,
    ends: Ints,
    terms: Indices,
) -> None:
    found = 0
    for post in range(1, len(offsets)):
        for first in range(offsets[post - 1], offsets[post]):
            if flags[first] & QUOTED:
                break
            key = keys[stems[first]]
            for last in range(first, min(first + longest, offsets[post])):
                if last > first:
                    if flags[last] & BREAK:
                        break
                    key = gram_key(key, keys[stems[last]])
                term = probe(slots, key)
                if term >= 0 and not (once and seen[term] == post):
                    seen[term] = post
                    terms[found] = term
                    found += 1
        ends[post] = found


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
