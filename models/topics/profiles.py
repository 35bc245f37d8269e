"""What the live topics are about: their most telling words, and how alike they are."""

from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints
from ..compiled.kernels import bare
from ..compiled.lanes import bits, gather, load, lowest, scatter, widened
from .clusters import CLUSTER_BITS, CLUSTER_MASK, NO_ID, ONE_USE, Memory
from .topic import TOP_WORDS

ROW, COUNT, NEXT = range(3)


class Profiles(NamedTuple):
    """The memory's counts turned round: a linked list of words for each topic."""

    clusters: Ints  # those that are topics, largest first; a topic's *place* is its index here
    places: Indices  # per cluster: its place, or -1
    heads: Indices  # per place: its first entry, or -1
    entries: Indices  # each a `ROW` of the vocabulary, its `COUNT`, and the `NEXT` entry or -1
    weights: Array  # per row that has entries: the square of its inverse document frequency

    @classmethod
    def of(cls, memory: Memory, least: int = 1) -> Self:
        """Counts below `least` are passed over, which saves time."""
        topics = np.flatnonzero(memory.clusters["id"] != NO_ID)
        topics = topics[np.argsort(-memory.clusters["posts"][topics], kind="stable")]
        places = np.full(len(memory.clusters), -1, np.int32)
        places[topics] = np.arange(len(topics))
        entries = np.empty((memory.slots.size, 3), np.int32)
        weights = np.empty(len(memory.slots), np.float32)
        profiles = cls(topics, places, np.full(len(topics), -1, np.int32), entries, weights)
        _link(memory, least, profiles)
        return profiles

    def twins(self, memory: Memory, similarity: float) -> list[tuple[int, int]]:
        """Each cluster whose cosine with a larger one exceeds `similarity`, and the closest."""
        closest = np.full(len(self.clusters), -1, np.int32)
        _closest(memory.slots, self, similarity, closest, *np.zeros((2, len(closest) + 1)))
        smaller, larger = self.clusters[closest >= 0], self.clusters[closest[closest >= 0]]
        return list(zip(smaller.tolist(), larger.tolist(), strict=True))

    def top_rows(self, memory: Memory, clusters: Ints) -> Indices:
        """Per cluster, its `TOP_WORDS` most telling words, padded with -1."""
        rows = np.full((len(clusters), TOP_WORDS), -1, np.int32)
        heads = self.heads[self.places[clusters]]
        _rank(memory.uses, heads, self.entries, rows, np.zeros(rows.shape))
        return rows


@bare
def _link(memory: Memory, least: int, profiles: Profiles) -> None:
    slots, (_, places, heads, entries, weights) = memory.slots, profiles
    posts, size = memory.clock[0].words / 10, 0  # taking ten words for a post
    for row in range(len(slots)):
        cells = load(slots, row)
        if not bits(cells > least * ONE_USE - 1):
            continue
        left = bits(cells > least * ONE_USE - 1) & bits(gather(places, cells & CLUSTER_MASK) > -1)
        if left:
            weights[row] = np.log(1 + posts / (memory.uses[row] + 1)) ** 2
        while left:
            cell = slots[row, lowest(left)]
            place = places[cell & CLUSTER_MASK]
            entries[size, ROW], entries[size, COUNT] = row, cell >> CLUSTER_BITS
            entries[size, NEXT], heads[place] = heads[place], size
            size, left = size + 1, left & left - np.uint64(1)


@bare
def _closest(
    slots: Indices,
    profiles: Profiles,
    similarity: float,
    closest: Indices,
    products: Floats,
    squares: Floats,
) -> None:
    _, places, heads, entries, weights = profiles
    sums, products = products, products[1:]  # the first of `sums` takes clusters without a place
    for place in range(len(heads)):
        entry = heads[place]
        while entry >= 0:
            row, count = entries[entry, ROW], entries[entry, COUNT]
            squares[place] += weights[row] * count * count
            cells = load(slots, row)
            others = gather(places, cells & CLUSTER_MASK) + 1
            shared = widened(cells >> CLUSTER_BITS, np.float64) * (weights[row] * count)
            scatter(sums, others, gather(sums, others) + shared)
            entry = entries[entry, NEXT]
        best = similarity**2 * squares[place]
        close = 0  # counting first is several times faster, since there is seldom one
        for other in range(place):
            close += products[other] * products[other] > best * squares[other]
        for other in range(place if close else 0):
            if products[other] ** 2 > best * squares[other] > 0:
                closest[place], best = other, products[other] ** 2 / squares[other]
        for other in range(len(products)):
            products[other] = 0


@bare
def _rank(uses: Indices, heads: Indices, entries: Indices, rows: Indices, scores: Floats) -> None:
    for topic in range(len(heads)):
        entry = heads[topic]
        while entry >= 0:
            row, count = entries[entry, ROW], entries[entry, COUNT]
            # Frequent in the topic, and seldom used elsewhere.
            score, rank = count * np.sqrt(count / (max(uses[row], count) + 5)), TOP_WORDS
            while rank > 0 and score > scores[topic, rank - 1]:
                rank -= 1
                if rank + 1 < TOP_WORDS:
                    scores[topic, rank + 1] = scores[topic, rank]
                    rows[topic, rank + 1] = rows[topic, rank]
                scores[topic, rank], rows[topic, rank] = score, row
            entry = entries[entry, NEXT]
