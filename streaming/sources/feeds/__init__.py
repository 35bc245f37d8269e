"""Live feeds: Bluesky's Jetstream and X's filtered stream."""

from urllib.parse import urlsplit

from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from .feed import Feed

ADDRESSES = {
    "bluesky": "wss://jetstream1.us-east.bsky.network/subscribe",
    "x": "https://api.x.com/2/tweets/search/stream",
}


def open_feed(name: str, settings: InputSettings) -> Feed:
    """A feed by its name or address. It connects when it is first read."""
    try:
        address = urlsplit(ADDRESSES.get(name, name))
        sound = bool(address.hostname) and address.port != 0 and "@" not in address.netloc
    except ValueError:
        sound = False
    if sound and address.scheme in ("ws", "wss"):
        from .jetstream import Jetstream

        return Feed(Jetstream(address, settings), settings)
    if sound and address.scheme in ("http", "https") and address.path.endswith("/search/stream"):
        from .x_stream import XStream

        return Feed(XStream(address, settings), settings)
    raise InputError(
        "That address is not a feed. Name bluesky, x, a Jetstream address (wss://...) or X's "
        "filtered stream (https://.../search/stream); download a file first."
    )
