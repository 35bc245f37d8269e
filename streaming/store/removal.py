"""Taking posts and people out again."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Ints, Keys, numbers
from ...schemas.errors import InputError
from ..deletions import tombstone_keys
from ..identity import Identity
from .blocks import mark_stale, purge
from .database import Store, append, run
from .tally import Minutes

DELETED = np.iinfo(np.int64).max  # the revision that no other can follow

# What it takes to undo a post.
UNDO = """
    serial, author, politician, created_at, topic, role, party, platform, language, copied, words,
    terms, weight, coalesce(model_terms, terms) AS model_terms
"""

_SUPERSEDED = f"""
    DELETE FROM internal.posts USING newer
    WHERE posts.key = newer.key AND posts.revision < newer.revision
    RETURNING {UNDO}
"""
_BLANK_REJECTS = """
    UPDATE internal.rejects SET content = NULL FROM people
    WHERE contains(lower(content), lower(ltrim(name, '@')))
"""


@dataclass
class Removals:
    """What the next commit must take out, after it has added the new posts."""

    accounts: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of those accounts, where names are kept
    revisions: dict[int, int] = field(default_factory=dict)  # post key -> the version that counts

    def supersede(self, keys: Keys, revisions: Ints) -> None:
        for key, revision in zip(keys.tolist(), revisions.tolist(), strict=True):
            self.revisions[key] = max(revision, self.revisions.get(key, 0))

    @property
    def newer(self) -> pa.Table:
        keys = np.array(list(self.revisions), np.uint64)
        return pa.table({"key": keys, "revision": list(self.revisions.values())})


def deleted_accounts(store: Store) -> Keys:
    """Their marks."""
    marks = run(store.personal, "SELECT key FROM internal.tombstones WHERE serial IS NULL")
    return numbers(marks["key"])


def recent_keys(store: Store, horizon: int) -> pa.RecordBatchReader:
    """The `key` and `revision` of the latest posts, whether stored, deleted or expired."""
    since = store.facts["posts"] - horizon
    recent = store.personal.sql(
        f"SELECT key, revision FROM internal.posts WHERE serial >= {since} UNION ALL "
        f"SELECT key, revision FROM internal.tombstones WHERE serial >= {since}"
    )
    return recent.to_arrow_reader(1_000_000)


def on_any_platform(store: Store, ids: Keys, salts: Keys) -> Keys:
    """The keys of the stored posts and links that have these hashes of ids."""
    keys = []
    for rows in (
        "posts JOIN salts USING (platform)",
        "links, salts",  # a migrated link does not say which platform its key holds
    ):
        statement = f"SELECT key FROM internal.{rows} WHERE xor(key, salt) IN (FROM ids)"
        numbered = {"platform": np.arange(len(salts)), "salt": salts}
        keys.append(numbers(run(store.personal, statement, ids={"id": ids}, salts=numbered)["key"]))
    return np.concatenate(keys)


def remove_posts(store: Store, removals: Removals, horizon: int) -> list[pa.Table]:
    """Delete the posts that were edited or withdrawn, and return their rows."""
    if not removals.revisions:
        return []
    newer = removals.newer
    deleted = newer.filter(pc.equal(newer["revision"], DELETED))
    serials = pa.repeat(store.facts["posts"], len(deleted))
    bury(store, deleted.append_column("serial", serials), horizon)
    return [mark_stale(store, run(store.personal, _SUPERSEDED, newer=newer))]


def bury(store: Store, posts: pa.Table, horizon: int) -> None:
    """Remember posts whose rows have gone, so that a repeat is still known after a restart."""
    append(store.personal, "tombstones", posts.select(["key", "revision", "serial"]))
    beyond = store.facts["posts"] - horizon
    run(store.personal, f"DELETE FROM internal.tombstones WHERE serial < {beyond}")


def remove_accounts(store: Store, removals: Removals) -> list[pa.Table]:
    """Delete all that is stored about these people, and return the rows of their posts."""
    if not removals.accounts:
        return []
    gone = {"author": (authors := np.array(removals.accounts, np.uint64))}
    if names := removals.names:
        run(store.durable, _BLANK_REJECTS, people={"name": names})
    append(store.personal, "tombstones", pa.table({"key": tombstone_keys(authors)}))
    for table in ("citizens", "names", "links"):
        run(store.personal, f"DELETE FROM internal.{table} WHERE author IN (FROM gone)", gone=gone)
    statement = f"DELETE FROM internal.posts WHERE author IN (FROM gone) RETURNING {UNDO}"
    return [mark_stale(store, run(store.personal, statement, gone=gone))]


_STORED = """
    SELECT author FROM (
        SELECT author FROM internal.citizens UNION ALL SELECT author FROM internal.posts
    ) WHERE author IN (FROM candidates) LIMIT 1
"""
_IN_REJECTS = """
    SELECT 1 FROM internal.rejects, person
    WHERE contains(lower(content), lower(ltrim(name, '@'))) LIMIT 1
"""


def as_stored(store: Store, rows: pa.Table) -> pa.Table:
    """The rows with the `author` that this database knows: see `Identity.author_columns`."""
    if "author_1" not in rows.column_names:
        return rows
    if store.facts.get("folds_only_ascii"):
        return rows.drop_columns("author").rename_columns({"author_1": "author"})
    return rows.drop_columns("author_1")


def find_person(store: Store, identity: Identity, author: str) -> Keys:
    """The key of the one whom an account, or a pseudonym from an export, names."""
    spelt = identity.author_columns(pa.chunked_array([[author]]))
    candidates = numbers(as_stored(store, pa.table(spelt))["author"]).tolist()
    if re.fullmatch("[0-9a-f]{16}", author):
        candidates.append(int(author, 16))
    found = run(store.personal, _STORED, candidates={"author": np.array(candidates, np.uint64)})
    if not len(found):
        if len(run(store.durable, _IN_REJECTS, person={"name": [author]})):
            return np.array(candidates[:1], np.uint64)
        raise InputError(
            "Nothing is stored about that author. Give the `author` of their posts (on most "
            "platforms the account's id, not its handle), or their pseudonym."
        )
    keys: Keys = found["author"].to_numpy()
    return keys


def forget(store: Store, minutes: Minutes, identity: Identity, keys: Keys, author: str) -> int:
    """Remove the person, and return how many posts went with them."""
    with store.transaction():
        (posts,) = remove_accounts(store, Removals(keys.tolist(), [author]))
        minutes.count([], [posts])
        purge(store, identity.cipher)
    return len(posts)
