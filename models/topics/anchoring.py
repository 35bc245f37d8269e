"""Teaches the seeds' topics the way people post, from unlabelled posts.

Seeds are survey answers or bill titles, and posts use other words for the same things. Three
views, each tied to the seeds, label the posts. One classifier then learns from seeds and posts.
Nothing is iterated to convergence, because that is how a topic drifts away from its label.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.special import expit, softmax

from ...schemas.arrays import Array, Bools, Indices
from .classifier import PRIOR_LENGTH, Classifier
from .regression import regress
from .topic import TOP_WORDS
from .words import Bags

TOPICAL_WORDS = 0.15  # the share of a post's words that come from its topic
DISTINCT_WORDS = 0.1  # the share of a seed's words that set its topic apart
ADAPTATION = 0.8  # how much of a topic's vocabulary the posts supply
PLAUSIBLE, LIKELY = 1.5, 2.3  # log likelihood ratios of a topic against everyday language
SHORTEST_SEED = 5  # shorter seeds are weighted as if they stood in a post of this many words
FEWEST_POSTS = 200  # fewer tell too little about how words go together
FITS = 3  # their average is steadier than one
HIGHEST_BIAS = -1.0  # so that a post of unknown words has no known topic


def anchor(seed_bags: Bags, topics: Indices, post_bags: Bags, kept: Bools, seed: int) -> Classifier:
    """A classifier over the `kept` words of the bags' vocabulary. `topics` are the seeds'."""
    random = np.random.default_rng(seed)
    seeds, posts = _matrix(seed_bags, len(kept)), _matrix(post_bags, len(kept))
    posts = posts[posts.sum(axis=1) > 0]
    rarity = np.log((posts.shape[0] + 200) / (posts.sum(axis=0) + 20)).astype(np.float32)
    rarity /= np.average(rarity, weights=posts.sum(axis=0) + 0.01)
    seed_rows = _scaled(seeds, rarity, SHORTEST_SEED)[:, kept]
    post_rows = _scaled(posts, rarity, 0)[:, kept]
    seeds, posts, rarity = seeds[:, kept], posts[:, kept], rarity[kept]
    answers = np.eye(topics.max() + 1, dtype=np.float32)[topics]
    counts = seeds.T @ answers

    if posts.shape[0] < FEWEST_POSTS:
        wordless = csr_array(seeds.shape, dtype=np.float32)
        weights, bias = _learn([(seed_rows, answers), (wordless, 0 * answers)], random)
        # With no everyday language to go by, ask of a post what most seeds can show.
        bias -= max(0, np.quantile((seed_rows @ weights + bias).max(axis=1), 0.1))
        uses = counts
    else:
        ratios = _likelihood_ratios(counts, answers.sum(axis=0), posts)
        likeness = _seed_likeness(counts, posts, post_rows)
        company = _company(seed_rows, answers, post_rows, expit(4 * likeness), random)
        scores = 0.5 * ratios + 7 * company + 10 * likeness
        # Only the ratios have a natural scale, so they say how many posts have no known topic.
        of_none = np.mean(ratios.max(axis=1) < LIKELY)
        labels = _against(scores, np.quantile(scores.max(axis=1), of_none))
        jumbled = _jumbled(post_rows, rarity, random)
        nothing = np.zeros((jumbled.shape[0], answers.shape[1]), np.float32)
        lessons = [(seed_rows, answers), (post_rows, labels), (jumbled, nothing)]
        weights, bias = _learn(lessons, random)
        bias -= np.clip(np.quantile((post_rows @ weights + bias).max(axis=1), of_none), -1, 1)
        uses = _shares(counts) + posts.T @ labels
    weights = np.ascontiguousarray(weights * rarity[:, None])
    return Classifier(weights, np.minimum(bias, HIGHEST_BIAS), _top_words(uses, weights))


def _learn(
    lessons: list[tuple[csr_array, Array]], random: np.random.Generator
) -> tuple[Array, Array]:
    """Weights and bias against "no known topic", which takes what the labels leave of 1."""
    rows = vstack([texts for texts, _ in lessons], format="csr")
    labels = np.vstack([labels for _, labels in lessons])
    targets = np.hstack((labels, (1 - labels.sum(axis=1, keepdims=True)).clip(0)))
    targets[: len(lessons[0][1])] *= 2  # the seeds' labels are the sure ones
    fits = [regress(rows, targets, _epochs(rows), 2.5, random) for _ in range(FITS)]
    weights, bias = (np.mean(part, axis=0) for part in zip(*fits, strict=True))
    return weights[:, :-1] - weights[:, -1:], bias[:-1] - bias[-1]


def _jumbled(post_rows: csr_array, rarity: Array, random: np.random.Generator) -> csr_array:
    """Texts of words drawn from many posts, which are about nothing."""
    texts = post_rows[: post_rows.shape[0] // 5]
    words = random.choice(post_rows.indices, texts.nnz)
    values = texts.data / rarity[texts.indices] * rarity[words]
    return csr_array((values, words, texts.indptr), texts.shape)


def _likelihood_ratios(counts: Array, sizes: Array, posts: csr_array) -> Array:
    """How much better each topic, mixed with everyday language, explains a post than that alone."""
    everyday = _shares(posts.sum(axis=0)[:, None] + 0.5)
    prior = np.log(len(sizes) * _shares(np.sqrt(sizes))).astype(np.float32)

    def ratios(words: Array) -> Array:
        mixed = np.log(1 - TOPICAL_WORDS + TOPICAL_WORDS * words / everyday)
        return np.asarray(posts @ mixed.astype(np.float32) + prior)

    own = _distinct(counts)
    uses = posts.T @ _against(ratios(own), PLAUSIBLE)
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
    seed_rows: csr_array,
    answers: Array,
    post_rows: csr_array,
    trust: Array,
    random: np.random.Generator,
) -> Array:
    """What a classifier of the seeds alone says of the posts that share words with each post."""
    weights, bias = regress(seed_rows, answers, 3 * _epochs(seed_rows), 2.0, random)
    verdicts = trust * softmax(1.4 * (post_rows @ weights + bias), axis=1)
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
    """The topics' probabilities, when having none of them scores `threshold`."""
    padded = np.pad(scores, ((0, 0), (0, 1)), constant_values=threshold)
    return np.asarray(softmax(padded, axis=1)[:, :-1])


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
