"""Readable words for stems, but only for stems that are in common use."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Indices, Ints, Keys
from ..hashing import KeyTable, grown
from ..kernels import kernel
from .tokens import Tokens

TRACKED_STEMS = 1_000_000


class Spellings:
    """Learns a stem's spelling once `min_posts` posts have used it.

    A word that one person wrote once may be a name or an address, so it is never written down.

    >>> from hustings.models.text import Analyzer
    >>> tokens = Analyzer().analyze(["voting rights", "voting day"])
    >>> spellings = Spellings(min_posts=2)
    >>> spellings.observe(tokens)["word"].to_pylist()
    ['voting']
    >>> spellings.spell(tokens.keys)
    ['voting', None, None]
    """

    def __init__(self, min_posts: int = 3) -> None:
        self._min_posts = min_posts
        self._stems = KeyTable()
        self._keys: Keys = np.zeros(0, np.uint64)
        self._posts: Ints = np.zeros(0, np.int64)
        self._words: Array = np.zeros(0, object)

    def observe(self, tokens: Tokens) -> pa.Table:
        """Count these posts, and return the `key` and `word` of stems that became common."""
        if len(self._stems) > TRACKED_STEMS:
            self._forget_rare()
        numbers = self._number(tokens.keys)
        uses = np.zeros(len(numbers), np.int64)
        _count_posts(tokens.offsets, tokens.stems, uses)
        before = self._posts[numbers]
        self._posts[numbers] = before + uses
        new = np.flatnonzero((before < self._min_posts) & (before + uses >= self._min_posts))
        words = tokens.words.take(new)
        self._words[numbers[new]] = words.to_pylist()
        return pa.table({"key": tokens.keys[new], "word": words})

    def learn(self, keys: Keys, words: list[str]) -> None:
        """Take spellings that were found to be common before."""
        numbers = self._number(keys)
        self._posts[numbers] = self._min_posts
        self._words[numbers] = words

    def spell(self, keys: Keys) -> list[str | None]:
        numbers = self._stems.find(keys).tolist()
        return [(self._words[number] or None) if number >= 0 else None for number in numbers]

    def _number(self, keys: Keys) -> Indices:
        numbers = self._stems.add(keys)
        self._keys = grown(self._keys, len(self._stems))
        self._posts = grown(self._posts, len(self._stems))
        self._words = grown(self._words, len(self._stems))
        self._keys[numbers] = keys
        return numbers

    def _forget_rare(self) -> None:
        """Keep the most used quarter. Halving their counts lets words that fell silent go too."""
        kept = np.argsort(-self._posts, kind="stable")[: TRACKED_STEMS // 4]
        kept = kept[self._posts[kept] >= self._min_posts]
        self._keys, self._words = self._keys[kept], self._words[kept]
        self._posts = np.maximum(self._posts[kept] // 2, self._min_posts)
        self._stems = KeyTable()
        self._stems.add(self._keys)


@kernel
def _count_posts(offsets: Ints, stems: Indices, uses: Ints) -> None:
    last_post = np.full(len(uses), -1, np.int64)
    for post in range(len(offsets) - 1):
        for token in range(offsets[post], offsets[post + 1]):
            stem = stems[token]
            uses[stem] += last_post[stem] != post
            last_post[stem] = post
