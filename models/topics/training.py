"""Teaches the seeds' topics the way people post.

Seeds are survey answers or bill titles, and posts use other words for the same things. So the
seeds first label the politicians' posts, and one classifier then learns from seeds and posts alike.

Weights and thresholds that give no other reason were tuned on half of the coded headlines and
legislators' posts in tests/benchmarks/areas.py.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.special import expit, softmax

from ...schemas.arrays import Array, Bools, Indices, Ints
from ..compiled.kernels import kernel
from ..text.tokens import Bags
from .classifier import PRIOR_LENGTH, Classifier
from .topic import TOP_WORDS

SHORTEST_SEED = 5  # shorter seeds are weighted as if they stood in a post of this many words
FEWEST_POSTS = 200  # fewer tell too little about how words go together
FITS = 3  # their average is steadier than one
CAUTION = 0.6  # scales the log odds, since the labels learnt from are surer than they are right
HIGHEST_BIAS = -1.0  # so that a post of unknown words has no known topic
KEYWORD_WEIGHT = 8  # the log odds of a word that only one topic's short seeds use
STARTER_WEIGHT, LOAN = 2.5, 0.25  # of the starter areas, in labelling posts and in the classifier


class Seeds(NamedTuple):
    bags: Bags
    topics: Indices  # per seed; `kinds` for an example of no topic
    kinds: int


class _Posts(NamedTuple):
    words: csr_array  # 1 for each word of a post
    rows: csr_array  # the same, weighted as the regression sees them
    rarity: Array  # per word


class _Logit(NamedTuple):
    """Scores are log odds against having no topic."""

    weights: Array  # per word and topic, for weighted rows
    bias: Array
    uses: Array  # per word and topic: in how many texts

    def scores(self, rows: csr_array) -> Array:
        return np.asarray(rows @ self.weights + self.bias)


def train(
    seeds: Seeds, starter: Seeds | None, post_bags: Bags, kept: Bools, seed: int
) -> Classifier:
    """A classifier over the `kept` words of the bags' vocabulary.

    The `starter` seeds lend their wide vocabulary to whichever topics turn out to match them.
    """
    random, words = np.random.default_rng(seed), _matrix(post_bags, len(kept))
    words = words[words.sum(axis=1) > 0]
    rarity = _rarity(words)
    posts = _Posts(words[:, kept], _scaled(words, rarity, 0)[:, kept], rarity[kept])
    guide = None
    if starter and words.shape[0] >= FEWEST_POSTS:
        guide = _fit(starter, None, posts, kept, random)
    weights, bias, uses = _fit(seeds, guide, posts, kept, random)
    weights = np.ascontiguousarray(CAUTION * weights * posts.rarity[:, None], np.float32)
    bias = np.asarray(CAUTION * np.minimum(bias, HIGHEST_BIAS), np.float32)
    return Classifier(weights, bias, _top_words(uses, weights))


def _fit(
    seeds: Seeds, guide: _Logit | None, posts: _Posts, kept: Bools, random: np.random.Generator
) -> _Logit:
    words = _matrix(seeds.bags, len(kept))[:, kept]
    rows = _scaled(words, posts.rarity, SHORTEST_SEED)
    answers = np.eye(seeds.kinds + 1, dtype=np.float32)[seeds.topics]
    keywords, answers = _keywords(words, answers, posts), answers[:, :-1]
    counts = words.T @ answers
    if posts.words.shape[0] < FEWEST_POSTS:
        wordless = csr_array(rows.shape, dtype=np.float32)
        weights, bias = _learn([(rows, answers), (wordless, 0 * answers)], random)
        # With no everyday language to go by, ask of a post what nine seeds in ten can show.
        bias -= np.clip(np.quantile((rows @ weights + bias).max(axis=1), 0.1), 0, 1)
        return _Logit(weights + keywords, bias, counts)

    # 1. Label the posts.
    topical = seeds.topics < seeds.kinds
    scores, of_none = _score_posts(counts, rows[topical], answers[topical], posts, random)
    if guide:
        scores, vocabulary = _guided(scores, guide, posts)
    else:
        scores, vocabulary = 0.5 * scores + 2 * posts.rows @ keywords, np.zeros_like(keywords)
    labels = _labels(scores, of_none)

    # 2. Learn from seeds and posts, and from texts about nothing.
    uses = posts.words.T @ labels
    spread = 1 - uses.max(axis=1) / (posts.words.sum(axis=0) + 1e-3)
    jumbled = _jumbled(posts.rows, posts.rarity, spread, random)
    nothing = np.zeros((jumbled.shape[0], seeds.kinds), np.float32)
    weights, bias = _learn([(rows, answers), (posts.rows, labels), (jumbled, nothing)], random)
    # So that about as many posts get no known topic as were labelled with none.
    bias -= np.clip(np.quantile((posts.rows @ weights + bias).max(axis=1), of_none), -1, 1)

    # 3. The politicians' agenda must not drown the words that they seldom use.
    weights += keywords + vocabulary
    bias += -0.7 if guide else 1.0  # where precision and recall balance; a loan only ever adds
    return _Logit(weights, bias, uses + counts / counts.sum(axis=0))


def _guided(scores: Array, guide: _Logit, posts: _Posts) -> tuple[Array, Array]:
    """The posts' scores given their starter areas, and the weights that those areas lend."""
    areas, topics = _with_none(guide.scores(posts.rows)), _with_none(scores)
    # A starter area means whichever topics its posts have, which is often none.
    meanings, usual = _shares(topics.T @ areas).T, topics.mean(axis=0)
    scores = 0.6 * (scores + STARTER_WEIGHT * _log_odds(areas @ meanings))
    # It lends nothing unless it has posts of its own, and those differ from the rest.
    own = np.bincount(areas.argmax(axis=1), minlength=len(meanings))[:, None]
    match = ((meanings - usual) / (1 - usual + 1e-6)).clip(0) * own / (own + 10)
    return scores, LOAN * guide.weights.clip(0) @ match[:-1, :-1] ** 2


def _keywords(seeds: csr_array, answers: Array, posts: _Posts) -> Array:
    """The log odds that each word alone gives each topic. Short seeds count for more."""
    lengths = np.maximum(seeds.sum(axis=1), 1)
    counts = (diags_array(1 / lengths) @ seeds).T @ answers
    everyday = 0.1 * counts.sum() * _shares(posts.words.sum(axis=0))
    shares = counts / (counts.sum(axis=1) + 0.5 + everyday)[:, None]
    topics, none = shares[:, :-1], shares[:, -1:]
    rivals = (topics.sum(axis=1, keepdims=True) - topics) / max(topics.shape[1] - 1, 1)
    brevity = min(1, np.sqrt(2 / lengths.mean()))
    return np.asarray(KEYWORD_WEIGHT * brevity * (topics - rivals - 0.3 * none), np.float32)


def _labels(scores: Array, of_none: float) -> Array:
    """Each post's probability of each topic, if a share `of_none` has none."""
    # If hardly any post lacks a topic, even those that score lowest have one.
    slack = max(0.0, 5 - 100 * of_none)
    return _against(scores, np.quantile(scores.max(axis=1), of_none) - slack)


def _with_none(scores: Array) -> Array:
    """From log odds to probabilities, with that of no topic last."""
    return np.asarray(softmax(np.pad(scores, ((0, 0), (0, 1))), axis=1))


def _log_odds(shares: Array) -> Array:
    logs = np.log(shares + 1e-4)
    return np.asarray(logs[:, :-1] - logs[:, -1:])


def _rarity(posts: csr_array) -> Array:
    """Each word's smoothed inverse document frequency; 1 for the average word of a post."""
    rarity: Array = np.log((posts.shape[0] + 200) / (posts.sum(axis=0) + 20)).astype(np.float32)
    rarity /= np.average(rarity, weights=posts.sum(axis=0) + 0.01)
    return rarity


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


TOPICAL_WORDS = 0.15, 0.5  # the share of its words that a wordy or a terse post has from its topic
DISTINCT_WORDS = 0.1  # the share of a seed's words that set its topic apart
ADAPTATION = 0.8  # how much of a topic's vocabulary the posts supply
PLAUSIBLE, LIKELY = 1.5, 2.65  # log likelihood ratios of a topic against everyday language
RATIO_WEIGHT, COMPANY_WEIGHT, LIKENESS_WEIGHT = 0.4, 7.5, 12  # of the three views in `_score_posts`
MUCH_DISCUSSED = 0.12  # a topic in more than this share of the posts gets a head start
CROWDED = 0.1  # beyond this share of the posts' words, a topic's words are not everyday language
ROUNDS = 3  # of relabelling; few, since topics drift from their seeds with more


def _score_posts(
    counts: Array, seed_rows: csr_array, answers: Array, corpus: _Posts, random: np.random.Generator
) -> tuple[Array, float]:
    """Each post's log odds of each topic, and the share of posts that have none of them.

    Three views decide, each tied to the seeds. Nothing is iterated to convergence, because that is
    how a topic drifts away from its label.

    `counts` are the seeds' words by topic, and `answers` their topics, one-hot.
    """
    posts, post_rows, _ = corpus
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
        labels = _labels(scores, of_none)
        verdicts = (verdicts + labels) / 2
    return _log_odds(np.c_[labels, (1 - labels.sum(axis=1)).clip(0)]), of_none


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
    return _with_none(scores - threshold)[:, :-1]


def _shares(counts: Array) -> Array:
    return np.asarray(counts / (counts.sum(axis=0) + 1e-9), np.float32)


DROPOUT = 0.3  # the share of a text's words that a pass hides
BIAS_FEATURE = 0.3  # about a word's value in a scaled row, so the bias learns as a word does


def regress(
    rows: csr_array, targets: Array, step: float, random: np.random.Generator, effort: int = 1
) -> tuple[Array, Array]:
    """A multinomial logit's weights and bias, by AdaGrad (Duchi, Hazan and Singer, 2011).

    Each row's targets add up to its importance. Each pass hides some of a row's words at random,
    so the rest learn to stand in for them.
    """
    weights = np.zeros((rows.shape[1] + 1, targets.shape[1]), np.float32)
    squares = np.ones(len(weights), np.float32)
    sparse = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
    values = rows.data.astype(np.float32) / np.float32(1 - DROPOUT)
    targets = np.ascontiguousarray(targets, np.float32)
    for _ in range(effort * np.clip(30_000 // len(targets), 1, 30)):  # one pass for a large corpus
        order, shown = random.permutation(len(targets)), random.random(len(values)) >= DROPOUT
        _descend(*sparse, values, shown, targets, order, step, weights, squares)
    return weights[:-1], weights[-1] * np.float32(BIAS_FEATURE)


@kernel
def _descend(
    offsets: Ints,
    columns: Indices,
    values: Array,
    shown: Bools,
    targets: Array,
    order: Ints,
    step: float,
    weights: Array,
    squares: Array,
) -> None:
    classes = targets.shape[1]
    errors = np.empty(classes, np.float32)
    for row in order:
        start, end = offsets[row], offsets[row + 1]
        for k in range(classes):
            errors[k] = weights[-1, k] * BIAS_FEATURE
        for at in range(start, end):
            if shown[at]:
                for k in range(classes):
                    errors[k] += weights[columns[at], k] * values[at]
        top, total, importance, size = -np.inf, 0.0, 0.0, 0.0
        for k in range(classes):
            top = max(top, errors[k])
        for k in range(classes):
            errors[k] = np.exp(errors[k] - top)
            total += errors[k]
            importance += targets[row, k]
        for k in range(classes):
            errors[k] = errors[k] * importance / total - targets[row, k]
            size += errors[k] ** 2
        for at in range(start, end + 1):  # the one past the end stands for the bias
            if at == end or shown[at]:
                column, value = (-1, BIAS_FEATURE) if at == end else (columns[at], values[at])
                squares[column] += size * value**2
                rate = np.float32(step * value / np.sqrt(squares[column]))
                for k in range(classes):
                    weights[column, k] -= rate * errors[k]
