"""Gives each post of a stream one topic, known or new."""

from collections.abc import Mapping

import numpy as np

from ...schemas.arrays import Array, Ints
from ...schemas.errors import SettingsError
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import KeyTable
from ..text import Analyzer, Tokens
from . import paper
from .classifier import Classifier
from .discovery import Discovery
from .seeded import SeededTopics
from .topic import UNASSIGNED, Assignments, Speller, Topic
from .words import bags_of_words


class TopicTracker:
    """Assigns topics online. The result depends on the order of posts, not on how they are batched.

    Known topics have the ids from 0 up, in the order of `seeded.labels`. `text` says how the
    posts were analysed, and matters only for `settings.ignore`.

    >>> from hustings.models.topics import fit_topics, starter_seeds
    >>> seeded = fit_topics(*starter_seeds("en"), None, Analyzer())
    >>> tokens = Analyzer().analyze(["My landlord raised the rent again", "Wow"])
    >>> topics = TopicTracker(seeded).assign(tokens, np.zeros(2, np.int64)).topic
    >>> seeded.labels[topics[0]], int(topics[1])
    ('Housing', -1)
    """

    def __init__(
        self,
        seeded: SeededTopics | None = None,
        settings: TopicSettings | None = None,
        text: TextSettings | None = None,
    ) -> None:
        self._settings = settings = settings or TopicSettings()
        self._seeded = seeded = seeded or SeededTopics.empty()
        self._rows = KeyTable()
        self._rows.add(seeded.keys)
        self._ignored = KeyTable()
        self._ignored.add(seeded.names)
        if settings.ignore:
            self._ignored.add(Analyzer(text).analyze(settings.ignore).keys)

        self._counts: paper.Counts | None = None
        self._classifier: Classifier | None = None
        if seeded.method == "paper":
            self._counts = paper.Counts(**seeded.learned).widened(settings.max_topics)
        elif seeded.labels:
            self._classifier = Classifier(**seeded.learned)
        self._discovery = Discovery(seeded, settings)

    def assign(self, tokens: Tokens, created_at: Ints) -> Assignments:
        """The topics of the next posts, whose times are in microseconds."""
        if len(created_at) != len(tokens):
            raise ValueError(f"{len(tokens)} posts need as many times, not {len(created_at)}.")
        rows, created_at = self._rows.find(tokens.keys), np.array(created_at, np.int64)
        usable, min_words = self._ignored.find(tokens.keys) < 0, self._settings.min_words
        if self._counts:
            bags = bags_of_words(tokens, usable & (rows >= 0), min_words, repeats=True)
            topics = np.full(len(tokens), UNASSIGNED, np.int32)
            return paper.sweep(self._counts, bags.through(rows), topics, created_at, self._settings)

        if self._classifier:
            bags = bags_of_words(tokens, usable, min_words, signs=True)
            found = Assignments(*self._classifier.classify(bags, rows))
        else:
            found = Assignments(np.zeros(len(tokens), np.int32), np.ones(len(tokens), np.float32))
        bags = bags_of_words(tokens, usable, min_words)
        self._discovery.assign(bags, tokens.keys.copy(), rows, created_at, found)
        return found

    def state(self) -> dict[str, Array]:
        """All that the stream has changed: not copies, and of shapes that never change."""
        return self._counts._asdict() if self._counts else self._discovery.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a `state` of the same model."""
        for name, array in self.state().items():
            if state[name].size != array.size:
                raise SettingsError(
                    "These topics were begun with another topics.max_topics. Set it back, or "
                    "start a new database."
                )
            array[...] = state[name].reshape(array.shape)
        self._discovery.forget_ended()

    def describe(self, spell: Speller) -> list[Topic]:
        """The live topics, and those that merged or retired since the last call.

        `spell` gives a readable word for each stem's key, or `None` for one too rare to show.
        """
        labels, words = self._seeded.labels, self._seeded.words
        if self._counts:
            return paper.describe(self._counts, labels, words)
        top_words = self._classifier.top_words.tolist() if self._classifier else []
        known = [
            Topic(topic, labels[topic], True, None, tuple(words[row] for row in rows if row >= 0))
            for topic, rows in enumerate(top_words)
        ]
        return known + self._discovery.describe(spell)
