"""The words of each post that count for topics."""

import numpy as np

from ...schemas.arrays import Bools, Indices
from ...schemas.settings.text import TextSettings
from ...schemas.settings.topics import TopicSettings
from ..compiled.hashing import KeyTable
from ..text import Analyzer, Tokens
from ..text.tokens import CUT, EMOJI, REPEAT, Bags
from .seeded import SeededTopics


class TopicWords:
    """Looks a batch's stems up in a model. `text` says how `settings.ignore` is analysed."""

    def __init__(
        self, seeded: SeededTopics, settings: TopicSettings, text: TextSettings | None
    ) -> None:
        self._rows, self._ignored = KeyTable(), KeyTable()
        self._rows.add(seeded.keys)
        self._ignored.add(seeded.names)
        if settings.ignore:
            self._ignored.add(Analyzer(text).analyze(settings.ignore).keys)

    def rows(self, tokens: Tokens) -> Indices:
        """Per stem, its row in the model's vocabulary, or -1."""
        return self._rows.find(tokens.keys)

    def usable(self, tokens: Tokens) -> Bools:
        """Per stem, whether it is neither a name nor ignored."""
        return self._ignored.find(tokens.keys) < 0


def bags_of_words(
    tokens: Tokens, usable: Bools, min_words: int, *, repeats: bool = False, signs: bool = False
) -> Bags:
    """Each post's usable words, once each unless `repeats`. A post with too few is left empty.

    `signs` keeps emoji, and a hashtag beside the words cut from it. They help to recognise a known
    topic, but would count one piece of evidence several times in discovering a new one.
    """
    entries = np.where(usable, np.arange(len(usable), dtype=np.int32), -1)
    barred = (0 if repeats else REPEAT) | (0 if signs else CUT | EMOJI)
    return Bags.of(tokens, entries, barred, min_words)
