"""The posts that a tracker, or a search that nobody has saved, finds."""

from typing import Any, NamedTuple

import numpy as np

from ...models.text.matcher import Matcher
from ...schemas.arrays import Ints
from ..clock import MINUTE
from ..identity import Cipher
from ..matching import matching
from ..store.blocks import read_whole_blocks
from ..store.files import Connection
from ..store.trackers import matching_stored, query_reader, searchable_since
from .sql import Ask


class Found(NamedTuple):
    serials: Ints
    reading: str  # of the query
    since: int | None  # the minute before which it could not look


def search(cursor: Connection, cipher: Cipher, text: str, where: str = "true") -> Found:
    """At least among the posts for which `where` holds, which is SQL over `internal.posts`.

    Looking up their rows would add half as much time again. So the serials may be those of others
    too, and of deleted posts: join them to the rows.
    """
    reader = query_reader(cursor)
    query, since = reader.read(text), searchable_since(cursor)
    matcher, found = Matcher([query], reader.stemmer), [np.zeros(0, np.int64)]
    if any(account.wrote for account in matcher.accounts):  # only a post's row has its author
        found = matching_stored(cursor, cipher, matcher, where)
    else:
        for block in read_whole_blocks(cursor, cipher, "terms", where):
            assert block.tokens is not None
            found.append(block.serials[matching(matcher, block.posts, block.tokens)[0]])
    return Found(np.concatenate(found), query.reading, since and since // MINUTE)


def describe_trackers(ask: Ask) -> list[dict[str, Any]]:
    """The rows of the view `trackers`."""
    return list(ask("FROM trackers").to_pylist())
