"""The published sampler against exact enumeration."""

from collections import Counter
from itertools import product
from math import lgamma, log, prod

import numpy as np
import pytest
from hustings.models.text.tokens import Bags
from hustings.models.topics import TopicTracker, paper
from hustings.schemas.settings.topics import TopicSettings

from tests.models.topics.simulated import KNOWN, seeded_topics, stream, write

SEEDS = [([0, 0], 0), ([1], 0), ([2, 1], 1)]  # words and topic
SHARP = TopicSettings(sweeps=20, beta=0.05, alpha=1e-6)  # the paper's own settings collapse
WORDS, TOPICS, ALPHA, BETA = 4, 2, 1.3, 0.4


def canonical(topics):
    """New topics renumbered in order of appearance."""
    new = list(dict.fromkeys(topic for topic in topics if topic >= TOPICS))
    return tuple(topic if topic < TOPICS else TOPICS + new.index(topic) for topic in topics)


def partitions(size):
    return sorted({canonical(topics) for topics in product(range(TOPICS + size), repeat=size)})


def by_topic(texts):
    groups = {}
    for words, topic in texts:
        groups.setdefault(topic, []).append(words)
    return groups


def sampled(posts, sweeps=30_000):
    counts = np.zeros((WORDS, TOPICS), np.int32)
    for words, topic in SEEDS:
        np.add.at(counts[:, topic], words, 1)
    counts = paper.seeded_counts(counts, np.bincount([topic for _, topic in SEEDS]), len(posts))
    bags = Bags(np.cumsum([0, *map(len, posts)]), np.concatenate(posts).astype(np.int32))
    topics, times = np.full(len(posts), -1, np.int32), np.zeros(len(posts), np.int64)
    settings, seen = TopicSettings(alpha=ALPHA, beta=BETA), Counter()
    for _ in range(sweeps):
        seen[canonical(paper.sweep(counts, bags, topics, times, settings).topic.tolist())] += 1
    return np.array([seen[state] for state in partitions(len(posts))]) / sweeps


def test_one_word_posts_follow_the_exact_posterior():
    """With one word per post, the paper's likelihood is the Dirichlet-multinomial itself."""
    posts = [[0], [3], [3], [2]]

    def joint(state):
        total = 0.0
        for texts in by_topic([*SEEDS, *zip(posts, state, strict=True)]).values():
            uses = np.bincount(np.concatenate(texts), minlength=WORDS)
            total += log(ALPHA) + lgamma(len(texts))
            total += lgamma(WORDS * BETA) - lgamma(uses.sum() + WORDS * BETA)
            total += sum(lgamma(count + BETA) - lgamma(BETA) for count in uses)
        return np.exp(total)

    exact = np.array([joint(state) for state in partitions(len(posts))])
    assert np.abs(sampled(posts) - exact / exact.sum()).max() < 0.006


def test_longer_posts_follow_the_stationary_distribution_of_the_papers_equations():
    """Its approximate likelihood has no joint form, so the chain itself is enumerated."""
    posts = [[0, 1, 0], [3, 3], [3, 2]]
    states = partitions(len(posts))
    chain = np.eye(len(states))
    for post, words in enumerate(posts):
        step = np.zeros_like(chain)
        for row, state in enumerate(states):
            others = [(posts[other], state[other]) for other in range(len(posts)) if other != post]
            weights = {99: ALPHA * WORDS ** -len(words)}
            for topic, texts in by_topic(SEEDS + others).items():
                used = np.concatenate(texts).tolist()
                likelihoods = [(used.count(w) + BETA) / (len(used) + WORDS * BETA) for w in words]
                weights[topic] = len(texts) * prod(likelihoods)
            for topic, weight in weights.items():
                column = states.index(canonical((*state[:post], topic, *state[post + 1 :])))
                step[row, column] += weight / sum(weights.values())
        chain = chain @ step
    assert np.abs(sampled(posts) - np.linalg.matrix_power(chain, 200)[0]).max() < 0.008


@pytest.fixture(scope="module")
def seeded():
    return seeded_topics("paper", SHARP)


def test_a_fit_counts_each_seed_and_post_once(seeded):
    counts = paper.Counts(**seeded.learned)
    assert 3000 < counts.sizes.sum() <= 3000 + seeded.sizes.sum()
    assert (counts.words.sum(axis=0) == counts.totals).all()
    assert (counts.words[:, : len(KNOWN)] >= seeded.counts).all()


def test_the_stream_goes_on_from_the_fit_and_leaves_the_model_alone(seeded):
    before = seeded.learned["words"].copy()
    texts = write(np.random.default_rng(1), KNOWN * 50, topical=8, everyday=1)
    given, _, topics = stream(TopicTracker(seeded, SHARP), texts)
    assert [topics[topic].label for topic in given] == list(KNOWN * 50)
    assert (seeded.learned["words"] == before).all()


def test_a_very_long_post_keeps_a_finite_probability(seeded):
    sampler = TopicTracker(seeded, SHARP)
    given, _, topics = stream(sampler, ["health1 health2 health3 " * 3000])
    assert topics[given[0]].label == "health"
