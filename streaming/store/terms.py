"""Each recent post's terms, from which editions rescore it and trackers and searches find it."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from ...models.accounts import LOTS
from ...models.ideology.teachers import FOLDS
from ...models.ideology.usage import Sample
from ...models.text import Tokens
from ...models.text.copies import MEMORY, Fingerprints, RecentCopies
from ...schemas.arrays import numbers
from ...schemas.batches import NO_ONE
from ..identity import Cipher
from .blocks import BLOCK_POSTS, Block, Blocks, gathered, purge, read_blocks
from .database import Store, run
from .files import Connection

PURGE_SECONDS = 5.0  # a trickle of deletions would otherwise rewrite a block at every commit
PURGED_AT_ONCE = 20  # blocks
MOST_SAMPLED = 1_000_000  # citizens' posts that an edition learns from

_FIRST = "(SELECT min(first) FROM internal.blocks WHERE kind = 'terms')"
_STORED = f"serial >= {_FIRST}"


class StoredTerms:
    def __init__(self, store: Store, cipher: Cipher, horizon: int) -> None:
        self._store, self._cipher, self._horizon = store, cipher, horizon
        self._blocks = Blocks(store, cipher, "terms")
        self._dropped_before = 0
        self._purge_at = 0.0

    def write(self, blocks: Sequence[Block]) -> None:
        self._blocks.append(blocks)
        beyond = self._store.facts["posts"] - self._horizon
        if beyond - self._dropped_before >= min(BLOCK_POSTS, self._horizon // 4 + 1):
            self._blocks.drop_before(beyond)
            self._dropped_before = beyond

    def purge(self, *, now: bool) -> None:
        """Erase the terms of deleted posts: all of them `now`, or else some, within seconds."""
        if now:
            purge(self._store, self._cipher)
        elif time.monotonic() >= self._purge_at and purge(
            self._store, self._cipher, PURGED_AT_ONCE
        ):
            self._purge_at = time.monotonic() + PURGE_SECONDS


def read_terms(
    connection: Connection, cipher: Cipher, where: str = "true", columns: str = ""
) -> Iterator[tuple[pa.Table, Tokens]]:
    """As `read_blocks`. Besides `columns`, the table has `serial`, `lot`, `repost`, `earlier`."""
    for posts, tokens in read_blocks(connection, cipher, "terms", where, columns):
        assert tokens is not None
        yield posts, tokens


def count_terms(connection: Connection, before: int, where: str = "true") -> int:
    """How many posts before this serial have their terms stored."""
    query = f"SELECT count(*) FROM internal.posts WHERE {_STORED} AND serial < {before} AND {where}"
    return int(connection.execute(query).fetchall()[0][0])


def first_with_terms(connection: Connection, otherwise: int) -> int:
    return int(connection.execute(f"SELECT coalesce({_FIRST}, {otherwise})").fetchall()[0][0])


def without_terms(connection: Connection, columns: str, most: int) -> Iterator[pa.Table]:
    """The rows of the posts beyond the horizon, in order, so many serials at a time."""
    last = connection.execute("SELECT coalesce(max(serial), -1) FROM internal.posts").fetchall()
    end = first_with_terms(connection, last[0][0] + 1)
    for first in range(0, end, most):
        within = f"serial >= {first} AND serial < {min(first + most, end)}"
        query = f"SELECT serial, {columns} FROM internal.posts WHERE {within} ORDER BY serial"
        if len(rows := run(connection, query)):
            yield rows


def read_samples(
    connection: Connection, cipher: Cipher, before: int, fitted_until: int
) -> tuple[Sample, Sample]:
    """Of the posts before this serial: politicians' that are news to the model, and citizens'."""

    def sample(where: str, author: str, lots: float = LOTS) -> Sample:
        found = read_blocks(connection, cipher, "terms", f"serial < {before} AND {where}", author)
        groups = gathered(block.filter(numbers(block.posts["lot"]) < lots) for block in found)
        blocks = [Block.joined(group) if group[1:] else group[0] for group in groups]
        if not blocks:
            nothing = np.zeros(0, np.int32)
            return Sample([Tokens.joined([])], nothing, nothing, nothing > 0)
        posts = pa.concat_tables(block.posts for block in blocks)
        parts = [block.tokens for block in blocks if block.tokens is not None]
        return Sample(
            parts, numbers(posts[author]), numbers(posts["lot"]), numbers(posts["repost"])
        )

    news = f"politician >= 0 AND created_at > make_timestamptz({fitted_until})"
    citizen = f"politician < 0 AND author <> {NO_ONE}"
    citizens = count_terms(connection, before, citizen)
    lots = max(LOTS * MOST_SAMPLED / max(citizens, 1), FOLDS)
    return sample(news, "politician"), sample(citizen, "author", lots)


def recent_copies(store: Store, cipher: Cipher) -> RecentCopies:
    """As it was when the last post had been stored."""
    copies, where = RecentCopies(), f"serial >= {store.facts['posts'] - MEMORY}"
    for posts, tokens in read_terms(store.personal, cipher, where, "author"):
        prints = Fingerprints.of(tokens, numbers(posts["repost"]))
        copies.find(prints, *(numbers(posts[name]) for name in ("author", "serial", "earlier")))
    return copies


def terms_since(connection: Connection) -> datetime | None:
    """When the posts begin whose terms are stored; `None` if there are none."""
    first, rows = first_with_terms(connection, -1), "SELECT created_at FROM internal.posts"
    earlier = connection.execute(f"{rows} WHERE serial < {first} LIMIT 1").fetchall()
    order = "serial" if earlier else "created_at"
    query = f"{rows} WHERE serial >= {first} AND {first} >= 0 ORDER BY {order} LIMIT 1"
    found = connection.execute(query).fetchall()
    return found[0][0] if found else None
