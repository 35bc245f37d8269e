"""A Dirichlet process, one post at a time: join the likeliest cluster, or open a new one.

Everyday language explains every word. A cluster explains a word better if it uses it more often,
and each such word multiplies the cluster's weight by

    (the word's rate in the cluster) / (its rate in the stream)

So only clusters that hold one of the words need scoring, and one that merely resembles the whole
stream gains nothing. The memory is a few arrays whose sizes never change: each word of a bounded
vocabulary has a few *slots*, for the clusters that use it most.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Bytes, Floats, Indices, Ints, Keys
from ..compiled.kernels import bare, inline
from ..compiled.lanes import (
    WIDTH,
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
from ..text.tokens import CUT, EMOJI, REPEAT
from .surges import Stems
from .topic import Found, ask_for_label

VOCABULARY = 1 << 15  # words; fixed, so that memory does not grow with the stream
WAYS = WIDTH  # how many rows of the vocabulary a word may take; the least used gives way
SLOTS = WIDTH
CLUSTER_BITS = 13  # a slot is `count << CLUSTER_BITS | cluster`, and 0 when free
CLUSTER_MASK = (1 << CLUSTER_BITS) - 1
ONE_USE = 1 << CLUSTER_BITS

LONGEST_POST = 40  # words; more could overflow a product of likelihoods
HEAD_START = (
    12_000.0  # early in a stream, a word that has come up a few times is rarer than it seems
)
PRIOR_WORDS = 14.0  # added to a cluster's words, so that one short post does not fix its rates
# Taken off each count, and the second once per post: a word must be more than a stray to count.
# Otherwise a large cluster would swallow a new story after taking in a few of its posts.
DISCOUNT, STRAY_SHARE = 0.5, 0.005
FIRMEST = np.float32(1 / 200)  # a use holds its slot by its rate in the cluster, but at most this

# Of a cluster: `PULL` is its prior weight, and a word's rate in it is `count * SCALE - CUT_OFF`.
PULL, SCALE, CUT_OFF = range(3)

CLUSTER = np.dtype(
    [
        ("id", np.int64),  # 0 for a free place
        ("posts", np.float64),
        ("words", np.float64),
        ("recent", np.float64),  # its posts, each weighted by the clock's `weight` at the time
        ("born_at", np.int64),
        ("asked", np.uint64),  # a bit for each person whose post was asked for a label
        ("voters", np.int64),
    ]
)
CLOCK = np.dtype(
    [
        ("posts", np.int64),
        ("words", np.float64),  # the sum of `uses`, evicted words included
        ("weight", np.float64),  # of the next post; it grows, so that older posts count less
        ("recent", np.float64),  # the sum of those weights
        ("next_upkeep", np.int64),
        ("cursor", np.int64),  # where the search for a free cluster goes on
    ]
)


class Memory(NamedTuple):
    keys: Keys  # per row of the vocabulary: its stem
    uses: Indices  # per row: how many posts used it, halved now and then
    slots: Indices  # per row: `SLOTS` slots
    clusters: Array  # of `CLUSTER`; the first is never used
    clock: Array  # one `CLOCK`

    @classmethod
    def empty(cls) -> Self:
        clock = np.zeros(1, CLOCK)
        clock["weight"] = 1
        return cls(
            keys=np.zeros(VOCABULARY, np.uint64),
            uses=np.zeros(VOCABULARY, np.int32),
            slots=np.zeros((VOCABULARY, SLOTS), np.int32),
            clusters=np.zeros(1 << CLUSTER_BITS, CLUSTER),
            clock=clock,
        )


class Rules(NamedTuple):
    alpha: float
    tightness: Floats  # as a factor, by the number of words
    growth: float  # of the clock's weight, per post


class Scratch(NamedTuple):
    """Working space. Nothing in it outlasts a batch."""

    rows: Array  # per word of the current post
    rarity: Array  # likewise: one over its rate in the stream
    holds: Array  # likewise: how firmly each of its slots is held
    ratios: Floats  # per cluster: the likelihood ratio of the current post; 1 between posts
    scores: Array  # per cluster: `PULL`, `SCALE`, `CUT_OFF` and a spare column

    @classmethod
    def empty(cls) -> Self:
        return cls(
            np.empty(LONGEST_POST, np.uint32),
            np.empty(LONGEST_POST, np.float32),
            np.empty((LONGEST_POST, SLOTS), np.float32),
            np.ones(1 << CLUSTER_BITS),
            np.zeros((1 << CLUSTER_BITS, 4), np.float32),
        )


@bare
def assign_posts(
    memory: Memory,
    scratch: Scratch,
    rules: Rules,
    batch: Stems,
    posts: Indices,
    voices: Bytes,
    created_at: Ints,
    next_id: Ints,
    found: Found,
) -> None:
    """Give each of these posts of the batch a cluster. Upkeep has left a free place for each."""
    clusters, clock, scores = memory.clusters, memory.clock[0], scratch.scores
    for index in range(len(clusters)):
        if index == 0 or clusters[index].id:
            _refresh(scores, index, clusters[index])

    for post in posts:
        length = _read_words(memory, scratch, batch, post)
        index, weight, total = _score_clusters(memory.slots, scratch, length)
        fresh = rules.alpha * np.sqrt(clock.recent + 10 * clock.weight) * rules.tightness[length]
        if weight <= fresh:
            clock.cursor += 1
            while clusters[clock.cursor].id:
                clock.cursor += 1
            index, weight = clock.cursor, fresh
            clusters[index].id, clusters[index].born_at = next_id[0], created_at[post]
            next_id[0] += 1

        cluster = clusters[index]
        clock.posts += 1
        clock.words += length
        clock.recent += clock.weight
        cluster.posts += 1
        cluster.words += length
        cluster.recent += clock.weight
        clock.weight *= rules.growth
        _refresh(scores, index, cluster)
        lead = _count_words(memory, scratch, length, index)
        found.story[post], found.probability[post] = cluster.id, weight / (total + fresh)
        if cluster.posts > 1:
            ask_for_label(cluster, voices[post], lead, np.uint64(0), post, found)


@inline
def _read_words(memory: Memory, scratch: Scratch, batch: Stems, post: int) -> int:
    """Find a post's words in the vocabulary, and count them there. Returns how many it has."""
    keys, uses, length = memory.keys, memory.uses, 0
    for at in range(batch.offsets[post], batch.offsets[post + 1]):
        key = batch.keys[batch.stems[at]]
        if key == 0 or batch.flags[at] & (REPEAT | CUT | EMOJI) or length == LONGEST_POST:
            continue
        first = np.int64(key % np.uint64(VOCABULARY // WAYS)) * WAYS
        row = first + lowest(bits(load(keys, first) == key)) % WAYS
        if keys[row] != key:
            row = first + first_least(load(uses, first))
            keys[row], uses[row] = key, 0
            store(memory.slots, row, filled(np.int32(0)))
        uses[row] += 1
        scratch.rows[length], scratch.rarity[length] = row, uses[row]
        length += 1
    for word in range(length):
        used, everyday = scratch.rarity[word], memory.clock[0].words + length
        scratch.rarity[word] = (everyday * (used + 2) + HEAD_START) / ((used + 2) * used)
    return length


@inline
def _refresh(scores: Array, index: int, cluster: Any) -> None:
    row, scale = np.uint64(index), 1 / (cluster.words + PRIOR_WORDS)
    scores[row, PULL], scores[row, SCALE] = np.sqrt(cluster.recent), scale
    scores[row, CUT_OFF] = (DISCOUNT + STRAY_SHARE * cluster.posts) * scale


@inline
def _score_clusters(slots: Indices, scratch: Scratch, length: int) -> tuple[int, float, float]:
    """The likeliest cluster, its weight, and the sum of all weights."""
    rows, rarity, holds, ratios, scores = scratch
    best = total = filled(0.0)
    for i in range(length):
        cells = load(slots, rows[i])
        clusters, counts = cells & CLUSTER_MASK, widened(cells >> CLUSTER_BITS, np.float32)
        prior, scale, cut_off, _ = gather_columns(scores, clusters)
        pull = widened(prior, np.float64)
        store(holds, i, counts * where(scale > FIRMEST, filled(FIRMEST), scale))

        before = gather(ratios, clusters)
        ratio = before * widened(maximum((counts * scale - cut_off) * rarity[i], 1), np.float64)
        scatter(ratios, clusters, ratio)
        total = total + (ratio - before) * pull
        # Each weight gets its cluster in place of its last bits, so that one maximum finds both.
        cleared = viewed((ratio - 1) * pull, np.int64) & ~CLUSTER_MASK
        best = maximum(best, viewed(cleared | widened(clusters, np.int64), np.float64))
    for i in range(length):
        scatter(ratios, load(slots, rows[i]) & CLUSTER_MASK, 1)
    marked = np.float64(largest(best)).view(np.int64)
    weight = np.int64(marked & ~CLUSTER_MASK).view(np.float64)
    return int(marked & CLUSTER_MASK), weight, summed(total)


@inline
def _count_words(memory: Memory, scratch: Scratch, length: int, index: int) -> np.uint64:
    """Count the scored words in a cluster. Returns the key of the one most telling of it."""
    slots, lead, most = memory.slots, np.uint64(0), 0.0
    for i in range(length):
        # The cluster's own slot, or else the weakest, chosen without a branch.
        row, weakest = scratch.rows[i], np.uint64(1 << SLOTS + first_least(load(scratch.holds, i)))
        own = bits(load(slots, row) & CLUSTER_MASK == index)
        slot = np.uint64(lowest(own | weakest) % SLOTS)
        slots[row, slot] = cell = (slots[row, slot] - index) * (own != 0) + index + ONE_USE
        telling = (cell >> CLUSTER_BITS) ** 2 * scratch.rarity[i]
        lead, most = memory.keys[row] if telling > most else lead, max(most, telling)
    return lead
