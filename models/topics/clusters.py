"""The memory of the Dirichlet process: a few arrays whose sizes never change.

A *cluster* is a group of similar posts, which may be a single post. It becomes a *topic*, with an
id, once enough recent posts have joined it. Word counts are kept by word: each word of a bounded
vocabulary has a few *slots*, for the clusters that use it most.
"""

from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Indices, Keys
from ..compiled.lanes import WIDTH

VOCABULARY = 1 << 15
WAYS = WIDTH  # how many rows of the vocabulary a word may take; the least used gives way
SLOTS = WIDTH
CLUSTER_BITS = 13  # a slot is `count << CLUSTER_BITS | cluster`, and 0 when free
CLUSTER_MASK = (1 << CLUSTER_BITS) - 1
ONE_USE = 1 << CLUSTER_BITS
CANDIDATES = 1024  # how many clusters without an id outlive a round of upkeep
NO_ID = 0

CLUSTER = np.dtype(
    [
        ("id", np.int64),  # `NO_ID` until it is a topic
        ("posts", np.float64),  # 0 for a free place
        ("words", np.float64),
        ("recent", np.float64),  # its posts, each weighted by the clock's `weight` at the time
        ("evidence", np.float64),  # the sum over its posts of their evidence per word
        ("novelty", np.float64),  # above 0 if most of its posts have words in sudden demand
        ("unclaimed", np.float64),  # above 0 if most of its posts have no known topic
        ("born_at", np.int64),
        ("first_post", np.int64),  # its place in the stream
    ]
)
CLOCK = np.dtype(
    [
        ("posts", np.int64),
        ("words", np.float64),  # the sum of `uses`, evicted words included
        ("weight", np.float64),  # of the next post; it grows, so that older posts count less
        ("recent", np.float64),  # the sum of those weights
        ("bar", np.float64),  # the recent posts that a cluster needs to become a topic
        ("next_id", np.int64),
        ("next_upkeep", np.int64),
        ("cursor", np.int64),  # where the search for a free cluster goes on
    ]
)


class Memory(NamedTuple):
    keys: Keys  # per row of the vocabulary: its stem
    uses: Indices  # per row: how many posts used it, halved now and then
    slots: Indices  # per row: `SLOTS` slots
    followers: Array  # per row: the row that tends to come next, and how far it leads; for labels
    clusters: Array  # of `CLUSTER`; the first is never used. `max_topics` leaves room for the rest
    clock: Array  # one `CLOCK`

    @classmethod
    def empty(cls, first_id: int) -> Self:
        clock = np.zeros(1, CLOCK)
        clock["weight"], clock["next_id"] = 1, first_id
        return cls(
            keys=np.zeros(VOCABULARY, np.uint64),
            uses=np.zeros(VOCABULARY, np.int32),
            slots=np.zeros((VOCABULARY, SLOTS), np.int32),
            followers=np.zeros((VOCABULARY, 2), np.int16),
            clusters=np.zeros(1 << CLUSTER_BITS, CLUSTER),
            clock=clock,
        )

    def numbers(self) -> dict[str, Array]:
        """The same memory, not a copy, as arrays of plain numbers."""
        return {
            name: array.view(np.int64).reshape(len(array), -1) if array.dtype.names else array
            for name, array in self._asdict().items()
        }
