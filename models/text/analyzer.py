"""Texts in, stems out: the one text implementation behind fitting and streaming."""

import html
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Bytes, Indices, Ints, Keys
from ...schemas.settings.text import TextSettings
from ..hashing import KeyTable, first_appearances, grown, hash_strings
from ..kernels import bare
from .pieces import Pieces
from .scanner import scan
from .stemming import WordStemmer, frozen
from .tokens import BREAK, Tokens

CACHED_WORDS = 600_000

# With its semicolon only: `html.unescape` alone would read "cut&copy" as "cut©".
_ENTITY = re.compile(r"&#?\w{1,32};")


class Analyzer:
    """Turns posts into stems. Each distinct word is stemmed once, and then cached.

    >>> tokens = Analyzer().analyze(["Taxes &amp; the #GreenDeal, @ada https://example.org"])
    >>> tokens.spell(0)
    ['taxes', 'greendeal', 'green', 'deal']
    """

    def __init__(self, settings: TextSettings | None = None) -> None:
        self.settings = frozen(settings or TextSettings())
        self._stemmer = WordStemmer(self.settings)
        self._pieces = Pieces()
        self._forget()

    def _forget(self) -> None:
        self._raw_words = KeyTable()
        self._spellings = pa.array([], pa.string())
        self._per_word: Indices = np.zeros((0, 2), np.int32)  # its stem or -1; uses in this batch
        self._stems = KeyTable()
        self._stem_keys: Keys = np.zeros(0, np.uint64)
        self._entries: Indices = np.zeros(0, np.int32)  # per stem: 1 + its place in this batch

    def analyze(self, texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> Tokens:
        if len(self._raw_words) > CACHED_WORDS:
            self._forget()
        if not isinstance(texts, pa.Array | pa.ChunkedArray):
            texts = pa.array(texts, pa.string())
        pieces = self._pieces.cut(texts)
        spans = scan(_decoded(pieces), self.settings.split_hashtags)
        known = len(self._raw_words)
        words = self._raw_words.add(spans.keys())
        if len(self._raw_words) > known:
            self._learn(spans.words(first_appearances(words, known)), known)

        commonest, used = np.empty((2, min(len(words), len(self._raw_words))), np.int32)
        offsets, flags, breaks = spans.offsets, spans.flags, spans.breaks
        size = _keep_stems(
            offsets, words, flags, breaks, self._per_word, self._entries, commonest, used
        )
        return Tokens(
            *self._pieces.join(pieces, offsets, words, flags, breaks),
            keys=self._stem_keys[self._per_word[commonest[:size], 0]],
            words=self._spellings.take(commonest[:size]),
        )

    def _learn(self, new: pa.StringArray, known: int) -> None:
        words = self._stemmer.normalise(new)
        stems = self._stemmer.stem(words)
        keys = hash_strings(stems)
        numbers = self._stems.add(keys)
        self._stem_keys = grown(self._stem_keys, len(self._stems))
        self._stem_keys[numbers] = keys
        self._entries = grown(self._entries, len(self._stems))

        total = len(self._raw_words)
        self._spellings = pa.concat_arrays([self._spellings, words])
        self._per_word = grown(self._per_word, total)
        self._per_word[known:total, 0] = np.where(pc.binary_length(stems).to_numpy(), numbers, -1)


def _decoded(pieces: pa.StringArray) -> pa.StringArray:
    escaped = pc.match_substring(pieces, "&")
    before = pieces.filter(escaped).to_pylist()
    after = [_ENTITY.sub(lambda entity: html.unescape(entity[0]), piece) for piece in before]
    if after == before:
        return pieces
    return pc.replace_with_mask(pieces, escaped, pa.array(after, pa.string()))


@bare
def _keep_stems(
    offsets: Ints,
    words: Indices,
    flags: Bytes,
    breaks: Bytes,
    per_word: Indices,
    entries: Indices,
    commonest: Indices,
    used: Indices,
) -> int:
    """In place, drop stop words and point the rest at the batch's vocabulary; return its size.

    `commonest` receives each entry's most used word. The scratch counts end as they began, at 0.
    """
    kept = size = distinct = start = 0
    for post in range(1, len(offsets)):
        carried = 0
        for token in range(start, offsets[post]):
            word = words[token]
            stem = per_word[word, 0]
            carried |= flags[token] & BREAK
            if stem < 0:
                continue
            if per_word[word, 1] == 0:
                used[distinct] = word
                distinct += 1
                if entries[stem] == 0:
                    commonest[size] = word
                    size += 1
                    entries[stem] = size
            per_word[word, 1] += 1
            words[kept], flags[kept] = entries[stem] - 1, flags[token] | carried
            kept += 1
            carried = 0
        breaks[post - 1] |= carried
        start, offsets[post] = offsets[post], kept
    for word in used[:distinct]:
        entry = entries[per_word[word, 0]] - 1
        if per_word[word, 1] > per_word[commonest[entry], 1]:
            commonest[entry] = word
    for word in used[:distinct]:
        entries[per_word[word, 0]] = per_word[word, 1] = 0
    return size
