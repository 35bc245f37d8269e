"""Taking posts and people out again."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints, Keys
from ..seen import DELETED
from .database import Store, append, run

# What it takes to undo a post.
UNDO = "author, politician, created_at, topic, role, party, platform, words, terms, weight"

_SUPERSEDED = f"""
    DELETE FROM internal.posts USING newer
    WHERE posts.key = newer.key AND posts.revision < newer.revision
    RETURNING {UNDO}
"""


@dataclass
class Removals:
    """What the next commit must take out, after it has added the new posts."""

    accounts: list[int] = field(default_factory=list)
    revisions: dict[int, int] = field(default_factory=dict)  # post key -> the version that counts

    def supersede(self, keys: Keys, revisions: Ints) -> None:
        for key, revision in zip(keys.tolist(), revisions.tolist(), strict=True):
            self.revisions[key] = max(revision, self.revisions.get(key, 0))

    @property
    def deleted(self) -> Keys:
        keys = [key for key, revision in self.revisions.items() if revision == DELETED]
        return np.array(keys, np.uint64)


def remove_posts(store: Store, removals: Removals, horizon: int) -> pa.Table:
    """Delete the posts that were edited or withdrawn, and return their rows."""
    personal, serial, deleted = store.personal, store.facts["posts"], removals.deleted
    run(personal, f"DELETE FROM internal.tombstones WHERE serial < {serial - horizon}")
    append(personal, "tombstones", pa.table({"key": deleted, "serial": [serial] * len(deleted)}))
    newer = {
        "key": np.array(list(removals.revisions), np.uint64),
        "revision": list(removals.revisions.values()),
    }
    return run(personal, _SUPERSEDED, newer=newer)


def remove_accounts(store: Store, authors: Keys) -> pa.Table:
    """Delete all that is stored about these people, and return the rows of their posts."""
    gone = {"author": authors}
    append(store.personal, "tombstones", pa.table({"key": tombstone_keys(authors)}))
    for table in ("citizens", "names", "links"):
        run(store.personal, f"DELETE FROM internal.{table} WHERE author IN (FROM gone)", gone=gone)
    statement = f"DELETE FROM internal.posts WHERE author IN (FROM gone) RETURNING {UNDO}"
    return run(store.personal, statement, gone=gone)


def tombstone_keys(authors: Keys) -> Keys:
    """What keeps a deleted account's later posts out, without repeating its pseudonym."""
    return authors.byteswap() * np.uint64(0x9E3779B97F4A7C15)
