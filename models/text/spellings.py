"""Readable words for stems, but only for stems that several people use.

A word that one person wrote may be a name or an address, however often they wrote it. So people
are told apart by their *voice*, which is their account's lot (`models.accounts.lots`). Two people
may share a voice, but one never has two. A post with no author has the voice of its text.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys, grown
from ...schemas.settings.text import TextSettings
from ..compiled.hashing import KeyTable, hash_strings, lower_case
from ..compiled.kernels import bare, inline
from ..compiled.strings import string_buffers, substrings
from .scanner import Spans, scan
from .stemming import WordStemmer, by_language, frozen
from .tokens import AS_LISTED, Tokens

MIN_PEOPLE = 3
WAITING, WAYS = 1 << 18, 4  # stems that too few have used; the oldest of `WAYS` rivals gives way

_APOSTROPHE = ord("'")
_WAIT = np.dtype(
    [("key", np.uint64), ("number", np.int32), ("first", np.int16), ("second", np.int16)]
)  # the last two are voices plus 1
# What a batch shows of a stem. `since` is the token from which its number holds, and `common_at`
# is one past the token that made it common.
_FOUND = np.dtype([("key", np.uint64), *((n, np.int64) for n in ("number", "since", "common_at"))])


class Wording:
    """Finds stems again in the texts that they came from."""

    def __init__(self, settings: TextSettings | None) -> None:
        self._settings = frozen(settings or TextSettings())
        self._stemmers = [*map(WordStemmer, by_language(self._settings))]

    def read(self, texts: pa.ChunkedArray, languages: Array) -> tuple[Spans, Keys]:
        """Every word as written, and the key of its stem; 0 for a stop word."""
        spans = scan(texts, self._settings.split_hashtags, self._settings.keep_initials)
        spoken = np.repeat(languages.clip(0), np.diff(spans.offsets))
        words, firsts = KeyTable(len(spoken)).meet(spans.keys() + spoken.astype(np.uint64))
        return spans, self._stems(spans.words(firsts), spoken[firsts])[1][words]

    def forms(self, tokens: Tokens, texts: pa.ChunkedArray, places: Ints) -> pa.StringArray:
        """The words behind the tokens at these places, in lower case."""
        listed = tokens.words.take(tokens.stems[places])
        if not (other := tokens.flags[places] & AS_LISTED == 0).any():
            return listed
        return pc.replace_with_mask(listed, other, self._found_again(tokens, texts, places[other]))

    def _found_again(self, tokens: Tokens, texts: pa.ChunkedArray, places: Ints) -> pa.StringArray:
        posts, stems = tokens.offsets.searchsorted(places, "right") - 1, tokens.stems[places]
        spans = scan(texts.take(posts), self._settings.split_hashtags, self._settings.keep_initials)
        alike, known = np.empty(len(spans.starts), np.bool_), tokens.words.take(stems)
        _begin_alike(spans, *string_buffers(known), alike)
        words = np.flatnonzero(alike).astype(np.int32)
        owners = spans.offsets.searchsorted(words, "right") - 1
        forms, keys = self._stems(spans.words(words), tokens.languages[posts[owners]].clip(0))
        right = np.flatnonzero(keys == tokens.keys[stems[owners]])
        found, firsts = np.unique(owners[right], return_index=True)
        return pc.replace_with_mask(
            known, np.isin(np.arange(len(known)), found), forms.take(right[firsts])
        )

    def _stems(self, words: pa.StringArray, languages: Array) -> tuple[pa.StringArray, Keys]:
        """The words in their normal form, and the keys of their stems."""
        keys = np.zeros(len(words), np.uint64)
        for language in np.unique(languages).tolist():
            stemmer, theirs = self._stemmers[language], languages == language
            stems = stemmer.stem(forms := stemmer.normalise(words.filter(theirs)))
            keys[theirs] = hash_strings(stems) * (pc.binary_length(stems).to_numpy() > 0)
            words = pc.replace_with_mask(words, theirs, forms)
        return words, keys


class Spellings:
    """Numbers a stem at its first use, and spells it as the last of its first `MIN_PEOPLE` did.

    `common` is what earlier calls of `observe` returned, and `usual` a model's keys and words,
    which are preferred.

    >>> from hustings.models.text import Analyzer
    >>> tokens = Analyzer().analyze(["voting rights", "voting day", "voted"])
    >>> spellings = Spellings()
    >>> numbers, uncounted, new = spellings.observe(tokens)
    >>> spellings.spell(tokens.keys), new["word"].to_pylist()
    (['voting', None, None], ['voting'])
    """

    def __init__(
        self,
        common: pa.Table | None = None,
        text: TextSettings | None = None,
        usual: tuple[Keys, Sequence[str]] | None = None,
    ) -> None:
        self._waiting, self._next_number = np.zeros(WAITING, _WAIT), np.zeros(1, np.int64)
        self._wording, self._stems, self._usual = Wording(text), KeyTable(), KeyTable()
        self._numbers: Ints = np.zeros(1, np.int64)
        # The words' bytes, and where each begins. As objects, millions would take far more room.
        self._bytes: Bytes = np.zeros(0, np.uint8)
        self._bounds: Indices = np.zeros(1, np.int32)
        self._usual_words = pa.array(usual[1] if usual else (), pa.string())
        if usual:
            self._usual.add(usual[0])
        if common:
            self._learn(common)
            # In format 1 a stem may have several numbers, of which only the first is learned.
            self._next_number[0] = pc.max(common["number"]).as_py() + 1

    def observe(
        self, tokens: Tokens, voices: Bytes | None = None, texts: pa.ChunkedArray | None = None
    ) -> tuple[Ints, Ints, pa.Table]:
        """A number per stem; the tokens that must not count under it; the stems now spelt.

        Without `voices`, each post is by another person than the last few.
        """
        voices = np.arange(len(tokens)).astype(np.uint8) if voices is None else np.array(voices)
        rows, found = self._stems.find(tokens.keys), np.zeros(len(tokens.keys), _FOUND)
        found["number"], found["key"] = self._numbers[rows], tokens.keys
        waits = np.flatnonzero((rows < 0)[tokens.stems])
        posts = tokens.offsets.searchsorted(waits, "right") - 1
        _wait(self._waiting, found, waits, tokens.stems[waits], voices[posts])
        self._number(found)

        stems = np.flatnonzero(found["common_at"])
        stems = stems[np.argsort(found["number"][stems])]
        keys, words = tokens.keys[stems], tokens.words.take(stems)
        rows = self._usual.find(keys)
        words = pc.replace_with_mask(words, rows >= 0, self._usual_words.take(rows[rows >= 0]))
        if texts is not None and (rows < 0).any():
            forms = self._wording.forms(tokens, texts, found["common_at"][stems[rows < 0]] - 1)
            words = pc.replace_with_mask(words, rows < 0, forms)
        self._learn(new := pa.table({"number": found["number"][stems], "key": keys, "word": words}))
        return found["number"], waits[waits < found["since"][tokens.stems[waits]]], new

    def _number(self, found: Array) -> None:
        """In the order of their keys, since the order of use might spell a sentence."""
        stems = np.flatnonzero(found["number"] < 0)
        stems = stems[np.argsort(found["key"][stems])]
        found["number"][stems] = self._next_number + np.arange(len(stems))
        self._next_number += len(stems)
        _hand_out(self._waiting, found[stems])

    def state(self) -> dict[str, Array]:
        return {"waiting": self._waiting.view(np.int64), "next_number": self._next_number}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, array in self.state().items():
            array[...] = state.get(name, array)

    def numbers(self, keys: Keys) -> Ints:
        rows = self._stems.find(keys)
        return np.where(rows >= 0, self._numbers[rows], -1)

    def spell(self, keys: Keys) -> list[str | None]:
        rows = self._stems.find(keys)
        known = substrings(self._bytes, self._bounds, self._bounds[1:], rows[rows >= 0])
        words = iter(known.to_pylist())
        return [next(words) if is_known else None for is_known in (rows >= 0).tolist()]

    def _learn(self, new: pa.Table) -> None:
        known, (_, firsts) = len(self._stems), self._stems.meet(new["key"].to_numpy())
        new, total = new.take(firsts), len(self._stems)
        self._numbers, self._bounds = (grown(a, total + 1) for a in (self._numbers, self._bounds))
        self._numbers[known:total] = new["number"].to_numpy()
        (data, bounds), start = string_buffers(new["word"]), self._bounds[known]
        self._bounds[known : total + 1] = start + bounds
        self._bytes = grown(self._bytes, self._bounds[total])
        self._bytes[start : self._bounds[total]] = data[: bounds[-1]]


@inline
def _place(waiting: Array, key: np.uint64) -> tuple[int, int]:
    """The first of the places that a stem may take, and its own or else the oldest."""
    start = at = np.int64(key % np.uint64(WAITING // WAYS)) * WAYS
    while at < start + WAYS - 1 and waiting[at].key != key:
        at += 1
    return int(start), int(at)


@bare
def _wait(waiting: Array, found: Array, tokens: Ints, stems: Indices, voices: Bytes) -> None:
    """Note the voice of each of these uses of stems that are not yet common."""
    for use in range(len(tokens)):
        stem, voice = found[stems[use]], voices[use] + 1
        if stem.common_at:
            continue
        start, at = _place(waiting, stem.key)
        if waiting[at].key != stem.key:
            while at > start and waiting[at].key:  # an empty place will do for the oldest
                at -= 1
            at = at if not waiting[at].key else start + WAYS - 1
            for later in range(at, start, -1):
                waiting[later] = waiting[later - 1]
            at, stem.since, new = start, tokens[use], waiting[start]
            new.key, new.number, new.first, new.second = stem.key, -1, voice, 0
        entry = waiting[at]
        stem.number = entry.number
        if voice != entry.first and not entry.second:
            entry.second = voice
        elif voice != entry.first and voice != entry.second:
            stem.common_at = tokens[use] + 1
            entry.key = entry.number = entry.first = entry.second = 0


@bare
def _hand_out(waiting: Array, numbered: Array) -> None:
    for stem in numbered:
        entry = waiting[_place(waiting, stem.key)[1]]
        if entry.key == stem.key:
            entry.number = stem.number


@bare
def _begin_alike(spans: Spans, known: Bytes, bounds: Indices, alike: Bools) -> None:
    """Which words of each post may share the stem of its `known` word. It spares the stemmer."""
    for post in range(len(bounds) - 1):
        start = bounds[post]
        shared = 1 if bounds[post + 1] - start <= 5 else 2  # "lies" and "lying" have one stem
        for word in range(spans.offsets[post], spans.offsets[post + 1]):
            first, alike[word] = spans.starts[word], spans.ends[word] - spans.starts[word] >= shared
            for at in range(shared if alike[word] else 0):
                alike[word] &= (
                    lower_case(spans.data[first + at]) == known[start + at]
                    or known[start + at] > 127
                )
            for at in range(spans.starts[word], spans.ends[word]):
                alike[word] |= spans.data[at] > 127 or spans.data[at] == _APOSTROPHE
