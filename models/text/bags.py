"""Some of each post's words, without their order."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bytes, Indices, Ints
from ..compiled.kernels import bare
from .tokens import REPEAT, Tokens


class Bags(NamedTuple):
    """Post `i` is `words[offsets[i]:offsets[i + 1]]`: entries of some vocabulary, in any order."""

    offsets: Ints
    words: Indices

    @classmethod
    def of(cls, tokens: Tokens, numbers: Indices, barred: int, least: int = 0) -> "Bags":
        """The `numbers` of the tokens' stems, without -1 or tokens that have a `barred` flag.

        A post with fewer than `least` distinct ones is left empty.
        """
        offsets, words = np.zeros(len(tokens) + 1, np.int64), np.empty(len(tokens.stems), np.int32)
        _gather(tokens.offsets, tokens.stems, tokens.flags, numbers, barred, least, offsets, words)
        return cls(offsets, words[: offsets[-1]])

    def through(self, rows: Indices) -> "Bags":
        """The same posts in another vocabulary. Words whose row there is -1 are dropped."""
        words = rows[self.words]
        kept = np.concatenate(([0], np.cumsum(words >= 0)))
        return Bags(kept[self.offsets], words[words >= 0])


@bare
def _gather(
    bounds: Ints,
    stems: Indices,
    flags: Bytes,
    numbers: Indices,
    barred: int,
    least: int,
    offsets: Ints,
    words: Indices,
) -> None:
    for post in range(1, len(bounds)):
        kept, distinct = offsets[post - 1], 0
        for token in range(np.uint64(bounds[post - 1]), np.uint64(bounds[post])):
            words[np.uint64(kept)] = number = numbers[np.uint32(stems[token])]
            wanted = (number >= 0) & (flags[token] & barred == 0)
            kept += wanted
            distinct += wanted & (flags[token] & REPEAT == 0)
        offsets[post] = kept if distinct >= least else offsets[post - 1]
