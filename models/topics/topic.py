"""What a sampler reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Indices, Ints, Keys

UNASSIGNED = -1
LABEL_PHRASES = 3  # each of one word or two
TOP_WORDS = 10

Speller = Callable[[Keys], list[str | None]]


class Assignments(NamedTuple):
    topic: Indices  # `UNASSIGNED` for a post that is too short
    probability: Array  # float32; 0 for an unassigned post


@dataclass(frozen=True)
class Topic:
    id: int
    label: str
    known: bool  # seeded, rather than discovered
    born_at: int | None  # microseconds since 1970; `None` unless it was discovered in the stream
    top_words: tuple[str, ...]
    merged_into: int | None = None
    retired: bool = False
    merged_at: int | None = None  # the time of the first post after the merge


def times_of(posts: int, created_at: Ints) -> Ints:
    """The posts' times, in the form that kernels take."""
    if len(created_at) != posts:
        raise ValueError(f"{posts} posts need as many times, not {len(created_at)}.")
    return np.array(created_at, np.int64)


def label_from(
    words: Sequence[str], topic_id: int, after: Mapping[str | None, str | None] | None = None
) -> str:
    """A discovered topic's label, from its top words and the word that tends to follow each.

    >>> label_from(["hall", "debate", "town", "tonight", "watch"], 40, {"town": "hall"})
    'town hall, debate, tonight'
    >>> label_from([], 41)
    'Topic 41'
    """
    after, left = after or {}, list(words)
    phrases: list[str] = []
    while left and len(phrases) < LABEL_PHRASES:
        word = left.pop(0)
        pairs = [(other, word) for other in left if after.get(other) == word]
        pairs += [(word, other) for other in left if after.get(word) == other]
        phrase = pairs[0] if pairs else (word,)
        left = [other for other in left if other not in phrase]
        phrases.append(" ".join(phrase))
    return ", ".join(phrases) or f"Topic {topic_id}"
