"""What the live topics are about: their most telling words, and how alike they are."""

from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Indices, Ints
from ..kernels import kernel
from .clusters import CLUSTER_BITS, CLUSTER_MASK, NO_ID, SLOTS, Memory
from .topic import TOP_WORDS


class Profiles(NamedTuple):
    clusters: Ints  # those that are topics, largest first; the other fields follow this order
    top_rows: Indices  # per topic: `TOP_WORDS` words, the most telling first, padded with -1
    products: Array  # per pair, below the diagonal and on it: the product of their word counts

    @classmethod
    def of(cls, memory: Memory, least: int = 1) -> Self:
        """Counts below `least` are passed over, which saves time."""
        topics = np.flatnonzero(memory.clusters["id"] != NO_ID)
        topics = topics[np.argsort(-memory.clusters["posts"][topics], kind="stable")]
        places = np.full(len(memory.clusters), -1, np.int32)
        places[topics] = np.arange(len(topics))
        top_rows = np.full((len(topics), TOP_WORDS), -1, np.int32)
        telling = np.zeros(top_rows.shape, np.float32)
        products = np.zeros((len(topics), len(topics)), np.float32)
        _survey(memory, places, least, top_rows, telling, products)
        return cls(topics, top_rows, products)

    def twins(self, similarity: float) -> list[tuple[int, int]]:
        """Each cluster whose cosine with a larger one exceeds `similarity`, and the closest."""
        if len(self.clusters) < 2:
            return []
        lengths = np.sqrt(self.products.diagonal()) + 1e-9
        cosines = self.products / lengths
        np.fill_diagonal(cosines, 0)
        found = cosines.max(axis=1) > similarity * lengths
        larger = self.clusters[cosines[found].argmax(axis=1)]
        return list(zip(self.clusters[found].tolist(), larger.tolist(), strict=True))


@kernel
def _survey(
    memory: Memory, places: Indices, least: int, top_rows: Indices, telling: Array, products: Array
) -> None:
    uses, slots, clock = memory.uses, memory.slots, memory.clock
    held, counts = np.empty(SLOTS, np.int32), np.empty(SLOTS, np.float32)
    for row in range(len(slots)):
        found = largest = 0
        for slot in range(SLOTS):
            largest = max(largest, slots[row, slot])
        if largest >> CLUSTER_BITS < least:
            continue
        for slot in range(SLOTS):
            held[found] = places[slots[row, slot] & CLUSTER_MASK]
            counts[found] = slots[row, slot] >> CLUSTER_BITS
            found += (held[found] >= 0) & (counts[found] >= least)
        if not found:
            continue
        # Inverse document frequency, taking ten words for a post.
        weight = np.log(1 + clock[0].words / 10 / (uses[row] + 1)) ** 2
        for i in range(found):
            topic, count = held[i], counts[i]
            for j in range(i + 1):
                products[max(topic, held[j]), min(topic, held[j])] += weight * count * counts[j]
            # Frequent in the topic, and seldom used elsewhere.
            score, rank = count * np.sqrt(count / (max(uses[row], count) + 5)), TOP_WORDS
            while rank > 0 and score > telling[topic, rank - 1]:
                rank -= 1
                if rank + 1 < TOP_WORDS:
                    telling[topic, rank + 1] = telling[topic, rank]
                    top_rows[topic, rank + 1] = top_rows[topic, rank]
                telling[topic, rank], top_rows[topic, rank] = score, row
