"""Bluesky's Jetstream events, v1 and v2.

A post is dated when the server saw it, because its own `createdAt` is whatever its client claims.
A repost has no text, but ties its author to another account until it is deleted, as a follow does.
"""

from datetime import datetime
from typing import Annotated

import msgspec

from ....schemas.times import to_microseconds
from .base import Count, Fields, Format, Found, Row

WANTED = POST, REPOST, FOLLOW = (
    "app.bsky.feed.post",
    "app.bsky.feed.repost",
    "app.bsky.graph.follow",
)
GONE = ("deleted", "takendown")


class Reference(Fields):
    uri: str | None = None


class Reply(Fields):
    parent: Reference | None = None


class Feature(Fields):
    did: str | None = None


class Facet(Fields):
    features: list[Feature] | None = None


class Post(Fields):
    text: str | None = None
    langs: list[str] | None = None
    reply: Reply | None = None
    facets: list[Facet] | None = None


class Link(Fields):
    subject: str | Reference  # an account that is followed, or a post that is reposted


class Commit(Fields):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: msgspec.Raw = msgspec.Raw(b"{}")  # its shape depends on the collection


class Account(Fields):
    active: bool | None = None
    status: str | None = None


class EventV1(Fields):
    did: str
    kind: str
    time_us: Count
    commit: Commit | None = None
    account: Account | None = None


class Payload(Commit):
    did: str | None = None
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    account: Account | None = None
    active: bool | None = None
    status: str | None = None


class EventV2(Fields):
    type: str = msgspec.field(name="$type")
    payload: Payload | None = None


_post = msgspec.json.Decoder(Post).decode
_link = msgspec.json.Decoder(Link).decode


def _writer(post: Reference | None) -> str | None:
    return post.uri.removeprefix("at://").partition("/")[0] if post and post.uri else None


def _read_commit(commit: Commit, did: str | None, seen_us: int | None, found: Found) -> None:
    collection = commit.collection
    uri = f"at://{did}/{collection}/{commit.rkey}" if did and commit.rkey else None
    if commit.operation == "delete":
        found.notice("delete", "bluesky", id=uri, author=did)
    elif collection != POST:
        subject = _link(commit.record).subject
        target = subject if isinstance(subject, str) else _writer(subject)
        found.notice("follow", "bluesky", id=uri, author=did, target=target)
    else:
        post = _post(commit.record)
        row = Row(
            record=found.record,
            id=uri,
            author=did,
            created_at=seen_us,
            text=post.text,
            platform="bluesky",
            lang=post.langs[0] if post.langs else None,
            revision=seen_us if commit.operation == "update" else None,
            reply_to=_writer(post.reply.parent) if post.reply else None,
            mentions=[
                feature.did
                for facet in post.facets
                for feature in facet.features or ()
                if feature.did
            ]
            if post.facets
            else None,
        )
        found.posts.append(row)


def _read_account(account: Account | Payload | None, did: str | None, found: Found) -> None:
    if account and account.active is False and account.status in GONE:
        found.notice("delete_account", "bluesky", author=did)
    else:
        found.skip("not a post")


def read_v1(event: EventV1, found: Found) -> None:
    if not (commit := event.commit):
        _read_account(event.account, event.did, found)
    elif commit.collection in WANTED:
        _read_commit(commit, event.did, event.time_us, found)
    else:
        found.skip("not a post")


def read_v2(event: EventV2, found: Found) -> None:
    payload = event.payload
    if event.type != "message" or not payload:
        found.skip("a message of the stream itself")
    elif payload.collection in WANTED:
        seen = payload.time
        _read_commit(payload, payload.did, to_microseconds(seen) if seen else None, found)
    else:
        _read_account(payload.account or payload, payload.did, found)


FORMATS = (
    Format("jetstream", "did kind time_us", EventV1, read_v1),
    Format("jetstream", "$type payload", EventV2, read_v2),
    Format("jetstream", "$type error", EventV2, read_v2),
)
