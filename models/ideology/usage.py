"""Who uses which terms, counted in whole numbers so that the order of posts cannot matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Floats, Indices, Ints, Keys
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare
from ..compiled.lanes import prefetch
from ..text.tokens import Bags, Tokens
from .terms import grams, spelt

_WHOLE = 1 << 10  # one use
_DAMPED = np.rint(_WHOLE * (1 + np.log(np.arange(1, 1 << 14)))).astype(np.int64)
_STEPS = np.diff(_DAMPED, prepend=0, append=_DAMPED[-1]).astype(
    np.uint32
)  # what each further use adds
# `last` is the term's latest user, and `repeats` counts their uses.
_CELL = np.dtype([(name, np.uint32) for name in ("uses", "people", "last", "repeats")])
_TOP_BITS = np.uint64(42)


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


def common_terms(
    tokens: Tokens, lengths: Sequence[int], least: int
) -> tuple[Keys, pa.Array, Array]:
    """The keys, spellings and languages of the terms that these posts hold so many times."""
    keys, spellings, languages = [], [], []
    for length in lengths:
        firsts, found = grams(tokens, length)
        # Most runs of words are used once. Counting by part of the key spares them the table.
        cells = (found >> _TOP_BITS).view(np.int64)
        likely = np.flatnonzero((np.bincount(cells) >= least)[cells])
        numbers, examples = KeyTable().meet(found[likely])
        examples = likely[examples[np.bincount(numbers) >= least]]
        keys.append(found[examples])
        spellings.append(spelt(tokens, firsts[examples], length))
        languages.append(tokens.languages_at(firsts[examples]))
    return np.concatenate(keys), pa.concat_arrays(spellings), np.concatenate(languages)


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
