"""Labels for unlabelled posts, from three views that are each tied to the seeds.

Nothing here is iterated to convergence, because that is how a topic drifts away from its label.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from ...schemas.arrays import Array
from .regression import regress

TOPICAL_WORDS = 0.15, 0.5  # the share of its words that a wordy or a terse post has from its topic
DISTINCT_WORDS = 0.1  # the share of a seed's words that set its topic apart
ADAPTATION = 0.8  # how much of a topic's vocabulary the posts supply
PLAUSIBLE, LIKELY = 1.5, 2.65  # log likelihood ratios of a topic against everyday language
RATIO_WEIGHT, COMPANY_WEIGHT, LIKENESS_WEIGHT = 0.4, 7.5, 12
MUCH_DISCUSSED = 0.12  # as a share of the posts
CROWDED = 0.1  # as a share of their words
ROUNDS = 3


def label_posts(
    counts: Array,
    seed_rows: csr_array,
    answers: Array,
    posts: csr_array,
    post_rows: csr_array,
    random: np.random.Generator,
) -> tuple[Array, float]:
    """Each post's probability of each topic, and the share of posts that have none of them.

    `counts` are the seeds' words by topic, and `answers` their topics, one-hot. `posts` has 1 for
    each word of a post, and the `rows` are weighted as the classifier will see them.
    """
    ratios = _likelihood_ratios(counts, answers.sum(axis=0), posts)
    # Only this view has a natural scale, so it says how many posts have no known topic.
    of_none = float(np.mean(ratios.max(axis=1) < LIKELY))
    likeness = _seed_likeness(counts, posts, post_rows)

    # The third view: what is said of the other posts that use a post's words. At first that is
    # the verdict of a classifier of seeds, trusted as far as those posts are like seeds.
    weights, bias = regress(seed_rows, answers, 2.0, random, effort=3)
    verdicts = expit(4 * likeness) * softmax(1.4 * (post_rows @ weights + bias), axis=1)
    for _ in range(ROUNDS):
        company = _spread(verdicts, post_rows) / (verdicts.mean(axis=0) + 1e-9) ** 0.15
        company /= np.hypot(company.max(axis=1).std(), company.max(axis=1).mean() / 2) + 1e-6
        scores = RATIO_WEIGHT * ratios + COMPANY_WEIGHT * company + LIKENESS_WEIGHT * likeness
        # If hardly any post lacks a topic, even those that score lowest have one.
        slack = max(0.0, 5 - 100 * of_none)
        labels = _against(scores, np.quantile(scores.max(axis=1), of_none) - slack)
        verdicts = (verdicts + labels) / 2
    return labels, of_none


def _likelihood_ratios(counts: Array, sizes: Array, posts: csr_array) -> Array:
    """How much better each topic, mixed with everyday language, explains a post than that alone."""
    all_uses = posts.sum(axis=0)[:, None] + 0.5
    everyday = _shares(all_uses)
    prior = np.log(len(sizes) * _shares(np.sqrt(sizes))).astype(np.float32)

    def ratios(words: Array, everyday: Array) -> Array:
        mixtures = [np.log(1 - share + share * words / everyday) for share in TOPICAL_WORDS]
        return np.asarray(np.maximum(*(posts @ mixed for mixed in mixtures)) + prior)

    own = _distinct(counts)
    # Where a topic's words fill the posts, they are no measure of everyday language.
    crowding = np.maximum(np.minimum(own, everyday).sum(axis=0) / CROWDED, 1)
    plausible = _against(ratios(own, everyday / crowding), PLAUSIBLE)
    uses = posts.T @ plausible
    beyond_chance = np.maximum(uses - 1.5 * everyday * uses.sum(axis=0) - np.sqrt(uses), 0)
    adapted = (1 - ADAPTATION) * own + ADAPTATION * _shares(beyond_chance)
    # A much-discussed topic is likelier beforehand, and must not be judged against its own words.
    head_start = 4 * np.log(np.maximum(plausible.mean(axis=0) / MUCH_DISCUSSED, 1))
    return np.asarray(ratios(adapted, _shares(all_uses - ADAPTATION * uses)) + head_start)


def _distinct(counts: Array) -> Array:
    """Each topic's words, less what all seeds share (Hiemstra, Robertson and Zaragoza, 2004)."""
    words = _shares(counts)
    shared = words.mean(axis=1, keepdims=True)
    for _ in range(15):
        own = DISTINCT_WORDS * words
        words = _shares(counts * own / (own + (1 - DISTINCT_WORDS) * shared + 1e-12))
    return words


def _seed_likeness(counts: Array, posts: csr_array, post_rows: csr_array) -> Array:
    """Whether a post keeps the company of words that seeds use more than posts do."""
    in_seeds, in_posts = _shares(counts.sum(axis=1)), _shares(posts.sum(axis=0) + 0.5)
    likeness = in_seeds / (in_seeds + in_posts)
    scores = post_rows @ (likeness - likeness @ in_posts)[:, None]
    scores = _spread(_spread(scores, post_rows), post_rows)
    # If all posts are about equally like seeds, their small differences must not decide.
    return np.asarray((scores - scores.mean()) / np.hypot(scores.std(), 0.1))


def _spread(scores: Array, rows: csr_array) -> Array:
    """From posts to their words, by averaging, and back to posts."""
    per_word = rows.T @ (scores - scores.mean(axis=0)) / (rows.sum(axis=0) + 2)[:, None]
    return np.asarray(rows @ per_word)


def _against(scores: Array, threshold: float) -> Array:
    """The topics' probabilities, when having none of them scores `threshold`."""
    padded = np.pad(scores, ((0, 0), (0, 1)), constant_values=threshold)
    return np.asarray(softmax(padded, axis=1)[:, :-1])


def _shares(counts: Array) -> Array:
    return np.asarray(counts / (counts.sum(axis=0) + 1e-9), np.float32)
