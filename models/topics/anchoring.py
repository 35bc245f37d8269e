"""Teaches the seeds' topics the way people post, from unlabelled posts.

Seeds are survey answers or bill titles, and posts use other words for the same things. Three
views, each tied to the seeds, label the posts. One classifier then learns from seeds and posts.
Nothing is iterated to convergence, because that is how a topic drifts away from its label.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.special import softmax

from ...schemas.arrays import Array, Bools, Indices
from .classifier import PRIOR_LENGTH, Classifier
from .regression import regress
from .words import Bags

TOPICAL_WORDS = 0.15  # the share of a post's words that come from its topic
DISTINCT_WORDS = 0.1  # the share of a seed's words that set its topic apart
ADAPTATION = 0.8  # how much of a topic's vocabulary the posts supply
PLAUSIBLE, LIKELY = 1.5, 2.5  # log likelihood ratios of a topic against everyday language
SHORTEST_SEED = 8  # shorter seeds are weighted as if they stood in a post of this many words
FEWEST_POSTS = 200  # fewer tell too little about how words go together
TOP_WORDS = 10


def anchor(seed_bags: Bags, topics: Indices, post_bags: Bags, kept: Bools, seed: int) -> Classifier:
    """A classifier over the `kept` words of the bags' vocabulary. `topics` are the seeds'."""
    random = np.random.default_rng(seed)
    seeds, posts = _matrix(seed_bags, len(kept)), _matrix(post_bags, len(kept))
    posts = posts[posts.sum(axis=1) > 0]
    known = int(topics.max()) + 1
    answers = np.eye(known + 1, dtype=np.float32)[topics]  # the last column is "no known topic"
    rarity = np.log((posts.shape[0] + 200) / (posts.sum(axis=0) + 20)).astype(np.float32)
    rarity /= np.average(rarity, weights=posts.sum(axis=0) + 0.01)
    seed_rows = _scaled(seeds, rarity, SHORTEST_SEED)[:, kept]
    post_rows = _scaled(posts, rarity, 0)[:, kept]
    seeds, posts, rarity = seeds[:, kept], posts[:, kept], rarity[kept]
    counts = seeds.T @ answers[:, :known]

    if posts.shape[0] < FEWEST_POSTS:
        post_rows = csr_array(seeds.shape, dtype=np.float32)  # wordless texts, of no topic
        labels, share = np.eye(known + 1, dtype=np.float32)[np.full(len(topics), known)], None
    else:
        ratios = _likelihood_ratios(counts, np.bincount(topics), posts)
        share = float(np.mean(ratios.max(axis=1) > LIKELY))
        scores = (
            0.5 * ratios
            + 5 * _company(seed_rows, answers[:, :known], post_rows, random)
            + 6 * _seed_likeness(counts, posts, post_rows)
        )
        labels = _against(scores, np.quantile(scores.max(axis=1), 1 - share))

    rows = vstack((seed_rows, post_rows), format="csr")
    weights, bias = regress(rows, np.vstack((2 * answers, labels)), _epochs(rows), 4.0, random)
    weights, bias = weights[:, :known] - weights[:, known:], bias[:known] - bias[known]
    if share is not None:  # keep the share of posts that have a known topic
        bias -= np.quantile((post_rows @ weights + bias).max(axis=1), 1 - share)
    weights *= rarity[:, None]
    uses = counts if share is None else counts / counts.sum(axis=0) + posts.T @ labels[:, :known]
    return Classifier(np.ascontiguousarray(weights), bias, _top_words(uses, weights))


def _likelihood_ratios(counts: Array, sizes: Array, posts: csr_array) -> Array:
    """How much better each topic, mixed with everyday language, explains a post than that alone."""
    everyday = _shares(posts.sum(axis=0)[:, None] + 0.5)
    prior = np.log(len(sizes) * _shares(np.sqrt(sizes))).astype(np.float32)

    def ratios(words: Array) -> Array:
        mixed = np.log(1 - TOPICAL_WORDS + TOPICAL_WORDS * words / everyday)
        return np.asarray(posts @ mixed.astype(np.float32) + prior)

    own = _distinct(counts)
    uses = posts.T @ _against(ratios(own), PLAUSIBLE)[:, :-1]
    beyond_chance = np.maximum(uses - 1.5 * everyday * uses.sum(axis=0) - np.sqrt(uses), 0)
    return ratios((1 - ADAPTATION) * own + ADAPTATION * _shares(beyond_chance))


def _distinct(counts: Array) -> Array:
    """Each topic's words, less what all seeds share (Hiemstra, Robertson and Zaragoza, 2004)."""
    shared, words = _shares(counts.sum(axis=1, keepdims=True)), _shares(counts)
    for _ in range(15):
        own = DISTINCT_WORDS * words
        words = _shares(counts * own / (own + (1 - DISTINCT_WORDS) * shared + 1e-12))
    return words


def _company(
    seed_rows: csr_array, answers: Array, post_rows: csr_array, random: np.random.Generator
) -> Array:
    """What a classifier of the seeds alone says of the posts that share words with each post."""
    weights, bias = regress(seed_rows, answers, 3 * _epochs(seed_rows), 2.0, random)
    verdicts = softmax(post_rows @ weights + bias, axis=1)
    scores = _spread(verdicts, post_rows) / (verdicts.mean(axis=0) + 1e-9) ** 0.25
    return np.asarray(scores / (scores.max(axis=1).std() + 1e-6))


def _seed_likeness(counts: Array, posts: csr_array, post_rows: csr_array) -> Array:
    """Whether a post keeps the company of words that seeds use more than posts do."""
    in_seeds, in_posts = _shares(counts.sum(axis=1)), _shares(posts.sum(axis=0) + 0.5)
    likeness = in_seeds / (in_seeds + in_posts)
    scores = post_rows @ (likeness - likeness @ in_posts)[:, None]
    scores = _spread(_spread(scores, post_rows), post_rows)
    return np.asarray((scores - scores.mean()) / (scores.std() + 1e-6))


def _spread(scores: Array, rows: csr_array) -> Array:
    """From posts to their words, by averaging, and back to posts."""
    per_word = rows.T @ (scores - scores.mean(axis=0)) / (rows.sum(axis=0) + 2)[:, None]
    return np.asarray(rows @ per_word)


def _against(scores: Array, threshold: float) -> Array:
    """Probabilities of the topics and, last, of none, whose score is the threshold."""
    padded = np.pad(scores, ((0, 0), (0, 1)), constant_values=threshold)
    return np.asarray(softmax(padded, axis=1))


def _matrix(bags: Bags, width: int) -> csr_array:
    """A row per text and a column per word, with 1 where the text uses it."""
    ones, shape = np.ones(len(bags.words), np.float32), (len(bags.offsets) - 1, width)
    matrix = csr_array((ones, bags.words, bags.offsets), shape, copy=True)
    matrix.sum_duplicates()
    return matrix.sign()


def _scaled(texts: csr_array, rarity: Array, shortest: int) -> csr_array:
    lengths = np.maximum(texts.sum(axis=1), shortest) + PRIOR_LENGTH
    return diags_array(1 / np.sqrt(lengths, dtype=np.float32)) @ texts @ diags_array(rarity)


def _shares(counts: Array) -> Array:
    return np.asarray(counts / (counts.sum(axis=0) + 1e-9), np.float32)


def _epochs(rows: csr_array) -> int:
    """One pass is enough for a large corpus."""
    return int(np.clip(30_000 // rows.shape[0], 1, 30))


def _top_words(uses: Array, weights: Array) -> Indices:
    telling = (uses * (weights - weights.clip(0).mean(axis=1, keepdims=True) / 2)).T
    best = np.argsort(-telling, axis=1, kind="stable")[:, :TOP_WORDS]
    return np.where(np.take_along_axis(telling, best, axis=1) > 0, best, -1).astype(np.int32)
