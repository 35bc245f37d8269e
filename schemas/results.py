"""What Hustings writes to Kafka for other consumers. Each record may come more than once."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from .described import Described


class Score(Described):
    """One post's result, on the `scores` topic. Left is negative."""

    key: str = Field(pattern="^[0-9a-f]{16}$")
    """The same for a repeat and for an edit of the post. Keep the last record of each key."""
    id: str | None
    """The post's id under `--identities keep`, and otherwise null: it would name the author."""
    author: str | None
    """A politician's name, or a citizen's pseudonym. Under `--identities keep` it is the citizen's
    name, and under `none` it is null."""
    created_at: datetime
    """When it was posted; to the minute under `--identities none`."""
    topic: int | None
    """The topic that it was given, which may later merge into another. For a hidden story, its
    area."""
    topic_label: str | None
    """That topic's label at the time."""
    area: str | None
    """The label of its policy area, whether or not it has a story."""
    terms: int = Field(ge=0)
    """How many of its terms the lexicon knows."""
    ideology: float | None
    """From this post's words alone."""
    author_ideology: float | None
    """From all of a citizen's posts so far; null for politicians and under `--identities none`."""
    author_se: float | None
    """Its standard error."""
    edition: int | None
    """The edition of the lexicon that gave these scores. Later editions do not send them again."""


class Retraction(Described):
    """On the `scores` topic: the post was deleted, or its author's account was. Drop its score."""

    key: str = Field(pattern="^[0-9a-f]{16}$")
    """The post's, as in its score."""
    retracted: Literal[True]
    """Only a retraction has this field."""


class Rejection(Described):
    """A record that could not be read, on the `rejects` topic."""

    place: str
    """Where it is, such as `hustings.posts, partition 2, offset 815`; the same for a repeat."""
    reason: str
    """What is wrong with it."""
    content: str | None
    """Its beginning, only under `--identities keep`."""
