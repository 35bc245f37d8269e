"""The words of each post that count for topics."""

from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Bools, Bytes, Indices, Ints
from ..kernels import kernel
from ..text import Tokens
from ..text.tokens import EMOJI, HASHTAG, PART


class Bags(NamedTuple):
    """Post `i` is `words[offsets[i]:offsets[i + 1]]`: entries of some vocabulary, in any order."""

    offsets: Ints
    words: Indices

    def through(self, rows: Indices) -> "Bags":
        """The same posts in another vocabulary. Words whose row there is -1 are dropped."""
        words = rows[self.words]
        kept = np.concatenate(([0], np.cumsum(words >= 0)))
        return Bags(kept[self.offsets], words[words >= 0])


def bags_of_words(
    tokens: Tokens, usable: Bools, min_words: int, *, repeats: bool = False, signs: bool = False
) -> Bags:
    """Each post's usable words, once each unless `repeats`. A post with too few is left empty.

    `signs` keeps emoji, and a hashtag beside the words cut from it. They help to recognise a known
    topic, but would count one piece of evidence several times in discovering a new one.
    """
    bags = Bags(np.zeros(len(tokens) + 1, np.int64), np.empty(len(tokens.stems), np.int32))
    _gather(tokens.offsets, tokens.stems, tokens.flags, usable, min_words, repeats, signs, bags)
    return Bags(bags.offsets, bags.words[: bags.offsets[-1]])


@kernel
def _gather(
    offsets: Ints,
    stems: Indices,
    flags: Bytes,
    usable: Bools,
    min_words: int,
    repeats: bool,
    signs: bool,
    bags: Bags,
) -> None:
    last_post = np.full(len(usable), -1, np.int32)
    kept = 0
    for post in range(len(offsets) - 1):
        distinct, end = 0, offsets[post + 1]
        for token in range(offsets[post], end):
            word, flag = np.uint32(stems[token]), flags[token]
            was_cut = (flag & HASHTAG != 0) & (flags[min(token + 1, end - 1)] & PART != 0)
            wanted = usable[word] & (signs | ~(was_cut | (flag & EMOJI != 0)))
            is_new = wanted & (last_post[word] != post)
            last_post[word] = post if wanted else last_post[word]
            bags.words[kept] = word
            kept += is_new | (wanted & repeats)
            distinct += is_new
        if distinct < min_words:
            kept = bags.offsets[post]
        bags.offsets[post + 1] = kept
