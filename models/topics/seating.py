"""The Dirichlet process, one post at a time: join the likeliest cluster, or open a new one.

Everyday language explains every word. A cluster explains a word better if it uses it more often,
and each such word multiplies the cluster's weight by

    (the word's rate in the cluster) / (its rate in the stream)

So only clusters that hold one of the words need scoring. A cluster that merely resembles the whole
stream gains nothing, which is why none can swallow the rest.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...schemas.arrays import Array, Floats, Indices, Ints, Keys
from ..kernels import bare, inline
from .clusters import CLUSTER_BITS, CLUSTER_MASK, NO_ID, ONE_USE, SLOTS, VOCABULARY, WAYS, Memory
from .topic import UNASSIGNED, Assignments
from .words import Bags

LONGEST_POST = 40  # words; more could overflow a product of likelihoods
LONGEST_LEAD = 40
# Early in a stream, a word that has come up a few times is rarer than it seems.
HEAD_START = 12_000.0
PRIOR_WORDS = 14.0  # added to a cluster's words, so that one short post does not fix its rates
# Taken off each count, and the second once per post: a word must be more than a stray to count.
# Otherwise a large topic would swallow a new story after taking in a few of its posts.
DISCOUNT, STRAY_SHARE = 0.5, 0.005
CANDIDATE_HOLD = 0.35  # how firmly each use holds a slot for a cluster that is not yet a topic
# A word surges if this share of a cluster's posts use it, this many times as often as is usual.
CORE_SHARE, SURGE = 0.15, 20.0
# A post with no topic of its own borrows the nearest, given this much evidence per word and this
# share of the evidence that the topic's own posts have.
LEAST_EVIDENCE, SHARE_TO_BORROW = 0.18, 0.2

# What scoring needs of each cluster, kept together for the processor's cache.
SCORE = np.dtype(
    [
        ("weight", np.float64),  # `pull` times the likelihood ratio of the post in hand
        ("pull", np.float64),  # the prior weight
        ("scale", np.float32),  # a word's rate is `count * scale - cut`
        ("cut", np.float32),
        ("post", np.int32),  # the last post for which `weight` was worked out
        ("is_topic", np.int32),
    ]
)


class Rules(NamedTuple):
    alpha: float
    tightness: float  # as a factor per word
    typicality: float
    growth: float  # of the clock's weight, per post
    known_words: float  # of everyday language, from before the stream
    other: int  # the topic of posts that fit nowhere


class Posts(NamedTuple):
    bags: Bags
    created_at: Ints
    keys: Keys  # per entry of the batch's vocabulary
    expected: Floats  # per entry: its uses among `Rules.known_words`
    usual: Floats  # per entry: its share of the words of politicians, or of seeds if more
    rows: Indices  # per entry: the row of the memory where it was last seen, or any row


class Scratch(NamedTuple):
    """Working space. Nothing in it outlasts a call."""

    scores: Array  # of `SCORE`, per cluster
    entries: Array  # per word of the post in hand, as are the rest
    rows: Array
    rarity: Floats

    @classmethod
    def empty(cls) -> Self:
        entries, rows = np.empty((2, LONGEST_POST), np.uint32)
        return cls(np.empty(1 << CLUSTER_BITS, SCORE), entries, rows, np.empty(LONGEST_POST))


@bare
def seat(
    memory: Memory, scratch: Scratch, rules: Rules, posts: Posts, start: int, found: Assignments
) -> int:
    """Assign posts from `start` until upkeep is due or they run out. Returns where it stopped.

    `found` holds the known topics' verdicts, which stand unless a post joins a breaking story.
    """
    keys, uses, slots, followers, clusters, _ = memory
    clock, (offsets, words) = memory.clock[0], posts.bags
    scores, entries, rows, rarity = scratch
    for index in range(len(clusters)):
        _refresh(scores[index], clusters[index])

    for post in range(start, len(offsets) - 1):
        if clock.posts == clock.next_upkeep:
            return post
        length = min(offsets[post + 1] - offsets[post], LONGEST_POST)
        if length == 0:
            found.topic[post], found.probability[post] = UNASSIGNED, 0
            continue

        # 1. Look the words up, and weigh a new cluster against those that hold any of them.
        everyday = clock.words + rules.known_words + length
        fresh = rules.alpha * np.sqrt(clock.recent + 10 * clock.weight)
        for i in range(length):
            word = np.uint32(words[offsets[post] + i])
            row = np.uint32(posts.rows[word])
            if keys[row] != posts.keys[word]:
                posts.rows[word] = row = np.uint32(_admit(keys, uses, slots, posts.keys[word]))
            uses[row] += 1
            rows[i], entries[i] = row, word
            rarity[i] = (everyday + HEAD_START / (uses[row] + 2)) / (
                uses[row] + posts.expected[word]
            )
            fresh *= rules.tightness
            if i:
                _follow(followers, rows[i - 1], row)
        index, nearest, total = _weigh(slots, scratch, length, post)
        weight = scores[index].weight - scores[index].pull
        near_weight = scores[nearest].weight - scores[nearest].pull if nearest else 0.0
        near_fit, total = near_weight / scores[nearest].pull, total + fresh

        # 2. Join the likeliest, though a breaking story takes only posts that are typical of it.
        evidence = np.log(weight / scores[index].pull) / length
        refused = clusters[index].novelty > 0 and not _is_typical(clusters[index], evidence, rules)
        if weight <= fresh or refused:
            index, weight, evidence = _open(clusters, clock, posts.created_at[post]), fresh, 0.0
        cluster, unclaimed, surges = clusters[index], found.topic[post] == rules.other, False
        cluster.evidence += evidence
        _join(cluster, clock, length, unclaimed, rules.growth)
        _refresh(scores[index], cluster)
        core = max(3, CORE_SHARE * cluster.posts)
        surge = SURGE * (clock.posts - cluster.first_post) * cluster.words / cluster.posts
        for i in range(length):
            count = _count(slots, scores, rows[i], index, rarity[i])
            usual = max(posts.usual[entries[i]], (uses[rows[i]] - count) / everyday)
            surges |= count >= max(core, surge * usual)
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
def _admit(keys: Keys, uses: Indices, slots: Indices, key: np.uint64) -> int:
    """The word's row. A new word takes the row of the least used of its `WAYS` rivals."""
    weakest = first = int(np.int64(key % np.uint64(VOCABULARY // WAYS))) * WAYS
    for row in range(first, first + WAYS):
        if keys[row] == key:
            return row
        if uses[row] < uses[weakest]:
            weakest = row
    keys[weakest], uses[weakest] = key, 0
    for slot in range(SLOTS):
        slots[weakest, slot] = 0
    return weakest


@inline
def _follow(followers: Array, row: np.uint32, follower: np.uint32) -> None:
    """Boyer and Moore's majority vote on which word comes after this one."""
    leader = followers[row, 0] if followers[row, 1] else follower
    followers[row, 0] = leader
    followers[row, 1] = min(followers[row, 1] + (1 if leader == follower else -1), LONGEST_LEAD)


@inline
def _weigh(slots: Indices, scratch: Scratch, length: int, post: int) -> tuple[int, int, float]:
    """The likeliest cluster, the likeliest topic, and the sum of all weights."""
    scores, _, rows, rarity = scratch
    best = nearest = 0
    total = 0.0
    for i in range(length):
        row, boost = rows[i], np.float32(rarity[i])
        for slot in range(SLOTS):
            cell = slots[row, slot]
            score = scores[cell & CLUSTER_MASK]
            rate = np.float32(cell >> CLUSTER_BITS) * score.scale - score.cut
            before = score.weight if score.post == post else score.pull
            gain = before * max(rate * boost - np.float32(1), np.float32(0))
            score.weight, score.post = before + gain, post
            total += gain
            # Positive floats sort as their bits do, so one integer can hold weight and cluster.
            bits = np.float64(before + gain - score.pull).view(np.int64)
            ranked = bits & ~CLUSTER_MASK | cell & CLUSTER_MASK
            best, nearest = max(best, ranked), max(nearest, ranked * score.is_topic)
    return best & CLUSTER_MASK, nearest & CLUSTER_MASK, total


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
def _refresh(score: Any, cluster: Any) -> None:
    scale = 1 / (cluster.words + PRIOR_WORDS)
    score.scale, score.cut = scale, (DISCOUNT + STRAY_SHARE * cluster.posts) * scale
    score.post, score.pull, score.is_topic = -1, np.sqrt(cluster.recent), cluster.id != NO_ID


@inline
def _count(slots: Indices, scores: Array, row: int, index: int, rarity: float) -> int:
    """Count a word's use in a cluster, if need be in the weakest slot. Returns the new count."""
    held = 0
    for slot in range(SLOTS):
        held += (slots[row, slot] & CLUSTER_MASK == index) * (slot + 1)
    if held:
        slots[row, held - 1] += ONE_USE
        return int(slots[row, held - 1] >> CLUSTER_BITS)
    weakest, least = 0, np.inf
    for slot in range(SLOTS):
        score = scores[slots[row, slot] & CLUSTER_MASK]
        per_use = CANDIDATE_HOLD + score.is_topic * (score.scale * rarity - CANDIDATE_HOLD)
        hold = (slots[row, slot] >> CLUSTER_BITS) * per_use
        weakest, least = (slot if hold < least else weakest), min(hold, least)
    slots[row, weakest] = ONE_USE | index
    return 1


@inline
def _is_typical(topic: Any, evidence: float, rules: Rules) -> bool:
    share = rules.typicality if topic.novelty > 0 else SHARE_TO_BORROW
    return bool(evidence > max(LEAST_EVIDENCE, share * topic.evidence / topic.posts))
