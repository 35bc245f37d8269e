"""Finding posts that several people pasted, whole or with a few words changed.

Each post has a *sketch*, with one of 128 bits set for each of its stems, and a few *marks*: its
pairs of stems with the least hash (Broder 1997). Copies nearly always share a mark, which brings
them together, and their sketches then show whether they are alike as a whole.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys
from ..compiled.hashing import FNV_PRIME, GOLDEN_RATIO
from ..compiled.kernels import bare, inline
from ..compiled.lanes import prefetch
from .tokens import PART, QUOTED, Tokens

MIN_WORDS = 6  # shorter texts are anybody's
LIKENESS = 0.65  # of the longer post's stems, the share that must be in both
FEWEST_SHARED = 8  # stems; or all but one, in a shorter post
FREE = 2  # people who may share a text, as happens by chance
MEMORY = 250_000  # posts, within which a stream's copies are found
HELD = 5_000  # posts, for which a pasted text keeps its slot against any other

_MARKS, _SLOTS = 4, 1 << 19
_HALF = np.uint64(32)  # bits
_SLOT = np.dtype(
    [(name, np.uint64) for name in ("low", "high")]
    + [("serial", np.int64), ("author", np.uint32), ("earlier", np.int32)]
)


class Fingerprints(NamedTuple):
    sketches: Keys  # posts × 2; all 0 for a post that cannot be a copy
    marks: Array  # uint32, posts × 4

    @classmethod
    def of(cls, tokens: Tokens, reposts: Bools) -> "Fingerprints":
        """A platform's reposts are open about being copies."""
        sketches = np.empty((len(tokens), 2), np.uint64)
        marks = np.empty((len(tokens), _MARKS), np.uint32)
        _fingerprint(tokens.offsets, tokens.stems, tokens.flags, tokens.keys, sketches, marks)
        sketches[reposts] = 0
        return cls(sketches, marks)

    def columns(self) -> dict[str, pa.Array]:
        lists = (pa.FixedSizeListArray.from_arrays(part.ravel(), part.shape[1]) for part in self)
        return dict(zip(self._fields, lists, strict=True))

    @classmethod
    def in_table(cls, posts: pa.Table) -> "Fingerprints":
        lists = (posts[name].combine_chunks() for name in cls._fields)
        return cls(*(np.array(part.flatten()).reshape(len(posts), -1) for part in lists))


class RecentCopies:
    """Counts, for each post of a stream, the people who posted its text before: up to `FREE`.

    >>> from hustings.models.text import Analyzer
    >>> slogan = "Count every legal ballot, and stop the great steal"
    >>> tokens = Analyzer().analyze([slogan, slogan, "Rain tonight", slogan + " folks", slogan])
    >>> prints = Fingerprints.of(tokens, np.zeros(5, bool))
    >>> RecentCopies().find(prints, np.array([7, 7, 8, 9, 5], np.uint64), np.arange(5)).tolist()
    [0, 0, 0, 1, 2]
    """

    def __init__(self) -> None:
        self._slots = np.zeros(_SLOTS, _SLOT)

    def find(
        self, prints: Fingerprints, authors: Keys, serials: Ints, known: Array | None = None
    ) -> Array:
        """To take up a stream again, give its last `MEMORY` posts and their `known` counts."""
        earlier = np.zeros(len(authors), np.int8) if known is None else known.copy()
        _follow(self._slots, *prints, authors.astype(np.uint32), serials.copy(), earlier)
        return earlier


def shared(prints: Fingerprints, authors: Array) -> Bools:
    """The posts whose text several people have, the first among them too. Order plays no part."""
    low, high = prints.sketches.T
    posts = np.flatnonzero(low | high).astype(np.uint64)
    # Among posts with one mark, equal sketches then stand side by side.
    ties = (low * FNV_PRIME + high)[posts] * GOLDEN_RATIO >> _HALF
    posts = np.sort(ties << _HALF | posts).astype(np.uint32)
    sketches, people = prints.sketches.take(posts, 0), authors.take(posts).astype(np.int64)
    places, marked = np.arange(len(posts), dtype=np.uint64), np.zeros(len(posts), np.bool_)
    for marks in prints.marks.take(posts, 0).T:
        _mark_runs(np.sort(marks.astype(np.uint64) << _HALF | places), sketches, people, marked)
    found = np.zeros(len(authors), np.bool_)
    found[posts] = marked
    return found


@inline
def _bits(word: np.uint64) -> int:
    """The compiler turns this loop into one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@bare
def _alike(low: np.uint64, high: np.uint64, other_low: np.uint64, other_high: np.uint64) -> bool:
    both = _bits(low & other_low) + _bits(high & other_high)
    longer = max(_bits(low) + _bits(high), _bits(other_low) + _bits(other_high))
    return (both > LIKENESS * longer) & (both >= min(longer - 1, FEWEST_SHARED))


@bare
def _fingerprint(
    offsets: Ints, stems: Indices, flags: Bytes, keys: Keys, sketches: Keys, marks: Array
) -> None:
    for post in range(len(sketches)):
        low = high = last = np.uint64(0)
        first = second = third = fourth = ~np.uint64(0)
        words = 0
        for token in range(np.uint64(offsets[post]), np.uint64(offsets[post + 1])):
            words += flags[token] & QUOTED == 0
            if flags[token] & (PART | QUOTED):
                continue
            key = keys[np.uint32(stems[token])]
            low |= (key & np.uint64(1)) << (key >> np.uint64(58))
            high |= (~key & np.uint64(1)) << (key >> np.uint64(58))
            pair, last = (last * FNV_PRIME + key) * GOLDEN_RATIO, key
            first, second = min(first, pair), min(second, ~pair)
            pair *= GOLDEN_RATIO
            third, fourth = min(third, pair), min(fourth, ~pair)
        enough = np.uint64(words >= MIN_WORDS and _bits(low) + _bits(high) >= _MARKS)
        sketches[post, 0], sketches[post, 1] = low * enough, high * enough
        marks[post, 0], marks[post, 1], marks[post, 2], marks[post, 3] = (
            first,
            second,
            third,
            fourth,
        )


@bare
def _follow(
    slots: Array, sketches: Keys, marks: Array, authors: Array, serials: Ints, earlier: Array
) -> None:
    """A slot holds one recent post, so the last `MEMORY` posts are all the state there is."""
    for post in range(len(sketches)):
        low, high, takes = sketches[post, 0], sketches[post, 1], 0
        for mark in range(_MARKS * (low | high != 0)):
            prefetch(slots, marks[min(post + 8, len(marks) - 1), mark] % _SLOTS)
            slot = slots[marks[post, mark] % _SLOTS]
            age = serials[post] - slot["serial"]
            alike = (age <= MEMORY) & _alike(low, high, slot["low"], slot["high"])
            people = slot["earlier"] + (slot["author"] != authors[post])
            earlier[post] = max(earlier[post], min(people, FREE) * alike)
            takes |= (alike | (slot["earlier"] == 0) | (age > HELD)) << mark
        for mark in range(_MARKS):
            if takes >> mark & 1:
                slot = slots[marks[post, mark] % _SLOTS]
                slot["low"], slot["high"], slot["serial"] = low, high, serials[post]
                slot["author"], slot["earlier"] = authors[post], earlier[post]


@bare
def _mark_runs(keys: Keys, sketches: Keys, authors: Ints, found: Bools) -> None:
    """Mark each run of posts that have one mark and are alike, unless one person wrote it all.

    A key is a mark and then a post's number.
    """
    start, several, end = 0, False, len(keys) - 1
    for at in range(1, len(keys) + 1):
        last, post = np.uint32(keys[at - 1]), np.uint32(keys[min(at, end)])
        prefetch(sketches, np.uint32(keys[min(at + 16, end)]))
        same_mark = at <= end and (keys[at] ^ keys[at - 1]) >> _HALF == 0
        if same_mark and _alike(
            sketches[post, 0], sketches[post, 1], sketches[last, 0], sketches[last, 1]
        ):
            several |= authors[post] != authors[last]
            continue
        for member in range(start, at if several else start):
            found[np.uint32(keys[member])] = True
        start, several = at, False
