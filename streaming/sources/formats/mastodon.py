"""Mastodon statuses, alone or as the events of its streaming API.

A post goes by the id that the server gave it, because a deletion carries nothing else. Its `uri`
and its author's `name@server` are the same everywhere.
"""

import re
from datetime import datetime
from typing import Annotated

import msgspec

from ....schemas.times import to_microseconds
from .base import Fields, Format, Found, Id, Row, quoting

LINE_END = re.compile(r"<(?:br|/p|/li|/h|/blockquote)[^>]*+>?")
TAG = re.compile(r"<[^>]*+>?")


class Account(Fields):
    id: Id = None
    acct: str | None = None
    url: str | None = None


class Quote(Fields):
    quoted_status: "Status | None" = None


class Status(Fields):
    id: Id = None
    uri: str | None = None
    account: Account | None = None
    created_at: str | None = None
    edited_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    content: str | None = None
    spoiler_text: str | None = None
    language: str | None = None
    visibility: str | None = None
    reblog: "Status | None" = None
    quote: Quote | None = None
    in_reply_to_account_id: Id = None
    mentions: list[Account] | None = None


class StatusLine(Status, kw_only=True):
    account: Account
    content: str | None
    uri: str | None


class Event(Fields):
    event: str
    payload: msgspec.Raw


_status = msgspec.json.Decoder(Status | str).decode
_id = msgspec.json.Decoder(str | int).decode


def _address(account: Account | None) -> str | None:
    """A server leaves its own name off its own accounts."""
    if not account or not account.acct:
        return None
    if "@" in account.acct or not account.url:
        return account.acct
    return f"{account.acct}@{account.url.partition('://')[2].partition('/')[0]}"


def _text(status: Status) -> str | None:
    if status.content is None:
        return None
    text = TAG.sub("", LINE_END.sub("\n", status.content)).strip()
    return f"{status.spoiler_text}\n{text}" if status.spoiler_text else text


def _is_withheld(status: Status, found: Found) -> bool:
    """Some servers have further kinds, such as `limited` and `local`."""
    return found.public_only and status.visibility not in (None, "public", "unlisted")


def read_status(status: Status, found: Found) -> None:
    words = status.reblog or status
    if _is_withheld(status, found) or _is_withheld(words, found):
        found.skip("private")
        return
    text = _text(words)
    quoted = words.quote and words.quote.quoted_status
    if quoted and not _is_withheld(quoted, found):
        text = quoting(text, _address(quoted.account), _text(quoted))
    answered = None
    if status.in_reply_to_account_id:
        for account in (status.account, *(status.mentions or ())):
            if account and account.id == status.in_reply_to_account_id:
                answered = account
    row = Row(
        record=found.record,
        id=status.id,
        author=_address(status.account),
        created_at=status.created_at,
        text=text,
        platform="mastodon",
        lang=words.language,
        revision=to_microseconds(status.edited_at) if status.edited_at else None,
        repost_of=_address(status.reblog.account) if status.reblog else None,
        reply_to=_address(answered) if answered else None,
        mentions=list(filter(None, map(_address, words.mentions))) if words.mentions else None,
        global_id=status.uri or None,
    )
    found.posts.append(row)


def read_event(event: Event, found: Found) -> None:
    if event.event == "delete":
        found.notice("delete", "mastodon", id=_id(event.payload))
    elif event.event in ("update", "status.update"):
        status = _status(event.payload)
        if isinstance(status, str):  # over WebSocket, JSON inside a string
            status = msgspec.json.decode(status, type=Status)
        read_status(status, found)
    else:
        found.skip("not a post")


FORMATS = (
    Format("mastodon", "account content uri", StatusLine, read_status),
    Format("mastodon", "event payload", Event, read_event, envelope=True),
)
