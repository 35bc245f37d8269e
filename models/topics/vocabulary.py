"""Finds each word of a post in the memory's bounded vocabulary, and counts it there."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys
from ..compiled.kernels import bare, inline
from ..compiled.lanes import bits, filled, first_least, load, lowest, prefetch, store
from ..text.tokens import Bags
from .clusters import VOCABULARY, WAYS, Memory

LONGEST_LEAD = 40
# Early in a stream, a word that has come up a few times is rarer than it seems.
HEAD_START = 12_000.0
AHEAD = 12  # words, for the processor to fetch what they will need

ENTRY = np.dtype(
    [
        ("key", np.uint64),
        ("expected", np.float32),  # its uses in everyday language from before the stream
        ("usual", np.float32),  # its share of the words of politicians, or of seeds if more
        ("row", np.uint32),  # of the memory, where it was last seen; or any row
    ],
    align=True,
)


class Posts(NamedTuple):
    bags: Bags
    created_at: Ints
    entries: Array  # of `ENTRY`, for the batch's vocabulary


class Hand(NamedTuple):
    """The words of the post in hand."""

    rows: Array
    rarity: Array  # one over the word's rate in the stream
    usual: Array


@bare
def locate(keys: Keys, entries: Array) -> None:
    for entry in entries:
        entry.row = _row(keys, entry.key)


@inline
def take_up(
    memory: Memory, hand: Hand, posts: Posts, first: int, length: int, everyday: float
) -> None:
    """Fill the hand with the words from `first` on, of a stream of `everyday` words."""
    keys, uses, slots, followers, _, _ = memory
    words, entries, last = posts.bags.words, posts.entries, len(posts.bags.words) - 1
    for i in range(length):
        prefetch(entries, words[np.uint64(min(first + i + 2 * AHEAD, last))])
        soon = entries[np.uint32(words[np.uint64(min(first + i + AHEAD, last))])].row
        prefetch(keys, soon)
        prefetch(uses, soon)
        prefetch(slots, soon)
        prefetch(followers, soon)

        entry = entries[np.uint32(words[np.uint64(first + i)])]
        if keys[entry.row] != entry.key:
            entry.row = _admit(keys, uses, slots, entry.key)
        row = entry.row
        uses[row] = used = uses[row] + 1
        rarity = (everyday * (used + 2) + HEAD_START) / ((used + 2) * (used + entry.expected))
        hand.rows[i], hand.rarity[i], hand.usual[i] = row, rarity, entry.usual
        if i:
            _follow(followers, hand.rows[np.uint64(i - 1)], row)


@bare
def _admit(keys: Keys, uses: Indices, slots: Indices, key: np.uint64) -> int:
    """The word's row. A new word takes the row of the least used of its `WAYS` rivals."""
    row = _row(keys, key)
    if keys[row] != key:
        first = row // WAYS * WAYS
        row = first + first_least(load(uses, first))
        keys[row], uses[row] = key, 0
        store(slots, row, filled(np.int32(0)))
    return row


@inline
def _row(keys: Keys, key: np.uint64) -> int:
    """The word's row if it has one, and otherwise that of a rival."""
    first = np.int64(key % np.uint64(VOCABULARY // WAYS)) * WAYS
    return int(first + lowest(bits(load(keys, first) == key)) % WAYS)


@inline
def _follow(followers: Array, row: np.uint32, follower: np.uint32) -> None:
    """Boyer and Moore's majority vote on which word comes after this one."""
    leader, lead = followers[row, 0], followers[row, 1]
    followers[row, 0] = leader = leader + (lead == 0) * (follower - leader)
    followers[row, 1] = min(lead + 2 * (leader == follower) - 1, LONGEST_LEAD)
