"""One key for a post that has another id on each server, as Mastodon's have.

Its `global_id` shows which copies are the same post, but a deletion names only a server's own id.
So every copy, and every deletion of one, takes the key of the first copy that came.
"""

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import KeyTable
from ...schemas.arrays import Keys, grown, numbers
from ..deletions import salts
from .database import Store, append, run


class Aliases:
    """They are kept for as long as repeats are known. Keys here have their platform mixed in."""

    def __init__(self, store: Store, horizon: int) -> None:
        self._store, self._horizon = store, horizon
        self._load()

    def _load(self) -> None:
        self._index, self._keys = KeyTable(), np.zeros(1, np.uint64)
        stored = run(self._store.durable, "SELECT alias, key FROM internal.aliases")
        self._add(numbers(stored["alias"]), numbers(stored["key"]))
        self._unwritten: list[pa.Table] = []
        self._loaded_at = self._store.facts["posts"]

    def of_posts(self, posts: pa.Table) -> pa.Table:
        """The posts with their first copies' keys, and without `global_key`."""
        if "global_key" not in posts.column_names:
            return posts
        rows = np.flatnonzero(numbers(posts["global_key"].is_valid()))
        salt, keys = salts(posts["platform"])[rows], numbers(posts["key"]).copy()
        own, shared = keys[rows] ^ salt, numbers(posts["global_key"].drop_null()) ^ salt
        new = self._add(shared, own)
        first = self._keys[self._index.find(shared)]
        self._unwritten += [new, self._add(own[own != first], first[own != first])]
        keys[rows] = first ^ salt
        return _with_keys(posts.drop_columns("global_key"), pa.array(keys))

    def of_notices(self, notices: pa.Table) -> pa.Table:
        if not len(self._index) or not len(notices):
            return notices
        salt, keys = salts(notices["platform"]), numbers(notices["key"].fill_null(0))
        found = self._index.find(keys ^ salt)
        keys = np.where(found >= 0, self._keys[found] ^ salt, keys)
        return _with_keys(notices, pa.array(keys, mask=numbers(notices["key"].is_null())))

    def write(self) -> None:
        if self._unwritten:
            durable, posts = self._store.durable, self._store.facts["posts"]
            rows, self._unwritten = pa.concat_tables(self._unwritten), []
            append(durable, "aliases", rows.append_column("serial", pa.repeat(posts, len(rows))))
            run(durable, f"DELETE FROM internal.aliases WHERE serial < {posts - self._horizon}")
            if posts - self._loaded_at > self._horizon:
                self._load()

    def _add(self, aliases: Keys, keys: Keys) -> pa.Table:
        """Returns those that are new."""
        known = len(self._index)
        _, new = self._index.meet(aliases)
        self._keys = grown(self._keys, len(self._index))
        self._keys[known : len(self._index)] = keys[new]
        return pa.table({"alias": aliases[new], "key": keys[new]})


def _with_keys(rows: pa.Table, keys: pa.Array) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index("key"), "key", keys)
