"""The `[input]` table."""

import zoneinfo
from typing import Literal

from pydantic import Field, field_validator

from .section import Section

FormatName = Literal[
    "auto",
    "plain",
    "table",
    "x-v1",
    "x-v2",
    "x-deleted-posts",
    "x-deleted-accounts",
    "zeeschuimer",
    "jetstream",
    "bluesky",
    "mastodon",
    "x-v1-table",
    "twarc-csv",
    "rtweet",
    "academictwitter",
    "tcat",
    "4cat",
    "crowdtangle",
    "meta",
]

# Settings that change nothing in how a file is read.
OF_LIVE_INPUT = {
    "exempt",
    "watch",
    "silence_seconds",
    "jetstream",
    "bluesky_api",
    "max_posts",
    "x_price",
}


class InputSettings(Section):
    """How files and feeds are read."""

    format: FormatName = "auto"
    """The kind of record. `auto` recognises each by its fields."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Your names for Hustings' columns, such as `{ text = "body", author = "user.name" }`."""
    assume: dict[Literal["author", "handle", "created_at", "platform"], str] = Field(
        default_factory=dict
    )
    """Values for a file that has no such column, such as `{ author = "" }`."""
    encoding: str = "utf-8"
    """The encoding of text files, such as `cp1252` or `utf-16`."""
    dates: Literal["dmy", "mdy"] | None = None
    """Whether `03/11/2020` has the day or the month first. Needed only if no date in the file
    shows it."""
    timezone: str | None = None
    """The zone of times that name none, such as `Europe/Paris`; UTC by default."""
    keywords: tuple[str, ...] = ()
    """Keep only posts with one of these words or phrases, in any case. `elect*` matches any
    ending."""
    exempt: list[str] = Field([])
    """Accounts whose posts need no keyword. A run adds its model's politicians."""
    languages: tuple[str, ...] = ()
    """Skip posts that are marked as being in another language than these."""
    public_only: bool = True
    """Skip Mastodon posts for followers only, and direct ones."""
    watch: bool = False
    """Keep reading files as they grow, and new files as they appear."""
    silence_seconds: float | None = Field(None, gt=0)
    """Reconnect to a live feed after this long without a sign of life; by default 21 for X and
    30 for Jetstream."""
    jetstream: tuple[str, ...] = Field(
        (
            "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
            "wss://jetstream.us-west.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
        ),
        min_length=1,
    )
    """The servers that the source `bluesky` stands for. When one fails, the next is tried."""
    bluesky_api: str = Field("https://public.api.bsky.app", pattern="^https?://[^@\\s]+$")
    """The server that `hustings collect bluesky` asks."""
    max_posts: int | None = Field(None, ge=1)
    """Leave X's stream once it has sent this many posts to this database. X needs it."""
    x_price: float = Field(0.005, ge=0)
    """The dollars that X charges you for a post, for showing what has been spent."""
    max_record_bytes: int = Field(16_000_000, ge=1_000, le=1_000_000_000)
    """A longer line, row or JSON object is rejected without being held in memory."""
    max_text_characters: int = Field(100_000, ge=1)
    """A post with a longer text is rejected. Unless you set it, `fit` takes any length."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("not an encoding; try utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name if name is None else zoneinfo.ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("not a time zone; use a name like Europe/Paris") from None

    @field_validator("keywords", "languages")
    @classmethod
    def _not_blank(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        if not all(word.strip(" *") for word in words):
            raise ValueError("an entry is empty")
        return words
