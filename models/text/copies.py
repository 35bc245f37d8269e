"""Finding posts that several people pasted, whole or with a few words changed.

Each post has a *sketch*, with one of 64 bits set for each of its stems, and a few *marks*: its
runs of three stems with the least hash (Broder 1997). Copies nearly always share a mark, which
brings them together, and their sketches then show whether they are alike as a whole.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys
from ..compiled.hashing import FNV_PRIME, GOLDEN_RATIO, gram_key
from ..compiled.kernels import bare, inline
from ..compiled.lanes import prefetch
from .tokens import PART, QUOTED, Tokens

MARKS = 3
LIKENESS = 0.65  # of the bits in either sketch, the share that must be in both
MIN_WORDS = 6  # shorter texts are anybody's
FREE = 2  # people who may share a text, as happens by chance
MEMORY = 250_000  # posts, within which a stream's copies are found
_SLOTS = 1 << 20
_SLOT = np.dtype(
    [("sketch", np.uint64), ("serial", np.int64), ("author", np.uint32), ("earlier", np.int32)]
)


class Fingerprints(NamedTuple):
    sketches: Keys  # 0 for a post that cannot be a copy
    marks: Array  # uint32, posts × `MARKS`

    @classmethod
    def of(cls, tokens: Tokens, reposts: Bools) -> "Fingerprints":
        """A platform's reposts are open about being copies."""
        sketches = np.empty(len(tokens), np.uint64)
        marks = np.empty((len(tokens), MARKS), np.uint32)
        _fingerprint(tokens.offsets, tokens.stems, tokens.flags, tokens.keys, sketches, marks)
        sketches[reposts] = 0
        return cls(sketches, marks)

    def columns(self) -> dict[str, pa.Array]:
        marks = pa.FixedSizeListArray.from_arrays(self.marks.ravel(), MARKS)
        return {"sketch": pa.array(self.sketches), "marks": marks}

    @classmethod
    def in_table(cls, posts: pa.Table) -> "Fingerprints":
        marks = posts["marks"].combine_chunks().flatten()
        return cls(np.array(posts["sketch"]), np.array(marks).reshape(-1, MARKS))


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

    def find(self, prints: Fingerprints, authors: Keys, serials: Ints) -> Array:
        earlier = np.zeros(len(authors), np.int8)
        _follow(self._slots, *prints, authors.astype(np.uint32), serials.copy(), True, earlier)
        return earlier

    def recall(self, prints: Fingerprints, authors: Keys, serials: Ints, earlier: Array) -> None:
        """Take up a stream again, from its last `MEMORY` posts and what was found of them."""
        _follow(
            self._slots, *prints, authors.astype(np.uint32), serials.copy(), False, earlier.copy()
        )


def shared(prints: Fingerprints, authors: Array) -> Bools:
    """The posts whose text several people have, the first among them too. Order plays no part."""
    found, authors = np.zeros(len(authors), np.bool_), authors.astype(np.int64)
    ties = prints.sketches * GOLDEN_RATIO >> np.uint64(32)
    for marks in prints.marks.T:
        keys = marks.astype(np.uint64) << np.uint64(32) | ties
        _mark_runs(np.argsort(keys), keys, prints.sketches, authors, found)
    return found


@inline
def _bits(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@inline
def _alike(first: np.uint64, second: np.uint64) -> bool:
    return _bits(first & second) > LIKENESS * _bits(first | second)


@bare
def _fingerprint(
    offsets: Ints, stems: Indices, flags: Bytes, keys: Keys, sketches: Keys, marks: Array
) -> None:
    for post in range(len(sketches)):
        sketch = last = pair = np.uint64(0)
        first = second = third = ~np.uint64(0)
        words = own = 0
        for token in range(np.uint64(offsets[post]), np.uint64(offsets[post + 1])):
            own += flags[token] & QUOTED == 0
            if flags[token] & (PART | QUOTED):
                continue
            key = keys[np.uint32(stems[token])]
            sketch |= np.uint64(1) << (key >> np.uint64(58))
            run, pair, last = gram_key(pair, key), last * FNV_PRIME + key, key
            words += 1
            if words >= 3:
                first = min(first, run)
                second = min(second, run * GOLDEN_RATIO)
                third = min(third, run << np.uint64(32) | run >> np.uint64(32))
        sketches[post] = sketch if words >= 3 and own >= MIN_WORDS else 0
        marks[post, 0], marks[post, 1], marks[post, 2] = first, second, third


@bare
def _follow(
    slots: Array,
    sketches: Keys,
    marks: Array,
    authors: Array,
    serials: Ints,
    judge: bool,
    earlier: Array,
) -> None:
    """A slot holds only its latest post, so the last `MEMORY` posts are all the state there is."""
    for post in range(len(sketches)):
        for mark in range(MARKS * judge):
            prefetch(slots, marks[min(post + 8, len(marks) - 1), mark] % _SLOTS)
            slot = slots[marks[post, mark] % _SLOTS]
            if serials[post] - slot["serial"] <= MEMORY and _alike(slot["sketch"], sketches[post]):
                people = slot["earlier"] + (slot["author"] != authors[post])
                earlier[post] = max(earlier[post], min(people, FREE))
        for mark in range(MARKS * (sketches[post] != 0)):
            slot = slots[marks[post, mark] % _SLOTS]
            slot["sketch"], slot["serial"] = sketches[post], serials[post]
            slot["author"], slot["earlier"] = authors[post], earlier[post]


@bare
def _mark_runs(order: Ints, keys: Keys, sketches: Keys, authors: Ints, found: Bools) -> None:
    """Mark each run of posts that have one mark and are alike, unless one person wrote it all."""
    start, several = 0, False
    for at in range(1, len(order) + 1):
        last, post = order[at - 1], order[min(at, len(order) - 1)]
        same_mark = at < len(order) and (keys[post] ^ keys[last]) >> np.uint64(32) == 0
        if same_mark and _alike(sketches[post], sketches[last]):
            several |= authors[post] != authors[last]
            continue
        for member in range(start, at if several else start):
            found[order[member]] = True
        start, several = at, False
