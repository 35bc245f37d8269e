"""Merging twins and retiring dead clusters, at fixed places in the stream."""

import numpy as np

from ...schemas.arrays import Indices
from ...schemas.settings.topics import TopicSettings
from ..compiled.kernels import bare
from ..compiled.lanes import bits, gather, load, store, where
from .clusters import CANDIDATES, CLUSTER_BITS, CLUSTER_MASK, NO_ID, SLOTS, Memory
from .profiles import Profiles

TALLIES = ("posts", "words", "evidence", "novelty", "unclaimed")
USUAL_INTERVAL = 4096  # posts between rounds of upkeep; more where posts stay recent for long
DEAD = 0.15  # a topic retires with this share of the recent posts that would make a new one
LARGEST_CLUSTER = 1 << 16  # posts; then its counts are halved, so that they fit their slots
LARGEST_BACKGROUND = 4e6  # words; then all uses are halved, so that new words can take root

_ENDS, _STAYS, _CHANGES = np.arange(3, dtype=np.int32)  # what becomes of a cluster's counts


def find_heirs(memory: Memory, profiles: Profiles, settings: TopicSettings) -> Indices:
    """Each cluster's heir: itself, the larger twin that it merges into, or 0 if it ends."""
    clusters, clock = memory.clusters, memory.clock[0]
    heirs, recent = np.zeros(len(clusters), np.int32), clusters["recent"].copy()
    least = DEAD * (_posts_needed(clock["posts"], settings) - 1) * clock["weight"]
    is_topic = profiles.places >= 0
    topics, candidates = is_topic & (recent >= least), ~is_topic & (clusters["posts"] > 0)
    for wanted, room in ((topics, settings.max_topics), (candidates, CANDIDATES)):
        kept = np.flatnonzero(wanted)
        if len(kept) > room:
            kept = kept[recent[kept] > np.partition(recent[kept], -room - 1)[-room - 1]]
        heirs[kept] = kept
    for smaller, larger in profiles.twins(memory, settings.merge_similarity):
        heirs[smaller] = heirs[larger] or heirs[smaller]
    return heirs


def hand_over(memory: Memory, heirs: Indices) -> None:
    """Give each cluster's counts to its heir, and free the clusters that end."""
    clusters = memory.clusters
    leaving = np.flatnonzero((heirs != np.arange(len(heirs))) & (clusters["posts"] > 0))
    twins = leaving[heirs[leaving] > 0]
    for twin, heir in zip(twins, heirs[twins], strict=True):
        for field in (*TALLIES, "recent"):
            clusters[field][heir] += clusters[field][twin]
        for field in ("first_post", "born_at"):
            clusters[field][heir] = min(clusters[field][heir], clusters[field][twin])
    clusters.view(f"V{clusters.itemsize}")[leaving] = bytes(clusters.itemsize)

    halvings = np.zeros(len(heirs), np.int32)
    for large in np.flatnonzero(clusters["posts"] >= LARGEST_CLUSTER):
        halvings[large] = np.frexp(clusters["posts"][large] / LARGEST_CLUSTER)[1]
        for field in TALLIES:
            clusters[field][large] /= 1 << halvings[large]
    fates = np.where(halvings > 0, _CHANGES, _STAYS)
    fates[leaving], fates[twins] = _ENDS, _CHANGES
    _move_slots(memory.slots, heirs, halvings, fates)


def wind_clock(memory: Memory, settings: TopicSettings) -> None:
    """Keep the counts within range, and set the rules until the next upkeep."""
    clusters, clock = memory.clusters, memory.clock[0]
    if clock["words"] > LARGEST_BACKGROUND:
        memory.uses[:] >>= 1
        clock["words"] /= 2
    if clock["weight"] > 1e30:
        clusters["recent"] /= clock["weight"]
        clock["recent"] /= clock["weight"]
        clock["weight"] = 1

    clock["bar"] = _posts_needed(clock["posts"], settings) - 0.5  # its first have faded a little
    recent = clusters["recent"][clusters["id"] != NO_ID] / clock["weight"]
    if len(recent) >= settings.max_topics:  # a newcomer must be busier than the one it displaces
        clock["bar"] = max(clock["bar"], recent.min())
    free = len(clusters) - 1 - CANDIDATES - settings.max_topics  # each post may open a cluster
    interval = max(USUAL_INTERVAL, settings.half_life * 3 // 2)
    clock["next_upkeep"] = clock["posts"] + min(max(128, clock["posts"] // 2), interval, free)
    clock["cursor"] = 0


def _posts_needed(streamed: int, settings: TopicSettings) -> float:
    """The recent posts that make a topic: fewer early on, so that a short stream has topics too."""
    return float(min(settings.min_posts, max(3, streamed**0.5 / 4)))


@bare
def _move_slots(slots: Indices, heirs: Indices, halvings: Indices, fates: Indices) -> None:
    for row in range(len(slots)):
        cells = load(slots, row)
        fate = gather(fates, cells & CLUSTER_MASK)
        store(slots, row, where(fate > _ENDS, cells, 0))
        for slot in range(SLOTS if bits(fate == _CHANGES) else 0):
            heir = heirs[slots[row, slot] & CLUSTER_MASK]
            count = slots[row, slot] >> CLUSTER_BITS >> halvings[heir]
            slots[row, slot] = count << CLUSTER_BITS | heir if count and heir else 0
            for earlier in range(slot if slots[row, slot] else 0):
                if slots[row, earlier] & CLUSTER_MASK == heir:
                    slots[row, earlier] += count << CLUSTER_BITS
                    slots[row, slot] = 0
