"""Teaches the seeds' topics the way people post.

Seeds are survey answers or bill titles, and posts use other words for the same things. So the
seeds first label the politicians' posts, and one classifier then learns from seeds and posts alike.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from ...schemas.arrays import Array, Bools, Indices
from ..text.tokens import Bags
from .classifier import PRIOR_LENGTH, Classifier
from .labelling import label_posts
from .regression import regress
from .topic import TOP_WORDS

SHORTEST_SEED = 5  # shorter seeds are weighted as if they stood in a post of this many words
FEWEST_POSTS = 200  # fewer tell too little about how words go together
FITS = 3  # their average is steadier than one
CAUTION = 0.75  # scales the log odds, since the labels learnt from are surer than they are right
HIGHEST_BIAS = -1.0  # so that a post of unknown words has no known topic


def anchor(seed_bags: Bags, topics: Indices, post_bags: Bags, kept: Bools, seed: int) -> Classifier:
    """A classifier over the `kept` words of the bags' vocabulary. `topics` are the seeds'."""
    random = np.random.default_rng(seed)
    seeds, posts = _matrix(seed_bags, len(kept)), _matrix(post_bags, len(kept))
    posts = posts[posts.sum(axis=1) > 0]
    rarity = _rarity(posts)
    seed_rows = _scaled(seeds, rarity, SHORTEST_SEED)[:, kept]
    post_rows = _scaled(posts, rarity, 0)[:, kept]
    seeds, posts, rarity = seeds[:, kept], posts[:, kept], rarity[kept]
    answers = np.eye(topics.max() + 1, dtype=np.float32)[topics]
    counts = seeds.T @ answers

    if posts.shape[0] < FEWEST_POSTS:
        weights, bias = _from_seeds(seed_rows, answers, random)
        uses = counts
    else:
        labels, of_none = label_posts(counts, seed_rows, answers, posts, post_rows, random)
        uses = posts.T @ labels
        spread = 1 - uses.max(axis=1) / (posts.sum(axis=0) + 1e-3)
        jumbled = _jumbled(post_rows, rarity, spread, random)
        nothing = np.zeros((jumbled.shape[0], answers.shape[1]), np.float32)
        lessons = [(seed_rows, answers), (post_rows, labels), (jumbled, nothing)]
        weights, bias = _learn(lessons, random)
        # So that about as many posts get no known topic as were labelled with none.
        bias -= np.clip(np.quantile((post_rows @ weights + bias).max(axis=1), of_none), -1, 1)
        uses += counts / counts.sum(axis=0)
    weights = np.ascontiguousarray(CAUTION * weights * rarity[:, None])
    return Classifier(weights, CAUTION * np.minimum(bias, HIGHEST_BIAS), _top_words(uses, weights))


def _rarity(posts: csr_array) -> Array:
    """Each word's smoothed inverse document frequency; 1 for the average word of a post."""
    rarity: Array = np.log((posts.shape[0] + 200) / (posts.sum(axis=0) + 20)).astype(np.float32)
    rarity /= np.average(rarity, weights=posts.sum(axis=0) + 0.01)
    return rarity


def _from_seeds(
    seed_rows: csr_array, answers: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """With no everyday language to go by, ask of a post what nine seeds in ten can show."""
    wordless = csr_array(seed_rows.shape, dtype=np.float32)
    weights, bias = _learn([(seed_rows, answers), (wordless, 0 * answers)], random)
    bias -= max(0, np.quantile((seed_rows @ weights + bias).max(axis=1), 0.1))
    return weights, bias


def _learn(
    lessons: list[tuple[csr_array, Array]], random: np.random.Generator
) -> tuple[Array, Array]:
    """Weights and bias against "no known topic", which takes what the labels leave of 1."""
    rows = vstack([texts for texts, _ in lessons], format="csr")
    labels = np.vstack([labels for _, labels in lessons])
    targets = np.hstack((labels, (1 - labels.sum(axis=1, keepdims=True)).clip(0)))
    targets[: len(lessons[0][1])] *= 2  # the seeds' labels are the sure ones
    fits = [regress(rows, targets, 2.5, random) for _ in range(FITS)]
    weights, bias = (np.mean(part, axis=0) for part in zip(*fits, strict=True))
    return weights[:, :-1] - weights[:, -1:], bias[:-1] - bias[-1]


def _jumbled(
    post_rows: csr_array, rarity: Array, spread: Array, random: np.random.Generator
) -> csr_array:
    """Texts about nothing: words drawn from all posts, by how far each spreads beyond one topic."""
    texts = post_rows[: post_rows.shape[0] // 5]
    odds = np.bincount(post_rows.indices, minlength=len(spread)) * (spread.clip(0) + 1e-3)
    words = random.choice(len(odds), texts.nnz, p=odds / odds.sum()).astype(np.int32)
    values = texts.data / rarity[texts.indices] * rarity[words]
    return csr_array((values, words, texts.indptr), texts.shape)


def _matrix(bags: Bags, width: int) -> csr_array:
    """A row per text and a column per word, with 1 where the text uses it."""
    ones, shape = np.ones(len(bags.words), np.float32), (len(bags.offsets) - 1, width)
    matrix = csr_array((ones, bags.words, bags.offsets), shape, copy=True)
    matrix.sum_duplicates()
    return matrix.sign()


def _scaled(texts: csr_array, rarity: Array, shortest: int) -> csr_array:
    lengths = np.maximum(texts.sum(axis=1), shortest) + PRIOR_LENGTH
    return diags_array(1 / np.sqrt(lengths, dtype=np.float32)) @ texts @ diags_array(rarity)


def _top_words(uses: Array, weights: Array) -> Indices:
    """Per topic, the words that are much used and weigh more for it than for others, or -1."""
    telling = (uses * (weights - weights.clip(0).mean(axis=1, keepdims=True) / 2)).T
    best = np.argsort(-telling, axis=1, kind="stable")[:, :TOP_WORDS]
    return np.where(np.take_along_axis(telling, best, axis=1) > 0, best, -1).astype(np.int32)
