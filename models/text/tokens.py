"""Analysed posts in columnar form."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bools, Bytes, Indices, Ints, Keys

# Bits of `Tokens.flags`.
BREAK = 1  # no n-gram may join this token to the one before it
HASHTAG = 2  # a whole hashtag, without its `#`
PART = 4  # a word cut out of the hashtag before it
QUOTED = 8  # somebody else's words, after `QT @name`
EMOJI = 16
CUT = 32  # a hashtag whose words follow it
REPEAT = 64  # the post has used this stem before


@dataclass(frozen=True)
class Tokens:
    """The stems of many posts, in order, without stop words.

    Post `i` is `stems[offsets[i]:offsets[i + 1]]`. Each entry points into the batch's own small
    vocabulary, so whoever needs something per stem looks it up once per batch, not per token.
    """

    offsets: Ints
    stems: Indices
    flags: Bytes
    keys: Keys  # per vocabulary entry: the stem's hash, the same in every process
    words: pa.StringArray  # per vocabulary entry: a readable word with that stem

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def filter(self, wanted: Bools) -> "Tokens":
        """Only the wanted posts. The vocabulary stays as it is."""
        if wanted.all():
            return self
        kept = np.repeat(wanted, self.lengths)
        offsets = np.concatenate(([0], np.cumsum(self.lengths[wanted])))
        return replace(self, offsets=offsets, stems=self.stems[kept], flags=self.flags[kept])

    def spell(self, post: int) -> list[str]:
        """One post's tokens as readable words."""
        stems = self.stems[self.offsets[post] : self.offsets[post + 1]]
        words: list[str] = self.words.take(stems).to_pylist()
        return words
