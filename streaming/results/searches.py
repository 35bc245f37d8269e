"""Finding the posts of a query that nobody has saved as a tracker."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...models.text.matcher import Matcher
from ...schemas.arrays import Bytes, Ints, numbers, with_columns
from ..clock import MINUTE
from ..identity import Cipher
from ..matching import matching
from ..store.blocks import Block, read_whole_blocks
from ..store.files import Connection
from ..store.terms import first_with_terms
from ..store.trackers import matching_stored, query_reader, searchable_since
from .sql import batches

REMEMBERED_SEARCHES, REMEMBERED_BYTES = 32, 120_000_000
EXCERPT_POSTS = 120_000  # enough for the evidence of a period, beside that of the one before
EXCERPT_BYTES = 200  # for each of them, roughly

RANKS = 256  # of people, in the order in which they join a sample
_STATE = "SELECT internal.fact('posts')::BIGINT, internal.fact('updates')::VARCHAR"
_RANKS = """
    SELECT serial, if(politician < 0, author >> 56, 0)::UTINYINT FROM internal.posts WHERE {where}
"""


class Excerpt(NamedTuple):
    """The terms of a search's posts by politicians, and by this `share` of the citizens.

    With them at hand, its evidence need not read every block again.
    """

    blocks: tuple[Block, ...] = ()
    share: float = 1
    posts: int = 0

    def extended(self, block: Block, places: Ints, ranks: Bytes) -> "Excerpt":
        """With these posts of a block, as far as there is room."""
        wanted = ranks < self.share * RANKS
        if not wanted.any():
            return self
        more = Block.joined([picked(block, places[wanted], pa.table({"rank": ranks[wanted]}))])
        blocks, share, posts = (*self.blocks, more), self.share, self.posts + len(more.posts)
        while posts > EXCERPT_POSTS:
            share = share / 2 if share * RANKS > 1 else 0
            kept = (one.filter(numbers(one.posts["rank"]) < share * RANKS) for one in blocks)
            blocks = tuple(one for one in kept if len(one.posts))
            posts = sum(len(one.posts) for one in blocks)
        return Excerpt(blocks, share, posts)


def picked(block: Block, places: Ints, more: pa.Table) -> Block:
    """Some of its posts, with `more` columns. Until joined, they hold the whole in memory."""
    assert block.tokens is not None
    own = {name: block.posts[name].take(places) for name in ("serial", "repost")}
    return Block(with_columns(more, own), block.tokens.take(places))


class Found(NamedTuple):
    """Some of the posts may have been deleted since."""

    serials: Ints
    reading: str  # of the query
    since: int | None  # the minute before which it could not look
    excerpt: Excerpt
    asked_since: int  # the minute from which it has looked
    searched: int  # and the serial before which

    @property
    def nbytes(self) -> int:
        return self.serials.nbytes + EXCERPT_BYTES * self.excerpt.posts


class Searches:
    """Remembers what each recent query found, so that only later posts need be read again."""

    def __init__(self, cipher: Callable[[], Cipher]) -> None:
        self._cipher, self._lock = cipher, threading.Lock()
        self._recent: dict[tuple[str, str | None], Found] = {}  # in order of use

    def find(self, cursor: Connection, text: str, since: int, slack: int = 0) -> Found:
        """The posts from this minute on, and perhaps earlier ones.

        A new search begins `slack` minutes sooner, so that it still serves a period that has grown.
        """
        with self._lock:
            ((posts, updates),) = cursor.execute(_STATE).fetchall()
            found = self._recent.pop(key := (text, updates), None)  # they change the politicians
            if found is None or found.asked_since > since:
                reach, nothing = searchable_since(cursor), np.zeros(0, np.int64)
                first = first_with_terms(cursor, 0) - 1  # so that even no post is searched once
                limit = reach and reach // MINUTE
                found = Found(nothing, "", limit, Excerpt(), since - slack, first)
            if posts > found.searched:
                found = self._continued(cursor, text, found, posts)
            self._recent[key] = found
            while len(self._recent) > 1 and (
                len(self._recent) > REMEMBERED_SEARCHES
                or sum(one.nbytes for one in self._recent.values()) > REMEMBERED_BYTES
            ):
                del self._recent[next(iter(self._recent))]
            return found

    def _continued(self, cursor: Connection, text: str, found: Found, end: int) -> Found:
        reader, first = query_reader(cursor), found.searched
        query, serials, excerpt = reader.read(text), [found.serials], found.excerpt
        matcher = Matcher([query], reader.stemmer)
        where = f"serial >= {first} AND serial < {end}"
        where += f" AND created_at >= internal.moment({found.asked_since})"
        if any(account.wrote for account in matcher.accounts):  # only a post's row has its author
            serials += matching_stored(cursor, self._cipher(), matcher, where)
            excerpt = Excerpt(share=0)
        else:
            for block, places, ranks in self._matches(cursor, matcher, where, first, end):
                serials.append(block.serials.take(places))
                excerpt = excerpt.extended(block, places, ranks)
        about = query.reading, found.since, excerpt, found.asked_since, end
        return Found(np.concatenate(serials), *about)

    def _matches(
        self, cursor: Connection, matcher: Matcher, where: str, first: int, end: int
    ) -> Iterator[tuple[Block, Ints, Bytes]]:
        """Each block, the places of its matches from `first` on, and their authors' ranks."""
        ranks, lowest = np.full(end - first, RANKS - 1, np.uint8), end
        for rows in batches(cursor, _RANKS.format(where=where)):
            serials, theirs = map(numbers, rows.columns)
            ranks[serials - first], lowest = theirs, int(serials.min(initial=lowest))
        for block in read_whole_blocks(cursor, self._cipher(), "terms", lowest, end - 1):
            assert block.tokens is not None
            matched = matching(matcher, block.posts, block.tokens)[0]
            places = np.flatnonzero(matched & (block.serials >= first) & (block.serials < end))
            yield block, places, ranks.take(block.serials.take(places) - first)
