"""What every topic sampler does, and which one a model uses."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Ints
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..accounts import lots
from ..text import Tokens
from .discovery import DiscoverySampler
from .paper import PaperSampler
from .seeded import SeededTopics
from .topic import Assignments, Posts, Speller, Topic


class Sampler(Protocol):
    """Assigns topics online. The result depends on the order of posts, not on their batches."""

    def assign(self, posts: Posts) -> Assignments:
        """The topics of the next posts."""

    def describe(self, spell: Speller) -> list[Topic]:
        """The live topics, and those that merged or retired since the last call.

        `spell` gives a readable word for each stem's key, or `None` for one too rare to show.
        """

    def reserve_id(self) -> int:
        """An id that no topic has had or will be given, for an area that comes later."""

    def state(self) -> dict[str, Array]:
        """All that the stream has changed: not copies."""

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a `state` of the same model."""


class TopicTracker:
    """Gives each post of a stream its topic, by the sampler that the model was fitted for.

    Known topics have the ids from 0 up, in the order of `seeded.labels`. `text` says how the
    posts were analysed.

    >>> from hustings.models.text import Analyzer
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
        seeded = seeded or SeededTopics.empty()
        kind = PaperSampler if seeded.method == "paper" else DiscoverySampler
        self.sampler: Sampler = kind(seeded, settings or TopicSettings(), text)
        self._posts = np.zeros(1, np.int64)

    def assign(
        self,
        tokens: Tokens,
        created_at: Ints,
        areas: Assignments | None = None,
        authors: Sequence[str] | None = None,
        texts: Sequence[str] | None = None,
    ) -> Assignments:
        """The topics of the next posts, whose times are in microseconds.

        `areas` is the `AreaClassifier`'s verdict, if the caller has it. Without `authors`, each
        post counts as another person's. Without `texts`, labels are words rather than phrases.
        """
        for name, given in (("times", created_at), ("authors", authors), ("texts", texts)):
            if given is not None and len(given) != len(tokens):
                raise ValueError(f"{len(tokens)} posts need as many {name}, not {len(given)}.")
        voices = ((self._posts + np.arange(len(tokens))) % 251).astype(np.uint8)
        if authors is not None:
            voices = lots(pa.array(authors, pa.string()))
        self._posts += len(tokens)
        written = None if texts is None else pa.chunked_array([texts], pa.string())
        return self.sampler.assign(
            Posts(tokens, np.asarray(created_at, np.int64), areas, voices, written)
        )

    def describe(self, spell: Speller) -> list[Topic]:
        return self.sampler.describe(spell)

    def state(self) -> dict[str, Array]:
        return self.sampler.state() | {"posts": self._posts}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.sampler.restore(state)
        self._posts[:] = state.get("posts", 0)
