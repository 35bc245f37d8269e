"""Bluesky's records: Jetstream's events, v1 and v2, and saved pages of its API.

An event is dated when the server saw it, because a post's own `createdAt` is whatever its client
claims. A repost's event has no text, but ties its author to another account until it is deleted, as
a follow does.
"""

import string
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from ....schemas.times import to_microseconds
from .base import Count, Fields, Format, Found, Row, quoting

WANTED = POST, REPOST, FOLLOW = (
    "app.bsky.feed.post",
    "app.bsky.feed.repost",
    "app.bsky.graph.follow",
)
# Other inactive accounts are only out of step with their server, or slowed down.
ACCOUNT_NOTICES = {
    "deleted": "delete_account",
    "takendown": "delete_account",
    "deactivated": "deactivate_account",
    "suspended": "deactivate_account",
    None: "deactivate_account",
}
BACKDATED_US = 24 * 3_600_000_000  # from here on Bluesky's own app calls a post archived
LATE_US = 600_000_000  # less is taken for a client's clock being off
TID_DIGITS = str.maketrans("234567" + string.ascii_lowercase, "0123456789abcdefghijklmnopqrstuv")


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
    createdAt: Any = None
    created_at: Any = None  # as the Python SDK saves it
    langs: list[str] | None = None
    reply: Reply | None = None
    facets: list[Facet] | None = None
    embed: msgspec.Raw = msgspec.Raw()


class Profile(Fields):
    did: str
    handle: str | None = None

    @property
    def address(self) -> str | None:
        """The handle, unless Bluesky could not confirm it."""
        return None if self.handle == "handle.invalid" else self.handle


class Card(Fields):
    title: str | None = None


class Embed(Fields):
    """A link card or a quoted post, perhaps wrapped with a picture. Only pages have its words."""

    external: Card | None = None
    media: "Embed | None" = None
    record: "Embed | None" = None
    uri: str | None = None
    author: Profile | None = None
    value: Post | None = None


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


class PostView(Fields):
    uri: Annotated[str, msgspec.Meta(pattern="^at://")]
    author: Profile
    record: msgspec.Raw
    embed: msgspec.Raw = msgspec.Raw()
    indexedAt: str | None = None


class Reason(Fields):
    by: Profile | None = None  # who reposted it; a pinned post has nobody
    uri: str | None = None
    indexedAt: str | None = None
    indexed_at: str | None = None


class Item(Fields):
    post: PostView
    reason: Reason | None = None


class FeedPage(Fields):
    feed: list[Item]
    cursor: str | None = None


class PostsPage(Fields):
    posts: list[PostView]


_post = msgspec.json.Decoder(Post).decode
_link = msgspec.json.Decoder(Link).decode
_embed = msgspec.json.Decoder(Embed | None).decode


def _writer(uri: str | None) -> str | None:
    return uri.removeprefix("at://").partition("/")[0] if uri else None


def _microseconds(written: Any) -> int | None:
    """A time as a client wrote it, if it can be read."""
    try:
        time = datetime.fromisoformat(written)
    except (TypeError, ValueError):
        return None
    return round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1e6)


def _key_time(rkey: str | None) -> int | None:
    """Most record keys hold the time at which they were made.

    >>> _key_time("3l3qo2vuowo2b")
    1725911162246036
    """
    with suppress(ValueError):
        if rkey and len(rkey) == 13:
            return int(rkey.translate(TID_DIGITS), 32) >> 10
    return None


def _languages(tags: list[str]) -> str:
    if len(tags) == 1:
        return tags[0]
    return ",".join(dict.fromkeys(tag.partition("-")[0] for tag in tags))


def _row(post: Post, embed: msgspec.Raw, uri: str | None, did: str | None, found: Found) -> Row:
    row = Row(
        record=found.record,
        id=uri,
        author=did,
        created_at=None,
        text=post.text,
        platform="bluesky",
        lang=_languages(post.langs) if post.langs else None,
        reply_to=_writer(post.reply.parent.uri) if post.reply and post.reply.parent else None,
    )
    if post.facets:
        features = (feature for facet in post.facets for feature in facet.features or ())
        row.mentions = [feature.did for feature in features if feature.did]
    if len(embed):
        with suppress(msgspec.ValidationError):  # any app may invent an embed
            _add_embed(row, _embed(embed) or Embed())
    return row


def _add_embed(row: Row, embed: Embed) -> None:
    """A quoted post and a card's title are somebody else's words."""
    if quoted := embed.record and (embed.record.record or embed.record):
        if quoted.uri and f"/{POST}/" in quoted.uri and (writer := _writer(quoted.uri)):
            row.mentions = [*(row.mentions or ()), writer]
        if quoted.value and quoted.author:
            row.text = quoting(row.text, quoted.author.handle, quoted.value.text)
    if card := (embed.media or embed).external:
        row.text = quoting(row.text, "link", card.title)


def _read_commit(commit: Commit, did: str | None, seen: int | None, found: Found) -> None:
    collection = commit.collection
    uri = f"at://{did}/{collection}/{commit.rkey}" if did and commit.rkey else None
    if commit.operation == "delete":
        return found.notice("delete", "bluesky", id=uri, author=did)
    if collection != POST:
        subject = _link(commit.record).subject
        target = subject if isinstance(subject, str) else _writer(subject.uri)
        return found.notice("follow", "bluesky", id=uri, author=did, target=target)
    post, time = _post(commit.record), seen
    claimed = _microseconds(post.createdAt)
    if seen and claimed is not None and seen - claimed > LATE_US:
        if seen - claimed > BACKDATED_US:
            return found.skip("backdated")
        # If its key agrees, the post was held up or sent again. If not, its clock is wrong.
        if abs((_key_time(commit.rkey) or 0) - claimed) < LATE_US:
            time = claimed
    row = _row(post, post.embed, uri, did, found)
    row.created_at, row.revision = time, seen if commit.operation == "update" else None
    return found.posts.append(row)


def _read_account(account: Account | Payload | None, did: str | None, found: Found) -> None:
    if account and account.active is False and account.status in ACCOUNT_NOTICES:
        found.notice(ACCOUNT_NOTICES[account.status], "bluesky", author=did)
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


def read_view(view: PostView, found: Found) -> None:
    read_item(Item(view), found)


def read_item(item: Item, found: Found) -> None:
    view, reason = item.post, item.reason
    try:
        post = _post(view.record)
    except msgspec.ValidationError:
        return found.reject("a post's record is incomplete or of the wrong type")
    row = _row(post, view.embed if len(view.embed) else post.embed, view.uri, None, found)
    row.author, row.handle = view.author.did, view.author.address
    # As Bluesky sorts them: no post is later than its arrival.
    times = map(_microseconds, (post.createdAt or post.created_at, view.indexedAt))
    row.created_at = min(filter(None, times), default=None)
    if reason and reason.by:
        row.repost_of, row.repost_of_handle = row.author, row.handle
        row.author, row.handle = reason.by.did, reason.by.address
        row.id = reason.uri or f"{view.uri}#{reason.by.did}"
        row.created_at, row.reply_to = _microseconds(reason.indexedAt or reason.indexed_at), None
    return found.posts.append(row)


def read_page(page: FeedPage | PostsPage, found: Found) -> None:
    items = page.feed if isinstance(page, FeedPage) else [*map(Item, page.posts)]
    for item in items:
        read_item(item, found)
    if not items:
        found.skip("an empty page")


def _is_view(value: Any) -> bool:
    """Of a post, or of a list or feed item that starts with one."""
    if isinstance(value, list):
        return not value or _is_view(value[0])
    view = value.get("post", value) if isinstance(value, dict) else None
    return (
        isinstance(view, dict)
        and str(view.get("uri")).startswith("at://")
        and all(isinstance(view.get(name), dict) for name in ("author", "record"))
    )


FORMATS = (
    Format("jetstream", "did kind time_us", EventV1, read_v1),
    Format("jetstream", "$type payload", EventV2, read_v2),
    Format("jetstream", "$type error", EventV2, read_v2),
    Format("bluesky", "feed", FeedPage, read_page, proof=lambda page: _is_view(page["feed"])),
    Format("bluesky", "posts", PostsPage, read_page, proof=lambda page: _is_view(page["posts"])),
    Format("bluesky", "post", Item, read_item, proof=_is_view),
    Format("bluesky", "uri author record", PostView, read_view, proof=_is_view),
)
