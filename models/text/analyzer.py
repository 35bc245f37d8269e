"""Texts in, stems out: the one text implementation behind fitting and streaming."""

import html
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys, grown
from ...schemas.errors import InputError
from ...schemas.settings.text import TextSettings
from ..compiled.hashing import KeyTable, hash_strings
from ..compiled.kernels import bare
from ..compiled.strings import holding
from .languages import detector
from .pieces import IS_HANDLE, SAYS_QT, Pieces
from .scanner import scan
from .stemming import WordStemmer, by_language, frozen
from .tokens import AS_LISTED, BREAK, CUT, HASHTAG, PART, REPEAT, Tokens

CACHED_WORDS = 600_000
MOST_WORDS = 2**24  # a token has three bytes for its word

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
        first, *further = by_language(self.settings)
        self._stemmer, self._further = WordStemmer(first), [*map(Analyzer, further)]
        self._detector = detector(self.settings.language, self.settings.detect_foreign)
        self._pieces = Pieces()
        self._forget()

    def _forget(self) -> None:
        self._pieces.forget()
        self._raw_words, self._words = KeyTable(), KeyTable()  # as written, and normalised
        self._raw_to_word: Indices = np.zeros(0, np.int32)
        self._raw_votes: Keys = np.zeros(0, np.uint64)
        self._spellings = pa.array([], pa.string())
        self._word_stems: Indices = np.zeros(0, np.int32)  # -1 for a stop word
        self._stems = KeyTable()
        self._stem_keys: Keys = np.zeros(0, np.uint64)
        # Scratch, all 0 between batches.
        self._uses: Indices = np.zeros(0, np.int32)
        self._entries: Indices = np.zeros(0, np.int32)

    def analyze(
        self,
        texts: pa.Array | pa.ChunkedArray | Sequence[str],
        marks: pa.ChunkedArray | None = None,
    ) -> Tokens:
        """`marks` are the languages that the posts' source gives them, if any."""
        if not isinstance(texts, pa.Array | pa.ChunkedArray):
            texts = pa.array(texts, pa.string())
        tokens = self._in_first_language(texts, marks)
        for language, analyzer in enumerate(self._further, 1):
            if (theirs := tokens.languages == language).any():
                tokens = tokens.replacing(theirs, analyzer.analyze(texts.filter(theirs)))
        return tokens

    def _in_first_language(
        self, texts: pa.Array | pa.ChunkedArray, marks: pa.ChunkedArray | None
    ) -> Tokens:
        if len(self._raw_words) > CACHED_WORDS:
            self._forget()
        if len(pieces := self._pieces.cut(texts)):
            self._learn_pieces(pieces)
        languages = np.zeros(len(texts), np.int8)
        if self._detector:
            languages = self._detector.detect(*self._pieces.ballots(), marks)
        offsets, tokens = self._pieces.join()
        commonest, used = np.empty((2, min(len(tokens), len(self._words)) + 1), np.int32)
        words, size = _enter(tokens, self._word_stems, self._uses, self._entries, used, commonest)
        stems, flags = np.empty(len(tokens), np.int32), np.empty(len(tokens), np.uint8)
        _point(offsets, tokens, self._uses, np.zeros(size, np.int32), stems, flags)
        self._uses[used[:words]] = 0
        return Tokens(
            offsets,
            stems=stems,
            flags=flags,
            keys=self._stem_keys.take(self._word_stems.take(commonest[:size])),
            words=self._spellings.take(commonest[:size]),
            languages=languages,
        )

    def _learn_pieces(self, pieces: pa.StringArray) -> None:
        spans = scan(_decoded(pieces), self.settings.split_hashtags, self.settings.keep_initials)
        raw_words, new = self._raw_words.meet(spans.keys())
        if len(new):
            self._raw_to_word = grown(self._raw_to_word, len(self._raw_words))
            self._raw_votes = grown(self._raw_votes, len(self._raw_words))
            written = spans.words(new)
            words = self._stemmer.normalise(written)
            self._raw_to_word[raw_words[new]] = self._numbered(words)
            if self._detector:
                self._raw_votes[raw_words[new]] = self._detector.votes(written, words)
        votes = np.zeros(len(pieces), np.uint64)
        _pool_votes(spans.offsets, self._raw_votes.take(raw_words), spans.flags, votes)
        tokens = self._raw_to_word.take(raw_words).view(np.uint32) << 8 | spans.flags
        _drop_stop_words(spans.offsets, tokens, self._word_stems, spans.breaks)
        marks = spans.breaks
        for mark, found in (
            (SAYS_QT, pc.equal(pieces, "QT ")),
            (IS_HANDLE, pc.starts_with(pieces, "@")),
        ):
            marks |= found.to_numpy(zero_copy_only=False) * np.uint8(mark)
        self._pieces.learn(spans.offsets, tokens[: spans.offsets[-1]], marks, votes)

    def _numbered(self, words: pa.StringArray) -> Indices:
        known = len(self._words)
        numbers, new = self._words.meet(hash_strings(words))
        self._learn_words(words.take(new), known)
        return numbers

    def _learn_words(self, words: pa.StringArray, known: int) -> None:
        stems = self._stemmer.stem(words)
        keys = hash_strings(stems)
        numbers = self._stems.add(keys)
        self._stem_keys = grown(self._stem_keys, len(self._stems))
        self._stem_keys[numbers] = keys
        self._entries = grown(self._entries, len(self._stems))

        total = len(self._words)
        if total >= MOST_WORDS:
            raise InputError(
                f"These posts have over {MOST_WORDS:,} distinct words. Use fewer posts."
            )
        self._spellings = pa.concat_arrays([self._spellings, words])
        self._word_stems, self._uses = grown(self._word_stems, total), grown(self._uses, total)
        self._word_stems[known:total] = np.where(pc.binary_length(stems).to_numpy(), numbers, -1)


def _decoded(pieces: pa.StringArray) -> pa.StringArray:
    escaped = holding(pieces, b"&")
    before = pieces.filter(escaped).to_pylist()
    after = [_ENTITY.sub(lambda entity: html.unescape(entity[0]), piece) for piece in before]
    if after == before:
        return pieces
    return pc.replace_with_mask(pieces, escaped, pa.array(after, pa.string()))


@bare
def _pool_votes(offsets: Ints, words: Keys, flags: Bytes, pieces: Keys) -> None:
    """Hashtags cross languages, so they have no vote."""
    for piece in range(len(pieces)):
        for word in range(offsets[piece], offsets[piece + 1]):
            if not flags[word] & (HASHTAG | PART):
                pieces[piece] |= words[word]


@bare
def _drop_stop_words(offsets: Ints, tokens: Array, word_stems: Indices, breaks: Bytes) -> None:
    """In place. The end of a phrase before a dropped word moves on to what follows it."""
    kept = start = 0
    for piece in range(len(breaks)):
        carried = 0
        for token in tokens[start : offsets[piece + 1]]:
            if word_stems[token >> 8] < 0:
                carried |= token & BREAK
            else:
                if token & PART and tokens[kept - 1] & HASHTAG and kept > offsets[piece]:
                    tokens[kept - 1] |= CUT
                tokens[kept], carried = token | carried, 0
                kept += 1
        breaks[piece] |= carried
        start, offsets[piece + 1] = offsets[piece + 1], kept


@bare
def _enter(
    tokens: Array,
    word_stems: Indices,
    uses: Indices,
    entries: Indices,
    used: Indices,
    commonest: Indices,
) -> tuple[int, int]:
    """Make the batch's own vocabulary. Returns how many words were `used`, and how many entries.

    `commonest` receives each entry's most used word, and `uses` each word's entry, shifted left
    by a byte that holds its flags.
    """
    distinct = size = 0
    for token in tokens:
        word = np.uint32(token >> 8)
        used[np.uint64(distinct)] = word
        distinct += uses[word] == 0
        uses[word] += 1
    for word in used[:distinct]:
        stem = word_stems[word]
        if entries[stem] == 0:
            size += 1
            entries[stem], commonest[size - 1] = size, word
        elif uses[word] > uses[commonest[entries[stem] - 1]]:
            commonest[entries[stem] - 1] = word
    for word in used[:distinct]:
        entry = entries[word_stems[word]] - 1
        uses[word] = np.int32(entry << 8 | AS_LISTED * (commonest[entry] == word))
    for word in used[:distinct]:
        entries[word_stems[word]] = 0
    return distinct, size


@bare
def _point(
    offsets: Ints, tokens: Array, entries: Indices, last_post: Indices, stems: Indices, flags: Bytes
) -> None:
    """Point each token at its word's entry, and mark the repeats."""
    for place in range(len(tokens)):
        found = np.uint32(entries[np.uint32(tokens[place] >> 8)])
        stems[place], flags[place] = found >> 8, tokens[place] | found
    for post in range(1, len(offsets)):
        for place in range(np.uint64(offsets[post - 1]), np.uint64(offsets[post])):
            entry = np.uint32(stems[place])
            flags[place] |= REPEAT * (last_post[entry] == post)
            last_post[entry] = post
