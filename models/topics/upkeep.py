"""Merging twins and retiring dead clusters, at fixed places in the stream."""

import numpy as np

from ...schemas.arrays import Bools, Indices
from ...schemas.settings.topics import TopicSettings
from ..kernels import bare
from .clusters import CANDIDATES, CLUSTER_BITS, CLUSTER_MASK, NO_ID, SLOTS, UPKEEP_INTERVAL, Memory
from .profiles import Profiles

TALLIES = ("posts", "words", "evidence", "novelty", "unclaimed")
DEAD = 0.15  # a topic retires with this share of the recent posts that would make a new one
LARGEST_CLUSTER = 1 << 16  # posts; then its counts are halved, so that they fit their slots
LARGEST_BACKGROUND = 4e6  # words; then all uses are halved, so that new words can take root


def find_heirs(memory: Memory, profiles: Profiles, settings: TopicSettings) -> Indices:
    """Each cluster's heir: itself, the larger twin that it merges into, or 0 if it ends."""
    clusters, clock = memory.clusters, memory.clock[0]
    heirs = np.zeros(len(clusters), np.int32)
    is_topic = clusters["id"] != NO_ID
    least = DEAD * (_posts_needed(clock["posts"], settings) - 1) * clock["weight"]
    topics, candidates = (
        is_topic & (clusters["recent"] >= least),
        ~is_topic & (clusters["posts"] > 0),
    )
    for wanted, room in ((topics, settings.max_topics), (candidates, CANDIDATES)):
        kept = np.flatnonzero(wanted)
        if len(kept) > room:
            recent = clusters["recent"][kept]
            kept = kept[recent > np.partition(recent, -room - 1)[-room - 1]]
        heirs[kept] = kept
    for smaller, larger in profiles.twins(memory, settings.merge_similarity):
        heirs[smaller] = heirs[larger] or heirs[smaller]
    return heirs


def hand_over(memory: Memory, heirs: Indices) -> None:
    """Give each cluster's counts to its heir, and free the clusters that end."""
    clusters = memory.clusters
    leaving = (heirs != np.arange(len(heirs))) & (clusters["posts"] > 0)
    twins = np.flatnonzero(leaving & (heirs > 0))
    for field in (*TALLIES, "recent"):
        np.add.at(clusters[field], heirs[twins], clusters[field][twins])
    for field in ("first_post", "born_at"):
        np.minimum.at(clusters[field], heirs[twins], clusters[field][twins])
    memory.numbers()["clusters"][leaving] = 0
    halvings = np.maximum(np.frexp(clusters["posts"] / LARGEST_CLUSTER)[1], 0)
    if halvings.any():
        for field in TALLIES:
            clusters[field] /= 1 << halvings
    if (changed := leaving | (halvings > 0)).any():
        _move_slots(memory.slots, heirs, halvings, changed)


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
    clock["next_upkeep"] = clock["posts"] + min(max(128, clock["posts"] // 2), UPKEEP_INTERVAL)
    clock["cursor"] = 0


def _posts_needed(streamed: int, settings: TopicSettings) -> float:
    """The recent posts that make a topic: fewer early on, so that a short stream has topics too."""
    return float(min(settings.min_posts, max(3, streamed**0.5 / 4)))


@bare
def _move_slots(slots: Indices, heirs: Indices, halvings: Indices, changed: Bools) -> None:
    for row in range(len(slots)):
        pending = 0
        for slot in range(SLOTS):
            pending |= changed[slots[row, slot] & CLUSTER_MASK]
        for slot in range(SLOTS if pending else 0):
            heir = heirs[slots[row, slot] & CLUSTER_MASK]
            count = slots[row, slot] >> CLUSTER_BITS >> halvings[heir]
            slots[row, slot] = count << CLUSTER_BITS | heir if count and heir else 0
            for earlier in range(slot if slots[row, slot] else 0):
                if slots[row, earlier] & CLUSTER_MASK == heir:
                    slots[row, earlier] += count << CLUSTER_BITS
                    slots[row, slot] = 0
