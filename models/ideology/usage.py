"""Who uses which terms, counted in whole numbers so that the order of posts cannot matter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Bytes, Floats, Indices, Ints, Keys
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare
from ..compiled.lanes import prefetch
from ..text.tokens import Bags, Tokens
from .terms import Vocabulary, grams, spelt

_WHOLE = 1 << 10  # one use
_DAMPED = np.rint(_WHOLE * (1 + np.log(np.arange(1, 1 << 14)))).astype(np.int64)
# What each further use adds.
_STEPS = np.diff(_DAMPED, prepend=0, append=_DAMPED[-1]).astype(np.uint32)
# `last` is the term's latest user, and `repeats` counts their uses.
_CELL = np.dtype([(name, np.uint32) for name in ("uses", "people", "last", "repeats")])
_COUNTERS = 1 << 22
_KEYS_PER_COUNTER = np.uint64(2**64 // _COUNTERS)


@dataclass(frozen=True)
class Usage:
    """What the politicians of a fit said: all that a later edition needs of their posts.

    Politician `i` used `terms[offsets[i]:offsets[i + 1]]`, once for each post that held the term.
    Those are numbers below `size`, in the lexicon.
    """

    offsets: Ints
    terms: Indices
    size: int
    lengths: tuple[int, ...]  # of terms, in words
    min_authors: int  # who must use a term
    until: int  # the last post's time, in microseconds: a stream's earlier ones are no news

    @property
    def bags(self) -> Bags:
        return Bags(self.offsets, self.terms)


class Sample(NamedTuple):
    """Posts, with an entry for each in every array.

    Their tokens stay in `parts`, which fit the processor's cache, and which `spread` maps over.
    """

    parts: list[Tokens]
    authors: Array  # a politician's number in the roster, or any key for a citizen
    lots: Array
    reposts: Bools
    spread: Callable[..., Iterable[Any]] = map

    def filter(self, wanted: Bools) -> "Sample":
        parts = self._over(lambda part, at: part.filter(wanted[at]))
        return Sample(
            parts, self.authors[wanted], self.lots[wanted], self.reposts[wanted], self.spread
        )

    def each(self, measure: Callable[[Tokens, slice], Sequence[Array]]) -> list[Array]:
        """Columns with an entry for each post, from those of each part and its place."""
        return [*map(np.concatenate, zip(*self._over(measure), strict=True))]

    def bags(self, vocabulary: Vocabulary) -> list[tuple[Bags, Array]]:
        """The terms of some posts, and the authors of those."""
        found = self._over(
            lambda part, at: [(b, self.authors[at]) for b in vocabulary.by_length(part)]
        )
        return [pair for pairs in found for pair in pairs]

    def _over(self, work: Callable[[Tokens, slice], Any]) -> list[Any]:
        bounds = np.cumsum([0, *map(len, self.parts)])
        return [*self.spread(work, self.parts, [slice(*pair) for pair in pairwise(bounds)])]


class Tally(NamedTuple):
    """Groups × terms. In `uses`, a person's `n` uses count as `1 + ln n`."""

    uses: Floats
    people: Array


def tally(parts: Iterable[tuple[Bags, Array]], groups: Array, shape: tuple[int, int]) -> Tally:
    """Count bags, each with its person's number. `groups` has each person's, or -1 for none."""
    bags, persons = zip(*parts, strict=True)
    bounds = np.cumsum([0, *(len(bag.words) for bag in bags)])
    starts = np.concatenate([bag.offsets[:-1] + at for bag, at in zip(bags, bounds, strict=False)])
    words, person = np.concatenate([bag.words for bag in bags]), np.concatenate(persons)
    # One group at a time, so that its cells stay in the processor's cache.
    keys = groups[person].astype(np.int64) << 32 | person + 1
    order, cells = np.argsort(keys), np.zeros(shape, _CELL)
    _count(order[keys[order] > 0], np.append(starts, len(words)), words, keys, _STEPS, cells)
    return Tally(cells["uses"] / _WHOLE, cells["people"])


def new_terms(
    known: Keys, posts: Sample, lengths: Sequence[int], least: int
) -> tuple[Keys, pa.Array, Array]:
    """The keys, spellings and languages of the unknown terms that the posts hold so many times.

    They are in order of key. Most runs of words are used once, and counting by part of the key
    spares those the table. So a few rarer ones, which share a counter, are among them.
    """
    table, counts = KeyTable(4 * len(known)), np.zeros(_COUNTERS, np.uint8)
    table.add(known)
    keys, spellings, languages = [known[:0]], [pa.array([], pa.string())], [np.zeros(0, np.int8)]
    for tokens, length in product(posts.parts, lengths):
        _count_keys(counts, grams(tokens, length)[1])
    for tokens, length in product(posts.parts, lengths):
        firsts, found = grams(tokens, length)
        _, new = table.meet(found[: _keep_repeated(counts, min(least, 255), firsts, found)])
        keys.append(found[new])
        spellings.append(spelt(tokens, firsts[new], length))
        languages.append(tokens.languages_at(firsts[new]))
    order = np.argsort(all_keys := np.concatenate(keys))
    return (
        all_keys[order],
        pa.concat_arrays(spellings).take(order),
        np.concatenate(languages)[order],
    )


def by_person(per_post: Sequence[Array], people: Array, size: int) -> Ints:
    """Exact, since the sums are whole numbers that a float holds."""
    return np.array([np.bincount(people, values, size) for values in per_post], np.int64)


@bare
def _count_keys(counts: Bytes, keys: Keys) -> None:
    for key in keys:
        counts[key // _KEYS_PER_COUNTER] += counts[key // _KEYS_PER_COUNTER] < 255


@bare
def _keep_repeated(counts: Bytes, least: int, firsts: Indices, keys: Keys) -> int:
    kept = np.uint64(0)
    for at in range(len(keys)):
        firsts[kept], keys[kept] = firsts[at], keys[at]
        kept += np.uint64(counts[keys[at] // _KEYS_PER_COUNTER] >= least)
    return int(np.int64(kept))


@bare
def _count(
    order: Ints, offsets: Ints, words: Indices, keys: Ints, steps: Array, cells: Array
) -> None:
    """The bags come person by person. A key holds the group, and the person's number plus one."""
    for place, bag in enumerate(order):
        prefetch(offsets, order[min(place + 8, len(order) - 1)])
        prefetch(words, offsets[order[min(place + 4, len(order) - 1)]])
        group, person = np.uint64(keys[bag] >> 32), np.uint32(keys[bag])
        for at in range(np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])):
            cell = cells[group, np.uint32(words[at])]
            before = np.uint32(cell["repeats"] * (cell["last"] == person))
            cell["last"], cell["repeats"] = person, before + 1
            cell["uses"] += steps[min(before, np.uint32(len(steps) - 1))]
            cell["people"] += before == 0
