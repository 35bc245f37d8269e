"""Analysed posts in columnar form."""

from collections.abc import Sequence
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
AS_LISTED = 128  # known to be the very word that the vocabulary gives for its stem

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

    def languages_at(self, places: Array) -> Array:
        """The language of each of these tokens."""
        languages: Array = self.languages[np.searchsorted(self.offsets, places, "right") - 1]
        return languages

    def filter(self, wanted: Bools) -> "Tokens":
        """Only the wanted posts. The vocabulary stays as it is."""
        if wanted.all():
            return self
        return self.take(np.flatnonzero(wanted))

    def take(self, posts: Ints) -> "Tokens":
        """These posts, in this order."""
        offsets = np.concatenate(([0], np.cumsum(self.lengths[posts])))
        stems, flags = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.uint8)
        _take(self.offsets, self.stems, self.flags, posts, stems, flags)
        return Tokens(offsets, stems, flags, self.keys, self.words, self.languages[posts])

    @classmethod
    def joined(cls, parts: Sequence["Tokens"]) -> "Tokens":
        """One after another. The vocabulary holds the stems that are used, and no others."""
        offsets = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]))
        stems, table, at = np.empty(offsets[-1], np.int32), KeyTable(), 0
        keys, words = [np.zeros(0, np.uint64)], [pa.array([], pa.string())]
        for part in parts:
            entries = np.zeros(len(part.keys), np.int32)
            _mark(part.stems, entries)
            used = np.flatnonzero(entries > 0)  # far quicker on booleans
            entries[used], firsts = table.meet(part.keys[used])
            keys.append(part.keys[used[firsts]])
            words.append(part.words.take(used[firsts]))
            _renumber(part.stems, entries, stems[at : (at := at + len(part.stems))])
        flags = np.concatenate([np.zeros(0, np.uint8), *(part.flags for part in parts)])
        flags &= ~np.uint8(AS_LISTED)
        languages = np.concatenate([np.zeros(0, np.int8), *(part.languages for part in parts)])
        return cls(offsets, stems, flags, np.concatenate(keys), pa.concat_arrays(words), languages)

    def replacing(self, chosen: Bools, others: "Tokens") -> "Tokens":
        """With the words of the chosen posts taken from `others`, which has only those posts."""
        places = np.argsort(np.argsort(chosen, kind="stable"))
        mixed = Tokens.joined([self.filter(~chosen), others]).take(places)
        return replace(mixed, languages=self.languages)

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


@bare
def _take(
    offsets: Ints, stems: Indices, flags: Bytes, posts: Ints, new_stems: Indices, new_flags: Bytes
) -> None:
    filled = np.uint64(0)
    for post in posts:
        for token in range(np.uint64(offsets[post]), np.uint64(offsets[post + 1])):
            new_stems[filled], new_flags[filled] = stems[token], flags[token]
            filled += np.uint64(1)


@bare
def _mark(stems: Indices, used: Indices) -> None:
    for stem in stems:
        used[np.uint32(stem)] = 1


@bare
def _renumber(stems: Indices, entries: Indices, renumbered: Indices) -> None:
    for token in range(len(stems)):
        renumbered[token] = entries[np.uint32(stems[token])]
