"""Texts in, stems out: the one text implementation behind fitting and streaming."""

import html
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys
from ...schemas.settings.text import TextSettings
from ..hashing import KeyTable, first_appearances, grown, hash_strings
from ..kernels import kernel
from .scanner import Spans, rare_entities, scan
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
        self._forget()

    def _forget(self) -> None:
        self._raw_words = KeyTable()
        self._spellings: Array = np.zeros(0, object)
        self._per_word: Indices = np.zeros((0, 2), np.int32)  # its stem or -1; uses in this batch
        self._stems = KeyTable()
        self._stem_keys: Keys = np.zeros(0, np.uint64)
        self._entries: Indices = np.zeros(0, np.int32)  # per stem: 1 + its place in this batch

    def analyze(self, texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> Tokens:
        if len(self._raw_words) > CACHED_WORDS:
            self._forget()
        spans = scan(_decoded(texts), self.settings.split_hashtags)
        known = len(self._raw_words)
        words = self._raw_words.add(spans.keys())
        if len(self._raw_words) > known:
            self._learn(spans, first_appearances(words, known), known)

        commonest = np.empty(min(len(words), len(self._raw_words)), np.int32)
        size = _keep_stems(
            spans.offsets, words, spans.flags, self._per_word, self._entries, commonest
        )
        kept, commonest = spans.offsets[-1], commonest[:size]
        return Tokens(
            offsets=spans.offsets,
            stems=words[:kept],
            flags=spans.flags[:kept],
            keys=self._stem_keys[self._per_word[commonest, 0]],
            words=pa.array(self._spellings[commonest].tolist(), pa.string()),
        )

    def _learn(self, spans: Spans, new: Ints, known: int) -> None:
        words = self._stemmer.normalise(spans.lines(new))
        stems = pa.array(self._stemmer.stem(words), pa.string())
        keys = hash_strings(stems)
        numbers = self._stems.add(keys)
        self._stem_keys = grown(self._stem_keys, len(self._stems))
        self._stem_keys[numbers] = keys
        self._entries = grown(self._entries, len(self._stems))

        total = len(self._raw_words)
        self._spellings = grown(self._spellings, total)
        self._spellings[known:total] = words
        self._per_word = grown(self._per_word, total)
        self._per_word[known:total, 0] = np.where(pc.binary_length(stems).to_numpy(), numbers, -1)


def _decoded(texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> pa.Array:
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = pa.array(texts, pa.string())
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    texts = texts.cast(pa.string())
    rows = rare_entities(texts)
    before = texts.take(rows).to_pylist()
    after = [_ENTITY.sub(lambda entity: html.unescape(entity[0]), text) for text in before]
    if after == before:
        return texts
    mask = np.zeros(len(texts), np.bool_)
    mask[rows] = True
    return pc.replace_with_mask(texts, pa.array(mask), pa.array(after, pa.string()))


@kernel
def _keep_stems(
    offsets: Ints,
    words: Indices,
    flags: Bytes,
    per_word: Indices,
    entries: Indices,
    commonest: Indices,
) -> int:
    """In place, drop stop words and point the rest at the batch's vocabulary; return its size.

    `commonest` receives each entry's most used word. The scratch counts end as they began, at 0.
    """
    used = np.empty(len(commonest), np.int32)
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
        start, offsets[post] = offsets[post], kept
    for word in used[:distinct]:
        entry = entries[per_word[word, 0]] - 1
        if per_word[word, 1] > per_word[commonest[entry], 1]:
            commonest[entry] = word
    for word in used[:distinct]:
        entries[per_word[word, 0]] = per_word[word, 1] = 0
    return size
