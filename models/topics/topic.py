"""What a tracker reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ...schemas.arrays import Array, Indices, Keys

UNASSIGNED = -1
LABEL_WORDS = 3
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


def label_from(words: tuple[str, ...], topic_id: int) -> str:
    """A discovered topic's label.

    >>> label_from(("dam", "flood", "valley", "rescue"), 40), label_from((), 41)
    ('dam, flood, valley', 'Topic 41')
    """
    return ", ".join(words[:LABEL_WORDS]) or f"Topic {topic_id}"
