"""What a sampler takes and reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bytes, Indices, Ints, Keys
from ..compiled.kernels import inline
from ..text import Tokens

UNASSIGNED = -1
TOP_WORDS = 10  # shown beside a topic's label
VOTERS = 12  # the posts that choose a story's label

Speller = Callable[[Keys], list[str | None]]


class Assignments(NamedTuple):
    topic: Indices  # `UNASSIGNED` for a post that is too short
    probability: Array  # float32; 0 for an unassigned post


class Posts(NamedTuple):
    """A batch for a sampler. `TopicTracker.assign` describes the fields."""

    tokens: Tokens
    created_at: Ints
    areas: Assignments | None
    voices: Bytes
    texts: pa.ChunkedArray | None


class Found(NamedTuple):
    """What the search for stories says of each post."""

    story: Indices  # its id, or 0
    probability: Array
    lead: Keys  # if it is to vote on the label: the story's leading words, and 1 if it votes first

    @classmethod
    def nothing(cls, posts: int) -> Self:
        leads = np.zeros((posts, 3), np.uint64)
        return cls(np.zeros(posts, np.int32), np.zeros(posts, np.float32), leads)


@dataclass(frozen=True)
class Topic:
    id: int
    label: str
    known: bool  # seeded, rather than discovered
    born_at: int | None  # microseconds since 1970; `None` unless it was discovered in the stream
    top_words: tuple[str, ...]
    merged_into: int | None = None
    retired: bool = False
    merged_at: int | None = None  # the time of the post that led to the merge


def listed(words: Sequence[str], topic_id: int) -> str:
    """The label of a topic that has no phrase.

    >>> listed(["dam", "flood", "valley", "burst"], 40), listed([], 41)
    ('dam, flood, valley', 'Topic 41')
    """
    return ", ".join(words[:3]) or f"Topic {topic_id}"


@inline
def ask_for_label(story: Any, voice: int, first: Any, second: Any, post: int, found: Found) -> None:
    """Let a post vote, unless its author has or the vote is over."""
    bit = np.uint64(1) << np.uint64(voice % 64)
    if story.voters < VOTERS and not story.asked & bit:
        found.lead[post, 2] = story.voters == 0
        story.asked, story.voters = story.asked | bit, story.voters + 1
        found.lead[post, 0], found.lead[post, 1] = first, second
