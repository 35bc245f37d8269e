"""Analysed posts in columnar form."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare

# Bits of `Tokens.flags`.
BREAK = 1  # no n-gram may join this token to the one before it
HASHTAG = 2  # a whole hashtag, without its `#`
PART = 4  # a word cut out of the hashtag before it
QUOTED = 8  # somebody else's words, after `QT @name`
EMOJI = 16
CUT = 32  # a hashtag whose words follow it
REPEAT = 64  # the post has used this stem before

FOREIGN = -1  # in `Tokens.languages`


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
    languages: Array  # int8, per post: its place among the analyzer's languages, or `FOREIGN`

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def foreign(self) -> Bools:
        """Per post: whether it is in another language than the analyzer's."""
        foreign: Bools = self.languages == FOREIGN
        return foreign

    def filter(self, wanted: Bools) -> "Tokens":
        """Only the wanted posts. The vocabulary stays as it is."""
        if wanted.all():
            return self
        kept = np.repeat(wanted, self.lengths)
        offsets = np.concatenate(([0], np.cumsum(self.lengths[wanted])))
        stems, flags, languages = self.stems[kept], self.flags[kept], self.languages[wanted]
        return replace(self, offsets=offsets, stems=stems, flags=flags, languages=languages)

    def replacing(self, chosen: Bools, others: "Tokens") -> "Tokens":
        """With the words of the chosen posts taken from `others`, which has only those posts."""
        rest, lengths = self.filter(~chosen), self.lengths
        lengths[chosen] = others.lengths
        theirs = np.repeat(chosen, lengths)
        stems, flags = np.empty(len(theirs), np.int32), np.empty(len(theirs), np.uint8)
        stems[~theirs], stems[theirs] = rest.stems, others.stems + len(self.keys)
        flags[~theirs], flags[theirs] = rest.flags, others.flags
        # Each stem keeps one entry, and only if it is still used.
        used = np.flatnonzero(np.bincount(stems))
        keys = np.concatenate((self.keys, others.keys))
        entries = np.zeros(len(keys), np.int32)
        entries[used], firsts = KeyTable().meet(keys[used])
        words = pa.concat_arrays([self.words, others.words]).take(used[firsts])
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        return Tokens(offsets, entries[stems], flags, keys[used[firsts]], words, self.languages)

    def spell(self, post: int) -> list[str]:
        """One post's tokens as readable words."""
        stems = self.stems[self.offsets[post] : self.offsets[post + 1]]
        words: list[str] = self.words.take(stems).to_pylist()
        return words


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
