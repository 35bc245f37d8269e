"""What every source yields: a batch of posts, with an account of every other record."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa

TIME = pa.timestamp("us", "UTC")

CLIPPED = -1  # the revision of a copy whose text is cut short, so that a whole one replaces it
NO_ONE = 2**64 - 1  # the key of an empty author, whose posts count for topics and for no person
GLOBAL_ID_BYTES = 15  # a shorter id may be unique only in its channel or its file

# The first four are never null.
POSTS = pa.schema(
    [
        ("id", pa.string()),  # an edit keeps the id of the first version
        ("author", pa.string()),  # the account's stable id, or else its handle; empty for nobody
        ("created_at", TIME),
        ("text", pa.string()),  # HTML entities are left for the analyzer to decode
        ("handle", pa.string()),
        ("platform", pa.string()),
        ("lang", pa.string()),
        ("revision", pa.int64()),  # null or 0 for a first version; the highest one counts
        ("repost_of", pa.string()),  # the reposted account
        ("repost_of_handle", pa.string()),
        ("reply_to", pa.string()),  # the answered account
        ("reply_to_handle", pa.string()),
        ("mentions", pa.list_(pa.string())),  # ids, handles or both
        ("global_id", pa.string()),  # the same on every server, where `id` is not
    ]
)


class NoticeKind(StrEnum):
    DELETE = "delete"  # `id`: a post, or a follow that was given an id
    DELETE_ACCOUNT = "delete_account"  # `author`
    DEACTIVATE_ACCOUNT = "deactivate_account"  # `author`, whose later posts count again
    FOLLOW = "follow"  # `author` follows `target`; `id` if the platform undoes it by id
    UNFOLLOW = "unfollow"  # `author` no longer follows `target`


NOTICES = pa.schema(
    [
        ("kind", pa.string()),
        ("id", pa.string()),
        ("author", pa.string()),
        ("target", pa.string()),
        ("platform", pa.string()),
        ("after_posts", pa.int32()),  # how many of the batch's posts came before it; null for all
    ]
)


class Reject(NamedTuple):
    """A malformed record. The reason never quotes the record, so it is safe to show."""

    reason: str
    place: str
    content: str | None = None


class Gap(NamedTuple):
    """A stretch in which posts were lost: an outage, a rate limit, expired offsets."""

    source: str
    reason: str
    start: datetime
    end: datetime
    lost: int | None = None

    @property
    def is_possible(self) -> bool:
        return 0 <= self.start.timestamp() <= self.end.timestamp() <= time.time() + 86_400


@dataclass
class Receipt:
    """What became of the records that are not posts, and how far the source has been read."""

    rejects: list[Reject] = field(default_factory=list)
    # (outcome, reason) -> records; the outcome is "skipped", "notice" or "duplicate".
    passed: Counter[tuple[str, str]] = field(default_factory=Counter)
    gaps: list[Gap] = field(default_factory=list)
    # Source name -> cursor. Stored with the batch, and handed back to the source on restart.
    positions: dict[str, str] = field(default_factory=dict)

    def merge(self, later: "Receipt") -> None:
        self.rejects += later.rejects
        self.passed += later.passed
        self.gaps += later.gaps
        self.positions |= later.positions


@dataclass
class PostBatch:
    """Each record of a source is in exactly one of `posts`, `notices` and the receipt."""

    posts: pa.Table = field(default_factory=POSTS.empty_table)
    notices: pa.Table = field(default_factory=NOTICES.empty_table)
    receipt: Receipt = field(default_factory=Receipt)
