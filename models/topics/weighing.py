"""How well each cluster explains the post in hand, and the word counts that it is judged by.

Everyday language explains every word. A cluster explains a word better if it uses it more often,
and each such word multiplies the cluster's weight by

    (the word's rate in the cluster) / (its rate in the stream)

So only clusters that hold one of the words need scoring. A cluster that merely resembles the whole
stream gains nothing, which is why none can swallow the rest.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices
from ..compiled.kernels import inline
from ..compiled.lanes import (
    bits,
    filled,
    first_least,
    gather,
    gather_columns,
    largest,
    load,
    lowest,
    maximum,
    scatter,
    store,
    summed,
    viewed,
    where,
    widened,
)
from .clusters import CLUSTER_BITS, CLUSTER_MASK, NO_ID, ONE_USE, SLOTS, Memory
from .vocabulary import Hand

LONGEST_POST = 40  # words; more could overflow a product of likelihoods
PRIOR_WORDS = 14.0  # added to a cluster's words, so that one short post does not fix its rates
# Taken off each count, and the second once per post: a word must be more than a stray to count.
# Otherwise a large topic would swallow a new story after taking in a few of its posts.
DISCOUNT, STRAY_SHARE = 0.5, 0.005
CANDIDATE_HOLD = 0.35  # how firmly each use holds a slot for a cluster that is not yet a topic
# A word surges if this share of a cluster's posts use it, this many times as often as is usual.
CORE_SHARE, SURGE = 0.15, 20.0

# Of a cluster: `PULL` is its prior weight, and a word's rate in it is `count * SCALE - CUT`.
PULL, SCALE, CUT, IS_TOPIC = range(4)


class Scales(NamedTuple):
    """Working space. Nothing in it outlasts a batch."""

    hand: Hand
    holds: Array  # per word in hand: how firmly each of its slots is held
    ratios: Floats  # per cluster: the likelihood ratio of the post in hand; 1 between posts
    scores: Array  # per cluster: the columns from `PULL` to `IS_TOPIC`

    @classmethod
    def empty(cls) -> Self:
        return cls(
            Hand(np.empty(LONGEST_POST, np.uint32), *np.empty((2, LONGEST_POST), np.float32)),
            np.empty((LONGEST_POST, SLOTS), np.float32),
            np.ones(1 << CLUSTER_BITS),
            np.empty((1 << CLUSTER_BITS, 4), np.float32),
        )


@inline
def refresh(scores: Array, index: int, cluster: Any) -> None:
    row, scale = np.uint64(index), 1 / (cluster.words + PRIOR_WORDS)
    scores[row, SCALE], scores[row, CUT] = scale, (DISCOUNT + STRAY_SHARE * cluster.posts) * scale
    scores[row, PULL], scores[row, IS_TOPIC] = np.sqrt(cluster.recent), cluster.id != NO_ID


@inline
def weigh(slots: Indices, scales: Scales, length: int) -> tuple[int, float, int, float, float]:
    """The likeliest cluster and the likeliest topic, each with its weight, and the sum of all."""
    (rows, rarity, _), holds, ratios, scores = scales
    best = nearest = total = filled(0.0)
    for i in range(length):
        cells = load(slots, rows[i])
        clusters, counts = cells & CLUSTER_MASK, widened(cells >> CLUSTER_BITS, np.float32)
        prior, scale, cut, named = gather_columns(scores, clusters)
        pull, is_topic = widened(prior, np.float64), named > 0
        store(holds, i, counts * where(is_topic, scale * rarity[i], CANDIDATE_HOLD))

        before = gather(ratios, clusters)
        ratio = before * widened(maximum((counts * scale - cut) * rarity[i], 1), np.float64)
        scatter(ratios, clusters, ratio)
        total = total + (ratio - before) * pull
        ranked = _marked((ratio - 1) * pull, clusters)
        best, nearest = maximum(best, ranked), maximum(nearest, where(is_topic, ranked, 0))
    for i in range(length):
        scatter(ratios, load(slots, rows[i]) & CLUSTER_MASK, 1)
    return *_unmarked(largest(best)), *_unmarked(largest(nearest)), summed(total)


@inline
def _marked(weights: Any, clusters: Any) -> Any:
    """Each weight with its cluster in place of its last bits, so that one maximum finds both."""
    cleared = viewed(weights, np.int64) & ~CLUSTER_MASK
    return viewed(cleared | widened(clusters, np.int64), np.float64)


@inline
def _unmarked(marked: float) -> tuple[int, float]:
    whole = np.float64(marked).view(np.int64)
    return int(whole & CLUSTER_MASK), np.int64(whole & ~CLUSTER_MASK).view(np.float64)


@inline
def count_words(memory: Memory, scales: Scales, length: int, index: int, everyday: float) -> bool:
    """Count the weighed words in a cluster. Returns whether any of them surges."""
    cluster, slots, hand, surges = memory.clusters[index], memory.slots, scales.hand, False
    core = max(3, CORE_SHARE * cluster.posts)
    surge = SURGE * (memory.clock[0].posts - cluster.first_post) * cluster.words / cluster.posts
    for i in range(length):
        # The cluster's own slot, or else the weakest, chosen without a branch.
        row, weakest = hand.rows[i], np.uint64(1 << SLOTS + first_least(load(scales.holds, i)))
        own = bits(load(slots, row) & CLUSTER_MASK == index)
        slot = np.uint64(lowest(own | weakest) % SLOTS)
        slots[row, slot] = cell = (slots[row, slot] - index) * (own != 0) + index + ONE_USE
        count = cell >> CLUSTER_BITS
        if count >= core:
            surges |= count >= surge * max(hand.usual[i], (memory.uses[row] - count) / everyday)
    return surges
