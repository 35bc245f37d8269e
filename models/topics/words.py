"""The words of each post that count for topics."""

import numpy as np

from ...schemas.arrays import Bools
from ..text import Tokens
from ..text.tokens import CUT, EMOJI, REPEAT, Bags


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
