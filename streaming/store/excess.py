"""Caps each citizen's weight in salience: past a few posts in an hour, the rest are `excess`."""

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import KeyTable, gram_key
from ...models.compiled.kernels import bare
from ...schemas.arrays import Bools, Bytes, Indices, Ints, Keys, grown, numbers
from ...schemas.batches import NO_ONE
from ..clock import HOUR
from .database import Store, run

MOST_AN_HOUR = 10
REMEMBERED = 1 << 19  # posts; after each such stretch of the stream, the counts start again


class Excess:
    def __init__(self, store: Store) -> None:
        self._hours, self._posts = KeyTable(), np.zeros(0, np.uint8)
        first = store.facts["posts"] // REMEMBERED * REMEMBERED
        statement = f"SELECT author, created_at FROM internal.posts WHERE serial >= {first}"
        self._count(run(store.personal, statement))

    def find(self, posts: pa.Table, serial: int) -> Bools:
        """Count these posts, the first of which has that serial."""
        room = REMEMBERED - serial % REMEMBERED
        found = self._count(posts[:room])
        if len(posts) >= room:
            self._hours.clear()
            self._posts[:] = 0
            found = np.append(found, self.find(posts[room:], 0))
        return found

    def _count(self, posts: pa.Table) -> Bools:
        authors, keys = np.array(numbers(posts["author"])), np.empty(len(posts), np.uint64)
        _pair(authors, numbers(posts["created_at"]) // HOUR, keys)
        rows, excess = self._hours.add(keys), np.empty(len(posts), np.bool_)
        self._posts = grown(self._posts, len(self._hours))
        _count(rows, self._posts, excess)
        excess &= authors != NO_ONE
        return excess


@bare
def _pair(authors: Keys, hours: Ints, keys: Keys) -> None:
    for post in range(len(keys)):
        keys[post] = gram_key(authors[post], np.uint64(hours[post]))


@bare
def _count(rows: Indices, posts: Bytes, excess: Bools) -> None:
    for post, row in enumerate(rows):
        excess[post] = posts[row] == MOST_AN_HOUR
        posts[row] += not excess[post]
