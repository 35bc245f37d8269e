"""The records that Hustings takes, as models for JSON Schemas, OpenAPI and callers in Python.

Readers check the same rules on whole columns, and never build one of these per post.
"""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from .described import Described


class Record(Described):
    """Other fields are ignored, and an id may be a number."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Post(Record):
    """One post.

    >>> Post(id="1", author="ann", created_at="2024-11-05T21:30:00Z", text="Vote!").created_at.hour
    21
    """

    id: str = Field(min_length=1)
    """Unique on its platform. An edit keeps the id of the first version."""
    author: str
    """The account's stable id, or else its handle. If it is empty, the post is nobody's."""
    created_at: datetime
    """When it was posted. A time without a zone is UTC."""
    text: str
    """The whole text; for a repost, the original's. Quoted words follow ` QT @name`."""
    handle: str | None = None
    """The author's handle, if `author` is an id."""
    platform: str | None = None
    """Such as `x` or `bluesky`."""
    lang: str | None = None
    """A language code, such as `en`."""
    revision: int | None = Field(None, ge=-1)
    """Higher with each edit. The highest counts, and -1 is a clipped copy."""
    repost_of: str | None = None
    """The account that is reposted."""
    repost_of_handle: str | None = None
    """Its handle, if `repost_of` is an id."""
    reply_to: str | None = None
    """The account that is answered."""
    reply_to_handle: str | None = None
    """Its handle, if `reply_to` is an id."""
    mentions: list[str] | None = None
    """The accounts that are mentioned: ids, handles or both."""
    global_id: str | None = None
    """Where each server gives a post its own `id`, what they all call it. Copies count once."""


class Notice(Record):
    """A deletion, or a change in who follows whom."""

    notice: Literal["delete", "delete_account", "deactivate_account", "follow", "unfollow"]
    """What happened."""
    id: str | None = None
    """The post that is deleted. A follow may have one too, so that a `delete` can undo it."""
    author: str | None = None
    """The account that is deleted or deactivated, or that follows or unfollows."""
    target: str | None = None
    """The account that is followed or unfollowed."""
    platform: str | None = None
    """As on the posts that it concerns."""
