"""The posts that a tracker, or a search that nobody has saved, finds."""

from typing import Any, NamedTuple

from ...models.text.matcher import Matcher
from ...schemas.arrays import Ints
from ..clock import MINUTE
from ..identity import Cipher
from ..store.files import Connection
from ..store.trackers import matching_stored, query_reader, searchable_since
from .sql import Ask


class Found(NamedTuple):
    serials: Ints
    reading: str  # of the query
    since: int | None  # the minute before which it could not look


def search(cursor: Connection, cipher: Cipher, text: str, where: str = "true") -> Found:
    """Among the posts for which `where` holds, which is SQL over `internal.posts`."""
    reader = query_reader(cursor)
    query, since = reader.read(text), searchable_since(cursor)
    (serials,) = matching_stored(cursor, cipher, Matcher([query], reader.stemmer), where)
    return Found(serials, query.reading, since and since // MINUTE)


def describe_trackers(ask: Ask) -> list[dict[str, Any]]:
    """The rows of the view `trackers`."""
    return list(ask("FROM trackers").to_pylist())
