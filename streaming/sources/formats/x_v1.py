"""X API v1.1: tweets, search pages and the notices of its stream."""

from typing import Annotated

import msgspec

from ....schemas.times import from_microseconds
from .base import (
    Count,
    Entities,
    Fields,
    Format,
    Found,
    Id,
    Row,
    first_version,
    iso_time,
    mentioned,
    quoting,
    skipped,
)


class User(Fields):
    id_str: str | None = None
    screen_name: str | None = None


class Extended(Fields):
    full_text: str | None = None
    entities: Entities | None = None


class EditHistory(Fields):
    edit_tweet_ids: list[Id] | None = None


class Tweet(Fields):
    id_str: str | None = None  # the numeric `id` is often rounded
    user: User | None = None
    created_at: str | None = None
    text: str | None = None
    full_text: str | None = None
    extended_tweet: Extended | None = None
    lang: str | None = None
    entities: Entities | None = None
    edit_history: EditHistory | None = None
    retweeted_status: "Tweet | None" = None
    quoted_status: "Tweet | None" = None
    in_reply_to_user_id_str: str | None = None
    in_reply_to_screen_name: str | None = None


class TweetLine(Tweet, kw_only=True):
    id_str: str | None
    user: User | None


class SearchPage(Fields):
    statuses: list[Tweet]


class Status(Fields):
    id_str: str | None = None
    user_id_str: str | None = None


class Deletion(Fields):
    status: Status


class DeleteLine(Fields):
    delete: Deletion


class Limit(Fields):
    track: Count
    timestamp_ms: Annotated[str, msgspec.Meta(pattern=r"^\d{1,13}$")] | None = None


class LimitLine(Fields):
    limit: Limit


NOBODY = User()


def _text(tweet: Tweet) -> str | None:
    return (
        (tweet.extended_tweet and tweet.extended_tweet.full_text) or tweet.full_text or tweet.text
    )


def read_tweet(tweet: Tweet, found: Found) -> None:
    original = tweet.retweeted_status
    words = original or tweet
    text = _text(words)
    if quoted := words.quoted_status:
        text = quoting(text, (quoted.user or NOBODY).screen_name, _text(quoted))
    user, reposted = tweet.user or NOBODY, (original and original.user) or NOBODY
    history = tweet.edit_history.edit_tweet_ids if tweet.edit_history and not original else None
    id, revision = first_version(tweet.id_str, history)
    row = Row(
        record=found.record,
        id=id,
        author=user.id_str,
        handle=user.screen_name,
        created_at=iso_time(tweet.created_at),
        text=text,
        platform="x",
        lang=tweet.lang,
        revision=revision,
        repost_of=reposted.id_str,
        repost_of_handle=reposted.screen_name,
        reply_to=tweet.in_reply_to_user_id_str,
        reply_to_handle=tweet.in_reply_to_screen_name,
        mentions=mentioned(
            (words.extended_tweet and words.extended_tweet.entities) or words.entities
        ),
    )
    found.posts.append(row)


def read_page(page: SearchPage, found: Found) -> None:
    for tweet in page.statuses:
        read_tweet(tweet, found)
    if not page.statuses:
        found.skip("a page without posts")


def read_delete(line: DeleteLine, found: Found) -> None:
    status = line.delete.status
    found.notice("delete", "x", id=status.id_str, author=status.user_id_str)


def read_limit(line: LimitLine, found: Found) -> None:
    at = line.limit.timestamp_ms
    found.rate_limited(line.limit.track, from_microseconds(int(at) * 1000) if at else None)


FORMATS = (
    Format("x-v1", "id_str user", TweetLine, read_tweet),
    Format("x-v1", "statuses", SearchPage, read_page, envelope=True),
    Format("x-v1", "delete", DeleteLine, read_delete, alone=True),
    Format("x-v1", "limit", LimitLine, read_limit, alone=True),
    *(
        skipped("x-v1", key, "a message of the stream itself")
        for key in ("scrub_geo", "disconnect", "warning", "status_withheld", "user_withheld")
    ),
)
