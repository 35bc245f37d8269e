"""Readable words for stems, but only for stems that are in common use."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys, grown
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare
from .tokens import REPEAT, Tokens

TRACKED_STEMS = 1_000_000
MIN_POSTS = 3


class Spellings:
    """Numbers and spells a stem once `MIN_POSTS` posts have used it.

    A word that one person wrote once may be a name or an address, so it is never written down.
    `common` is what earlier calls of `observe` returned.

    >>> from hustings.models.text import Analyzer
    >>> tokens = Analyzer().analyze(["voting rights", "voting day", "voted"])
    >>> spellings = Spellings()
    >>> numbers, new = spellings.observe(tokens)
    >>> numbers.tolist(), spellings.spell(tokens.keys)
    ([0, -1, -1], ['voting', None, None])
    """

    def __init__(self, common: pa.Table | None = None) -> None:
        self._stems = KeyTable()
        self._keys: Keys = np.zeros(0, np.uint64)
        self._posts: Ints = np.zeros(0, np.int64)
        self._numbers: Ints = np.zeros(0, np.int64)
        self._words: Array = np.zeros(0, object)
        self._next_number = 0
        if common:
            rows = self._rows(common["key"].to_numpy())
            self._posts[rows] = MIN_POSTS
            self._numbers[rows] = common["number"].to_numpy()
            self._words[rows] = common["word"].to_pylist()
            self._next_number = int(common["number"].to_numpy().max()) + 1

    def observe(self, tokens: Tokens) -> tuple[Ints, pa.Table]:
        """Count these posts. Returns a number or -1 per stem, and the stems that became common."""
        if len(self._stems) > TRACKED_STEMS:
            self._forget_rare()
        rows = self._rows(tokens.keys)
        before = self._posts[rows]
        after = before.copy()
        _count_posts(tokens.stems, tokens.flags, after)
        self._posts[rows] = after
        new = np.flatnonzero((before < MIN_POSTS) & (after >= MIN_POSTS))
        numbers, words = self._next_number + np.arange(len(new)), tokens.words.take(new)
        self._next_number += len(new)
        self._numbers[rows[new]], self._words[rows[new]] = numbers, words.to_pylist()
        return (
            np.where(after >= MIN_POSTS, self._numbers[rows], -1),
            pa.table({"number": numbers, "key": tokens.keys[new], "word": words}),
        )

    def spell(self, keys: Keys) -> list[str | None]:
        rows = self._stems.find(keys).tolist()
        return [(self._words[row] or None) if row >= 0 else None for row in rows]

    def _rows(self, keys: Keys) -> Indices:
        rows = self._stems.add(keys)
        self._keys, self._posts, self._numbers, self._words = (
            grown(column, len(self._stems))
            for column in (self._keys, self._posts, self._numbers, self._words)
        )
        self._keys[rows] = keys
        return rows

    def _forget_rare(self) -> None:
        """Keep the most used quarter. Halving their counts lets words that fell silent go too."""
        kept = np.argsort(-self._posts, kind="stable")[: TRACKED_STEMS // 4]
        kept = kept[self._posts[kept] >= MIN_POSTS]
        self._keys, self._numbers = self._keys[kept], self._numbers[kept]
        self._words, self._posts = self._words[kept], np.maximum(self._posts[kept] // 2, MIN_POSTS)
        self._stems = KeyTable()
        self._stems.add(self._keys)


@bare
def _count_posts(stems: Indices, flags: Bytes, uses: Ints) -> None:
    for token in range(len(stems)):
        uses[np.uint32(stems[token])] += flags[token] & REPEAT == 0
