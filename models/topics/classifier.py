"""Whether a post belongs to a known topic. The stream never changes this, so it cannot drift."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices
from ..kernels import kernel
from .words import Bags

PRIOR_LENGTH = 2  # added to a post's words before its scores are scaled by their square root


class Classifier(NamedTuple):
    """A multinomial logit. Scores are log odds against belonging to no known topic."""

    weights: Array  # float32, per stem and topic
    bias: Array  # float32, per topic
    top_words: Indices  # per topic: its most telling stems, padded with -1

    def classify(self, bags: Bags, rows: Indices) -> tuple[Indices, Array]:
        """Each post's likeliest topic and its probability; the number of topics means none.

        `rows` gives, for each word that the bags refer to, its row of `weights` or -1.
        """
        size = len(bags.offsets) - 1
        topics, probabilities = np.empty(size, np.int32), np.empty(size, np.float32)
        weights, bias = self.weights.view(), self.bias.view()
        weights.flags.writeable = bias.flags.writeable = False  # as when loaded: compile once
        _classify(bags, rows, weights, bias, topics, probabilities)
        return topics, probabilities


@kernel
def _classify(
    bags: Bags, rows: Indices, weights: Array, bias: Array, topics: Indices, probabilities: Array
) -> None:
    offsets, words = bags
    scores = np.empty(len(bias), np.float32)
    for post in range(len(topics)):
        for topic in range(len(bias)):
            scores[topic] = 0
        for at in range(offsets[post], offsets[post + 1]):
            row = rows[words[at]]
            if row >= 0:
                for topic in range(len(bias)):
                    scores[topic] += weights[row, topic]
        scale = np.float32(1 / np.sqrt(offsets[post + 1] - offsets[post] + PRIOR_LENGTH))
        best, top = len(bias), np.float32(0)
        for topic in range(len(bias)):
            scores[topic] = score = scores[topic] * scale + bias[topic]
            if score > top:
                best, top = topic, score
        for topic in range(len(bias)):
            scores[topic] = _decay(top - scores[topic])
        total = _decay(top)
        for topic in range(len(bias)):
            total += scores[topic]
        topics[post], probabilities[post] = best, 1 / total


@kernel
def _decay(gap: np.float32) -> np.float32:
    """`exp(-gap)` to within 0.001, in arithmetic that is fast and the same on any processor."""
    value = np.float32(1) - min(gap, np.float32(20)) / np.float32(1024)
    for _ in range(10):
        value *= value
    return value
