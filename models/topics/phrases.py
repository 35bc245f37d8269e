"""A story's label: the phrase that its first posts agree on, as they wrote it.

A few posts, each by another person, vote for every phrase around the story's lead. Only short
hashes of their words are kept, and a phrase is copied out once `MIN_PEOPLE` have written it.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys
from ...schemas.settings.text import TextSettings
from ..compiled.hashing import hash_span
from ..compiled.kernels import bare, inline
from ..text.spellings import MIN_PEOPLE, Wording
from ..text.tokens import EMOJI, HASHTAG, PART
from .topic import VOTERS, Found

MOST_WORDS = 6  # a label must fit a chart's legend
REACH = MOST_WORDS - 1  # to either side of the lead
LONGEST = 80  # bytes; labels are held in an array of fixed width
LENGTH_POWER = 1.3  # so a phrase of two words beats one of them if two in five voters have it

_BLANK, _HYPHEN, _DOT, _ZERO, _NINE, _A, _Z = b" -.09AZ"

LABEL = np.dtype(
    [
        ("story", np.int64),
        ("score", np.float32),
        ("voters", np.int32),
        ("text", np.uint8, LONGEST),
        ("votes", np.uint16, (VOTERS, 2 * REACH + 1)),  # 0 beyond where a phrase may reach
    ]
)


class Phrases:
    def __init__(self, text: TextSettings | None) -> None:
        self._wording = Wording(text)
        self._labels: Array = np.zeros(0, LABEL)  # in order of id

    def vote(self, found: Found, texts: pa.ChunkedArray | None, languages: Array) -> None:
        posts = np.flatnonzero(found.lead[:, 0])
        if texts is None or not len(posts):
            return
        stories = found.story[posts]
        if len(new := np.setdiff1d(stories, self._labels["story"])):
            blank = np.zeros(len(new), LABEL)
            blank["story"] = new
            self._labels = np.insert(self._labels, self._labels["story"].searchsorted(new), blank)
        spans, keys = self._wording.read(texts.take(posts), languages[posts])
        places = self._labels["story"].searchsorted(stories)
        words = spans.data, spans.starts, spans.ends, spans.flags, keys
        _vote(self._labels, places, found.lead[posts], spans.offsets, words)
        found.lead[posts] = 0

    def capitals(self, texts: pa.ChunkedArray, languages: Array) -> tuple[Keys, Ints]:
        """The stem of each word inside a sentence, and 1 if it has a capital or else -1."""
        spans, keys = self._wording.read(texts, languages)
        inside = spans.flags == 0
        inside[spans.offsets[:-1][np.diff(spans.offsets) > 0]] = False
        initials = spans.data[spans.starts[inside]]
        return keys[inside], np.where((initials >= _A) & (initials <= _Z), 1, -1)

    def labels(self) -> dict[int, str]:
        texts = np.ascontiguousarray(self._labels["text"]).view(f"S{LONGEST}").ravel().tolist()
        return dict(zip(self._labels["story"].tolist(), map(bytes.decode, texts), strict=True))

    def keep(self, stories: Collection[int]) -> None:
        self._labels = self._labels[np.isin(self._labels["story"], list(stories))]

    def state(self) -> dict[str, Array]:
        return {"labels": self._labels.view(np.int64)}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._labels = state["labels"].copy().view(LABEL)


Words = tuple[Bytes, Indices, Indices, Bytes, Keys]  # as in `Spans`, and each one's stem or 0


@bare
def _vote(labels: Array, places: Ints, leads: Keys, offsets: Ints, words: Words) -> None:
    data, starts, ends, _, _ = words
    for post, place in enumerate(places):
        label = labels[place]
        if leads[post, 2]:
            label.score = label.voters = 0
        first, last = _find(words, offsets[post], offsets[post + 1], leads[post, 0], leads[post, 1])
        if first < 0 or label.voters == VOTERS:
            continue
        low = high = first
        while low > max(offsets[post], first - REACH) and _joined(words, low - 1):
            low -= 1
        while high < min(offsets[post + 1] - 1, first + REACH) and _joined(words, high):
            high += 1
        votes, own = label.votes, label.voters
        for at in range(2 * REACH + 1):
            votes[own, at] = 0
        for word in range(low, high + 1):
            votes[own, word - first + REACH] = hash_span(
                data, starts[word], ends[word]
            ) | np.uint64(1)
        label.voters += 1

        for left in range(low, first + 1):
            telling = 0
            for right in range(left, min(high + 1, left + MOST_WORDS)):
                telling += _may_end(words, right)
                size = ends[right] - starts[left]
                if (
                    right < last
                    or size > LONGEST
                    or not (_may_end(words, left) and _may_end(words, right))
                ):
                    continue
                agree = 0
                for voter in range(label.voters):
                    same = True
                    for at in range(left - first + REACH, right - first + REACH + 1):
                        same &= votes[voter, at] == votes[own, at]
                    agree += same
                score = (agree - 1.5) * telling**LENGTH_POWER
                if agree >= MIN_PEOPLE and score > label.score:
                    label.score = score
                    for at in range(LONGEST):
                        label.text[at] = data[starts[left] + at] if at < size else 0


@inline
def _find(
    words: Words, start: int, end: int, first: np.uint64, second: np.uint64
) -> tuple[int, int]:
    """Where the lead's first and last word stand outside hashtags, or -1."""
    _, _, _, flags, keys = words
    for word in range(start, end):
        if keys[word] == first and not flags[word] & (HASHTAG | PART):
            last = word + (second != 0)
            while last < end - 1 and keys[last] == 0:
                last += 1
            if not second or (last < end and keys[last] == second):
                return word, last
    return -1, -1


@inline
def _joined(words: Words, word: int) -> bool:
    """Whether a phrase may run on from this word to the next."""
    data, starts, ends, flags, _ = words
    if (flags[word] | flags[word + 1]) & (HASHTAG | PART | EMOJI):
        return False
    gap, sign = starts[word + 1] - ends[word], data[ends[word]]
    if gap == 2:  # as in "Dr. Quill"
        is_title = ends[word] - starts[word] <= 3 and _A <= data[starts[word]] <= _Z
        return bool(is_title and sign == _DOT and data[ends[word] + 1] == _BLANK)
    return bool(gap == 0 or (gap == 1 and (sign == _BLANK or sign == _HYPHEN)))  # noqa: SIM109


@inline
def _may_end(words: Words, word: int) -> bool:
    """A phrase neither begins nor ends with a stop word, though it may with a number."""
    data, starts, _, _, keys = words
    return bool(keys[word] != 0 or _ZERO <= data[starts[word]] <= _NINE)
