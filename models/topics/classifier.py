"""Whether a post belongs to a known topic. The stream never changes this, so it cannot drift."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...schemas.arrays import Array, Indices
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..compiled.kernels import bare, inline
from ..compiled.lanes import (
    WIDTH,
    bits,
    filled,
    largest,
    load,
    lowest,
    maximum,
    prefetch,
    store,
    summed,
)
from ..text import Tokens
from ..text.tokens import Bags
from .checking import calibrated
from .seeded import SeededTopics
from .topic import Assignments, Topic
from .words import TopicWords, bags_of_words

PRIOR_LENGTH = 2  # added to a post's words before its scores are scaled by their square root
AHEAD = 24  # words, for the processor to fetch their weights
HOPELESS = -20  # log odds; any lower add nothing to a sum of probabilities


class AreaClassifier:
    """Gives each post a known topic, or the id after theirs. It holds no state."""

    def __init__(
        self, seeded: SeededTopics, settings: TopicSettings, text: TextSettings | None = None
    ) -> None:
        self._seeded, self._min_words = seeded, settings.min_words
        self._words = TopicWords(seeded, settings, text)
        self._classifier = Classifier(**seeded.learned) if seeded.labels else None

    def assign(self, tokens: Tokens) -> Assignments:
        if not self._classifier:
            return Assignments(np.zeros(len(tokens), np.int32), np.ones(len(tokens), np.float32))
        bags = bags_of_words(tokens, self._words.usable(tokens), self._min_words, signs=True)
        topics, probabilities = self._classifier.classify(bags, self._words.rows(tokens))
        none = len(self._seeded.labels)
        topics[tokens.foreign] = none
        if (calibration := self._seeded.calibration) is not None:
            probabilities = calibrated(probabilities, topics == none, calibration)
        return Assignments(topics, probabilities)

    def describe(self) -> list[Topic]:
        labels, words = self._seeded.labels, self._seeded.words
        top_words = self._classifier.top_words.tolist() if self._classifier else []
        return [
            Topic(topic, labels[topic], True, None, tuple(words[row] for row in rows if row >= 0))
            for topic, rows in enumerate(top_words)
        ]


@dataclass(frozen=True, eq=False)
class Classifier:
    """A multinomial logit. Scores are log odds against belonging to no known topic."""

    weights: Array  # float32, per stem and topic
    bias: Array  # float32, per topic
    top_words: Indices  # per topic: its most telling stems, padded with -1

    def classify(self, bags: Bags, rows: Indices) -> tuple[Indices, Array]:
        """Each post's likeliest topic and its probability; the number of topics means none.

        `rows` gives, for each word that the bags refer to, its row of `weights` or -1.
        """
        size, count = len(bags.offsets) - 1, len(self.bias)
        topics, probabilities = np.empty(size, np.int32), np.empty(size, np.float32)
        weights, bias = self._padded
        starts = (rows + 1) * len(bias)
        _classify(bags, starts, weights, bias, bias.copy(), topics, probabilities)
        return np.minimum(topics, count), probabilities

    @cached_property
    def _padded(self) -> tuple[Array, Array]:
        """To whole lanes, and with a first row of weights for unknown words."""
        spare = -len(self.bias) % WIDTH
        weights = np.pad(self.weights, ((1, 0), (0, spare))).ravel()
        return weights, np.pad(self.bias, (0, spare), constant_values=-np.inf)


@bare
def _classify(
    bags: Bags,
    starts: Indices,
    weights: Array,
    bias: Array,
    scores: Array,
    topics: Indices,
    probabilities: Array,
) -> None:
    offsets, words = bags
    for post in range(len(topics)):
        first, end = offsets[post], offsets[post + 1]
        scale, tops = np.float32(1 / np.sqrt(end - first + PRIOR_LENGTH)), filled(np.float32(0))
        for topic in range(0, len(bias), WIDTH):
            total = filled(np.float32(0))
            for at in range(first, end):
                later = words[np.uint64(min(at + AHEAD, len(words) - 1))]
                prefetch(weights, starts[np.uint32(later)] + topic)
                total = total + load(weights, starts[np.uint32(words[np.uint64(at)])] + topic)
            store(scores, topic, total * scale + load(bias, topic))
            tops = maximum(tops, load(scores, topic))
        top, best, total = largest(tops), len(bias), filled(np.float32(0))
        for topic in range(0, len(bias), WIDTH):
            leading = bits(load(scores, topic) == top) * np.uint64(top > 0)
            best = min(best, topic + lowest(leading) if leading else best)
            total = total + _exp(load(scores, topic) - top)
        topics[post] = best
        probabilities[post] = 1 / (summed(total) + largest(_exp(filled(-top))))


@inline
def _exp(scores: Any) -> Any:
    """Of scores up to 0, to within 0.001, in arithmetic that is the same on any processor."""
    value = maximum(scores, HOPELESS) * (1 / 1024) + 1
    for _ in range(10):
        value = value * value
    return value
