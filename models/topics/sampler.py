"""What every topic sampler does, and which one a model uses."""

from collections.abc import Mapping
from typing import Protocol

from ...schemas.arrays import Array, Ints
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..text import Tokens
from .discovery import DiscoverySampler
from .paper import PaperSampler
from .seeded import SeededTopics
from .topic import Assignments, Speller, Topic


class Sampler(Protocol):
    """Assigns topics online. The result depends on the order of posts, not on their batches."""

    def assign(
        self, tokens: Tokens, created_at: Ints, areas: Assignments | None = None
    ) -> Assignments:
        """The topics of the next posts, whose times are in microseconds.

        `areas` is the `AreaClassifier`'s verdict on them, if the caller already has it.
        """

    def describe(self, spell: Speller) -> list[Topic]:
        """The live topics, and those that merged or retired since the last call.

        `spell` gives a readable word for each stem's key, or `None` for one too rare to show.
        """

    def state(self) -> dict[str, Array]:
        """All that the stream has changed: not copies, and of shapes that never change."""

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a `state` of the same model."""


def TopicTracker(
    seeded: SeededTopics | None = None,
    settings: TopicSettings | None = None,
    text: TextSettings | None = None,
) -> Sampler:
    """The sampler that the topics were fitted for.

    Known topics have the ids from 0 up, in the order of `seeded.labels`. `text` says how the
    posts were analysed, and matters only for `settings.ignore`.

    >>> import numpy as np
    >>> from hustings.models.text import Analyzer
    >>> from hustings.models.topics import fit_topics, starter_seeds
    >>> seeded = fit_topics(*starter_seeds("en"), None, Analyzer())
    >>> tokens = Analyzer().analyze(["My landlord raised the rent again", "Wow"])
    >>> topics = TopicTracker(seeded).assign(tokens, np.zeros(2, np.int64)).topic
    >>> seeded.labels[topics[0]], int(topics[1])
    ('Housing', -1)
    """
    seeded = seeded or SeededTopics.empty()
    kind = PaperSampler if seeded.method == "paper" else DiscoverySampler
    return kind(seeded, settings or TopicSettings(), text)
