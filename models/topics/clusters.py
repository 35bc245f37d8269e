"""The Dirichlet process, one post at a time: join the likeliest cluster, or open a new one.

A *cluster* is a group of similar posts, which may be a single post. It becomes a *topic*, with an
id, once enough recent posts have joined it. The memory is a few arrays whose sizes never change:
each word of a bounded vocabulary has a few *slots*, for the clusters that use it most.

Everyday language explains every word. A cluster explains a word better if it uses it more often,
and each such word multiplies the cluster's weight by

    (the word's rate in the cluster) / (its rate in the stream)

So only clusters that hold one of the words need scoring. A cluster that merely resembles the whole
stream gains nothing, which is why none can swallow the rest.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints, Keys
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
    prefetch,
    scatter,
    store,
    summed,
    viewed,
    where,
    widened,
)
from ..text.tokens import Bags
from .topic import UNASSIGNED, Assignments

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


LONGEST_LEAD = 40
# Early in a stream, a word that has come up a few times is rarer than it seems.
HEAD_START = 12_000.0
AHEAD = 12  # words, for the processor to fetch what they will need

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

ENTRY = np.dtype(
    [
        ("key", np.uint64),
        ("expected", np.float32),  # its uses in everyday language from before the stream
        ("usual", np.float32),  # its share of the words of politicians, or of seeds if more
        ("row", np.uint32),  # of the memory, where it was last seen; or any row
    ],
    align=True,
)


class Batch(NamedTuple):
    bags: Bags
    created_at: Ints
    entries: Array  # of `ENTRY`, for the batch's vocabulary


class PostWords(NamedTuple):
    """The words of the current post."""

    rows: Array
    rarity: Array  # one over the word's rate in the stream
    usual: Array


class Scratch(NamedTuple):
    """Working space. Nothing in it outlasts a batch."""

    current: PostWords
    holds: Array  # per word of the post: how firmly each of its slots is held
    ratios: Floats  # per cluster: the likelihood ratio of the current post; 1 between posts
    scores: Array  # per cluster: the columns from `PULL` to `IS_TOPIC`

    @classmethod
    def empty(cls) -> Self:
        return cls(
            PostWords(np.empty(LONGEST_POST, np.uint32), *np.empty((2, LONGEST_POST), np.float32)),
            np.empty((LONGEST_POST, SLOTS), np.float32),
            np.ones(1 << CLUSTER_BITS),
            np.empty((1 << CLUSTER_BITS, 4), np.float32),
        )


@bare
def locate(keys: Keys, entries: Array) -> None:
    for entry in entries:
        entry.row = _row(keys, entry.key)


@inline
def _read_words(
    memory: Memory, current: PostWords, posts: Batch, first: int, length: int, everyday: float
) -> None:
    """Fill `current` with the words from `first` on, of a stream of `everyday` words."""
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
        current.rows[i], current.rarity[i], current.usual[i] = row, rarity, entry.usual
        if i:
            _follow(followers, current.rows[np.uint64(i - 1)], row)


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
def assign_posts(
    memory: Memory, scratch: Scratch, rules: Rules, posts: Batch, start: int, found: Assignments
) -> int:
    """Assign posts from `start` until upkeep is due or they run out. Returns where it stopped.

    `found` holds the known topics' verdicts, which stand unless a post joins a breaking story.
    """
    clusters, clock, scores = memory.clusters, memory.clock[0], scratch.scores
    offsets = posts.bags.offsets
    for index in range(len(clusters)):
        if index == 0 or clusters[index].posts:
            _refresh(scores, index, clusters[index])

    for post in range(start, len(offsets) - 1):
        if clock.posts == clock.next_upkeep:
            return post
        first, length = offsets[post], min(offsets[post + 1] - offsets[post], LONGEST_POST)
        if length == 0:
            found.topic[post], found.probability[post] = UNASSIGNED, 0
            continue

        # 1. Weigh a new cluster against those that hold any of the words.
        everyday = clock.words + rules.known_words + length
        _read_words(memory, scratch.current, posts, first, length, everyday)
        index, weight, nearest, near_weight, total = _score_clusters(memory.slots, scratch, length)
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
        _refresh(scores, index, cluster)
        surges = _count_words(memory, scratch, length, index, everyday)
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
    """Merging has left a free place for every post until the next."""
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


@inline
def _refresh(scores: Array, index: int, cluster: Any) -> None:
    row, scale = np.uint64(index), 1 / (cluster.words + PRIOR_WORDS)
    scores[row, SCALE], scores[row, CUT] = scale, (DISCOUNT + STRAY_SHARE * cluster.posts) * scale
    scores[row, PULL], scores[row, IS_TOPIC] = np.sqrt(cluster.recent), cluster.id != NO_ID


@inline
def _score_clusters(
    slots: Indices, scratch: Scratch, length: int
) -> tuple[int, float, int, float, float]:
    """The likeliest cluster and the likeliest topic, each with its weight, and the sum of all."""
    (rows, rarity, _), holds, ratios, scores = scratch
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
def _count_words(
    memory: Memory, scratch: Scratch, length: int, index: int, everyday: float
) -> bool:
    """Count the scored words in a cluster. Returns whether any of them surges."""
    cluster, slots, current, surges = memory.clusters[index], memory.slots, scratch.current, False
    core = max(3, CORE_SHARE * cluster.posts)
    surge = SURGE * (memory.clock[0].posts - cluster.first_post) * cluster.words / cluster.posts
    for i in range(length):
        # The cluster's own slot, or else the weakest, chosen without a branch.
        row, weakest = current.rows[i], np.uint64(1 << SLOTS + first_least(load(scratch.holds, i)))
        own = bits(load(slots, row) & CLUSTER_MASK == index)
        slot = np.uint64(lowest(own | weakest) % SLOTS)
        slots[row, slot] = cell = (slots[row, slot] - index) * (own != 0) + index + ONE_USE
        count = cell >> CLUSTER_BITS
        if count >= core:
            surges |= count >= surge * max(current.usual[i], (memory.uses[row] - count) / everyday)
    return surges
