"""Who uses which terms, counted in whole numbers so that the order of posts cannot matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Floats, Indices, Ints, Keys
from ..compiled.hashing import KeyTable
from ..compiled.kernels import bare
from ..text.tokens import Bags, Tokens
from .terms import grams, spelt

_WHOLE = 1 << 10  # one use
_DAMPED = np.rint(_WHOLE * (1 + np.log(np.arange(1, 1 << 14)))).astype(np.int64)
_STEPS = np.diff(_DAMPED, prepend=0, append=_DAMPED[-1])  # what each further use adds
_CELL_SHIFT = np.uint64(42)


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
    """Terms × groups. In `uses`, a person's `n` uses count as `1 + ln n`."""

    uses: Floats
    people: Array


def tally(parts: Iterable[tuple[Bags, Array]], groups: Array, shape: tuple[int, int]) -> Tally:
    """Count bags, each with its person's number. `groups` has each person's, or -1 for none."""
    bags, persons = zip(*parts, strict=True)
    bounds = np.cumsum([0, *(len(bag.words) for bag in bags)])
    starts = np.concatenate([bag.offsets[:-1] + at for bag, at in zip(bags, bounds, strict=False)])
    words, person = np.concatenate([bag.words for bag in bags]), np.concatenate(persons)
    order = np.argsort(person)
    cells, last = np.zeros((*shape, 2), np.int64), np.full((shape[0], 2), -1, np.int32)
    offsets, person = np.append(starts, len(words)), person.astype(np.int64)
    _count(order, offsets, words, person, groups.astype(np.int64), _STEPS, last, cells)
    return Tally(cells[..., 0] / _WHOLE, cells[..., 1])


def common_terms(tokens: Tokens, lengths: Sequence[int], least: int) -> tuple[Keys, pa.Array]:
    """The keys and spellings of the terms that these posts hold at least so many times."""
    keys, spellings = [], []
    for length in lengths:
        firsts, found = grams(tokens, length)
        # Most runs of words are used once. Counting by part of the key spares them the table.
        cells = (found >> _CELL_SHIFT).view(np.int64)
        likely = np.flatnonzero((np.bincount(cells) >= least)[cells])
        numbers, examples = KeyTable().meet(found[likely])
        examples = likely[examples[np.bincount(numbers) >= least]]
        keys.append(found[examples])
        spellings.append(spelt(tokens, firsts[examples], length))
    return np.concatenate(keys), pa.concat_arrays(spellings)


@bare
def _count(
    order: Ints,
    offsets: Ints,
    words: Indices,
    persons: Ints,
    groups: Ints,
    steps: Ints,
    last: Indices,
    cells: Ints,
) -> None:
    """The bags come person by person. `last` holds a term's latest user, and their uses so far."""
    for bag in order:
        person = persons[bag]
        group = groups[person]
        if group < 0:
            continue
        for at in range(np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])):
            term = np.uint32(words[at])
            before = last[term, 1] * (last[term, 0] == person)
            last[term, 0], last[term, 1] = person, before + 1
            cells[term, group, 0] += steps[min(before, len(steps) - 1)]
            cells[term, group, 1] += before == 0
