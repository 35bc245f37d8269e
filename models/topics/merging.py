"""The upkeep of `clusters`, at fixed places in the stream: twins merge, and the quietest retire."""

from typing import NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints
from ...schemas.settings.topics import TopicSettings
from ..compiled.kernels import bare
from .clusters import CLUSTER_BITS, CLUSTER_MASK, SLOTS, Memory
from .topic import TOP_WORDS

TALLIES = ("posts", "words")
USUAL_INTERVAL = 4096  # posts between rounds of upkeep; more where posts stay recent for long
LARGEST_CLUSTER = 1 << 16  # posts; then its counts are halved, so that they fit their slots
LARGEST_BACKGROUND = 4e6  # words; then all uses are halved, so that new words can take root

ROW, COUNT, NEXT = range(3)


class Profiles(NamedTuple):
    """The memory's counts turned round: a linked list of words for each cluster."""

    clusters: Ints  # largest first; a cluster's *place* is its index here
    places: Indices  # per cluster: its place, or -1
    heads: Indices  # per place: its first entry, or -1
    entries: Indices  # each a `ROW` of the vocabulary, its `COUNT`, and the `NEXT` entry or -1
    weights: Array  # per row that has entries: the square of its inverse document frequency

    @classmethod
    def of(cls, memory: Memory) -> Self:
        topics = np.flatnonzero(memory.clusters["id"])
        topics = topics[np.argsort(-memory.clusters["posts"][topics], kind="stable")]
        places = np.full(len(memory.clusters), -1, np.int32)
        places[topics] = np.arange(len(topics))
        entries = np.empty((memory.slots.size, 3), np.int32)
        weights = np.empty(len(memory.slots), np.float32)
        profiles = cls(topics, places, np.full(len(topics), -1, np.int32), entries, weights)
        _link(memory, profiles)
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


def find_heirs(memory: Memory, profiles: Profiles, settings: TopicSettings) -> Indices:
    """Each cluster's heir: itself, the larger twin that it merges into, or 0 if it ends."""
    heirs, kept = np.zeros(len(memory.clusters), np.int32), profiles.clusters
    kept = kept[
        np.argsort(-memory.clusters["recent"][kept], kind="stable")[: settings.most_stories]
    ]
    heirs[kept] = kept
    for smaller, larger in profiles.twins(memory, settings.merge_similarity):
        heirs[smaller] = heirs[larger] or heirs[smaller]
    return heirs


def merge_into_heirs(memory: Memory, heirs: Indices) -> None:
    """Give each cluster's counts to its heir, and free the clusters that end."""
    clusters = memory.clusters
    leaving = np.flatnonzero((heirs != np.arange(len(heirs))) & (clusters["posts"] > 0))
    twins = leaving[heirs[leaving] > 0]
    for twin, heir in zip(twins, heirs[twins], strict=True):
        for field in (*TALLIES, "recent"):
            clusters[field][heir] += clusters[field][twin]
        clusters["born_at"][heir] = min(clusters["born_at"][heir], clusters["born_at"][twin])
    clusters.view(f"V{clusters.itemsize}")[leaving] = bytes(clusters.itemsize)

    halvings = np.zeros(len(heirs), np.int32)
    for large in np.flatnonzero(clusters["posts"] >= LARGEST_CLUSTER):
        halvings[large] = np.frexp(clusters["posts"][large] / LARGEST_CLUSTER)[1]
        for field in TALLIES:
            clusters[field][large] /= 1 << halvings[large]
    _move_slots(memory.slots, heirs, halvings)


def schedule_upkeep(memory: Memory, settings: TopicSettings) -> None:
    """Keep the counts within range, and say when upkeep is next due."""
    clusters, clock = memory.clusters, memory.clock[0]
    if clock["words"] > LARGEST_BACKGROUND:
        memory.uses[:] >>= 1
        clock["words"] /= 2
    if clock["weight"] > 1e30:
        clusters["recent"] /= clock["weight"]
        clock["recent"] /= clock["weight"]
        clock["weight"] = 1

    free = len(clusters) - 1 - settings.most_stories  # each post may open a cluster
    interval = max(USUAL_INTERVAL, settings.half_life * 3 // 2)
    clock["next_upkeep"] = clock["posts"] + min(max(128, clock["posts"] // 2), interval, free)
    clock["cursor"] = 0


@bare
def _move_slots(slots: Indices, heirs: Indices, halvings: Indices) -> None:
    for row in range(len(slots)):
        for slot in range(SLOTS):
            heir = heirs[slots[row, slot] & CLUSTER_MASK]
            count = slots[row, slot] >> CLUSTER_BITS >> halvings[heir]
            slots[row, slot] = count << CLUSTER_BITS | heir if count and heir else 0
            for earlier in range(slot if slots[row, slot] else 0):
                if slots[row, earlier] & CLUSTER_MASK == heir:
                    slots[row, earlier] += count << CLUSTER_BITS
                    slots[row, slot] = 0


@bare
def _link(memory: Memory, profiles: Profiles) -> None:
    slots, (_, places, heads, entries, weights) = memory.slots, profiles
    posts, size = memory.clock[0].words / 10, 0  # taking ten words for a post
    for row in range(len(slots)):
        first = size
        for slot in range(SLOTS):
            cell = slots[row, slot]
            place = places[cell & CLUSTER_MASK]
            if place >= 0:
                entries[size, ROW], entries[size, COUNT] = row, cell >> CLUSTER_BITS
                entries[size, NEXT], heads[place] = heads[place], size
                size += 1
        if size > first:
            weights[row] = np.log(1 + posts / (memory.uses[row] + 1)) ** 2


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
            for slot in range(SLOTS):
                cell = slots[row, slot]
                sums[places[cell & CLUSTER_MASK] + 1] += (cell >> CLUSTER_BITS) * (
                    weights[row] * count
                )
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
