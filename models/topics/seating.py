"""The Dirichlet process, one post at a time: join the likeliest cluster, or open a new one."""

from typing import Any, NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from ..compiled.kernels import bare, inline
from .clusters import NO_ID, Memory
from .topic import UNASSIGNED, Assignments
from .vocabulary import Posts, take_up
from .weighing import LONGEST_POST, PULL, Scales, count_words, refresh, weigh

# A post with no topic of its own borrows the nearest, given this much evidence per word and this
# share of the evidence that the topic's own posts have.
LEAST_EVIDENCE, SHARE_TO_BORROW = 0.18, 0.2


class Rules(NamedTuple):
    alpha: float
    tightness: Floats  # as a factor, by the number of words
    typicality: float
    growth: float  # of the clock's weight, per post
    known_words: float  # of everyday language, from before the stream
    other: int  # the topic of posts that fit nowhere


@bare
def seat(
    memory: Memory, scales: Scales, rules: Rules, posts: Posts, start: int, found: Assignments
) -> int:
    """Assign posts from `start` until upkeep is due or they run out. Returns where it stopped.

    `found` holds the known topics' verdicts, which stand unless a post joins a breaking story.
    """
    clusters, clock, scores = memory.clusters, memory.clock[0], scales.scores
    offsets = posts.bags.offsets
    for index in range(len(clusters)):
        if index == 0 or clusters[index].posts:
            refresh(scores, index, clusters[index])

    for post in range(start, len(offsets) - 1):
        if clock.posts == clock.next_upkeep:
            return post
        first, length = offsets[post], min(offsets[post + 1] - offsets[post], LONGEST_POST)
        if length == 0:
            found.topic[post], found.probability[post] = UNASSIGNED, 0
            continue

        # 1. Weigh a new cluster against those that hold any of the words.
        everyday = clock.words + rules.known_words + length
        take_up(memory, scales.hand, posts, first, length, everyday)
        index, weight, nearest, near_weight, total = weigh(memory.slots, scales, length)
        fresh = rules.alpha * np.sqrt(clock.recent + 10 * clock.weight) * rules.tightness[length]
        near_fit, total = near_weight / scores[nearest, PULL], total + fresh

        # 2. Join the likeliest, though a breaking story takes only posts that are typical of it.
        evidence = np.log(weight / scores[index, PULL]) / length
        refused = clusters[index].novelty > 0 and not _is_typical(clusters[index], evidence, rules)
        if weight <= fresh or refused:
            index, weight, evidence = _open(clusters, clock, posts.created_at[post]), fresh, 0.0
        cluster, unclaimed = clusters[index], found.topic[post] == rules.other
        cluster.evidence += evidence
        _join(cluster, clock, length, unclaimed, rules.growth)
        refresh(scores, index, cluster)
        surges = count_words(memory, scales, length, index, everyday)
        if cluster.posts > 3:
            cluster.novelty += 1 if surges else -1

        # 3. Report a breaking story, else a known topic, else its own topic, else the nearest.
        if cluster.id != NO_ID and cluster.novelty > 0:
            found.topic[post], found.probability[post] = cluster.id, weight / total
        elif unclaimed:
            if cluster.id != NO_ID:
                found.topic[post], share = cluster.id, weight / total
            elif nearest and _is_typical(clusters[nearest], np.log(near_fit) / length, rules):
                found.topic[post], share = clusters[nearest].id, near_weight / total
            else:
                share = max(0.0, 1 - near_weight / total)
            found.probability[post] *= share
    return len(offsets) - 1


@bare
def _open(clusters: Array, clock: Any, created_at: int) -> int:
    """Upkeep has left a free place for every post until the next."""
    clock.cursor += 1
    while clusters[clock.cursor].posts:
        clock.cursor += 1
    clusters[clock.cursor].born_at, clusters[clock.cursor].first_post = created_at, clock.posts
    return int(clock.cursor)


@inline
def _join(cluster: Any, clock: Any, length: int, unclaimed: bool, growth: float) -> None:
    clock.posts += 1
    clock.words += length
    clock.recent += clock.weight
    cluster.posts += 1
    cluster.words += length
    cluster.recent += clock.weight
    cluster.unclaimed += 1 if unclaimed else -1
    # A twin of a known topic gets no id, unless it is a breaking story.
    is_new = cluster.unclaimed > 0 or cluster.novelty > 0
    if cluster.id == NO_ID and is_new and cluster.recent >= clock.bar * clock.weight:
        cluster.id = clock.next_id
        clock.next_id += 1
    clock.weight *= growth


@inline
def _is_typical(topic: Any, evidence: float, rules: Rules) -> bool:
    share = rules.typicality if topic.novelty > 0 else SHARE_TO_BORROW
    return bool(evidence > max(LEAST_EVIDENCE, share * topic.evidence / topic.posts))
