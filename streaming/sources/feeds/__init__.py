"""Live feeds: Bluesky's Jetstream and X's filtered stream."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from .feed import Feed

X_STREAM = "https://api.x.com/2/tweets/search/stream"


def open_feed(name: str, settings: InputSettings) -> Feed:
    """A feed by its name or address. It connects when it is first read."""
    named = {"bluesky": settings.jetstream, "x": (X_STREAM,)}.get(name, (name,))
    addresses = [*map(_split, named)]
    if all(address.scheme in ("ws", "wss") for address in addresses):
        from .jetstream import Jetstream

        return Feed(Jetstream(addresses, settings), settings)
    if name == "bluesky":
        raise InputError("Each of input.jetstream must be a Jetstream address (wss://...).")
    if addresses[0].scheme in ("http", "https") and addresses[0].path.endswith("/search/stream"):
        from .x_stream import XStream

        return Feed(XStream(addresses[0], settings), settings)
    raise InputError(
        "That address is not a feed. Name bluesky, x, a Jetstream address (wss://...) or X's "
        "filtered stream (https://.../search/stream); download a file first."
    )


def _split(name: str) -> SplitResult:
    """Empty if it is malformed, or holds a login that messages would show."""
    with suppress(ValueError):
        address = urlsplit(name)
        if address.hostname and address.port != 0 and "@" not in address.netloc:
            return address
    return urlsplit("")
