"""Taking posts and people out again."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Indices, Ints, Keys, numbers
from ...schemas.batches import NO_ONE
from ..deletions import NO_PLATFORM, account_subjects, marks_left
from .blocks import mark_stale
from .database import Store, append, run

DELETED = np.iinfo(np.int64).max  # the revision that no other can follow

# What it takes to undo a post.
UNDO = """
    serial, author, politician, created_at, topic, area, role, party, platform, language, copied,
    excess, words, terms, weight, profile, coalesce(model_terms, terms) AS model_terms
"""

_OWNER = "(author & 4294967295::UBIGINT) | 1::UBIGINT"
_SUPERSEDED = f"""
    DELETE FROM internal.posts USING newer
    WHERE posts.key = newer.key AND posts.revision < newer.revision
    RETURNING key, {UNDO}
"""
OF_CLOSED = """
    WHERE EXISTS (
        FROM closed WHERE closed.author = own.author
            AND (closed.platform = 0 OR own.platform = 0 OR closed.platform = own.platform)
    )
"""
_BLANK_REJECTS = """
    UPDATE internal.rejects SET content = NULL FROM people
    WHERE contains(lower(content), lower(ltrim(name, '@')))
"""


@dataclass
class Removals:
    """What the next commit must take out, after it has added the new posts."""

    accounts: list[pa.Table] = field(default_factory=list)  # `author`, and `platform` or 0 for all
    account_marks: list[Keys] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of those accounts, where names are kept
    forgets: bool = False  # at an operator's request, so nothing may be left for later
    revisions: dict[int, int] = field(default_factory=dict)  # post key -> the version that counts

    def close(self, authors: Keys, platforms: Indices, salt: Keys) -> Keys:
        """Delete accounts, and return the marks that they leave."""
        self.accounts.append(pa.table({"author": authors, "platform": platforms}))
        self.account_marks.append(marks := marks_left(account_subjects(authors), salt).ravel())
        return marks

    def forget(self, authors: Keys) -> Keys:
        """The same on every platform."""
        self.forgets = True
        nowhere = np.zeros(len(authors), np.int32)
        return self.close(authors, nowhere, np.full(len(authors), NO_PLATFORM))

    @property
    def closed(self) -> pa.Table:
        return pa.concat_tables(self.accounts)

    @property
    def people(self) -> Keys:
        """Those whose accounts go on every platform."""
        return numbers(self.closed.filter(pc.equal(self.closed["platform"], 0))["author"])

    def supersede(self, keys: Keys, revisions: Ints) -> None:
        for key, revision in zip(keys.tolist(), revisions.tolist(), strict=True):
            self.revisions[key] = max(revision, self.revisions.get(key, 0))

    @property
    def newer(self) -> pa.Table:
        keys = np.array(list(self.revisions), np.uint64)
        return pa.table({"key": keys, "revision": list(self.revisions.values())})


def deleted_accounts(store: Store) -> Keys:
    """Their marks."""
    marks = run(store.durable, "SELECT key FROM internal.tombstones WHERE serial IS NULL")
    return numbers(marks["key"])


def recent_keys(store: Store, horizon: int) -> pa.RecordBatchReader:
    """The `key`, `revision` and any `author` of the latest posts: stored, deleted or expired."""
    since = store.facts["posts"] - horizon
    recent = store.personal.sql(
        f"SELECT key, revision, author FROM internal.posts WHERE serial >= {since} UNION ALL "
        f"SELECT key, revision, {NO_ONE}::UBIGINT FROM internal.tombstones WHERE serial >= {since}"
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


def of_other_authors(store: Store, removals: Removals) -> Keys:
    """The keys of the stored posts that share a deleted post's id: see `deletions.owners`."""
    deleted = [key for key, revision in removals.revisions.items() if revision == DELETED]
    if not deleted:
        return np.zeros(0, np.uint64)
    statement = f"SELECT key FROM internal.posts WHERE xor(key, {_OWNER}) IN (FROM ids)"
    return numbers(run(store.personal, statement, ids={"id": np.array(deleted, np.uint64)})["key"])


def remove_posts(store: Store, removals: Removals, horizon: int) -> list[pa.Table]:
    """Delete the posts that were edited or withdrawn, and return their rows."""
    if not removals.revisions:
        return []
    newer = removals.newer
    deleted = newer.filter(pc.equal(newer["revision"], DELETED))
    serials = pa.repeat(store.facts["posts"], len(deleted))
    bury(store, deleted.append_column("serial", serials), horizon)
    rows = run(store.personal, _SUPERSEDED, newer=newer)
    _retract(store, rows.filter(pc.is_in(rows["key"], deleted["key"].combine_chunks())))
    return [mark_stale(store, rows.drop_columns("key"))]


def bury(store: Store, posts: pa.Table, horizon: int) -> None:
    """Remember posts that have no stored row, so that a repeat is known after a restart."""
    append(store.durable, "tombstones", posts.select(["key", "revision", "serial"]))
    beyond = store.facts["posts"] - horizon
    run(store.durable, f"DELETE FROM internal.tombstones WHERE serial < {beyond}")


def remove_accounts(store: Store, removals: Removals) -> list[pa.Table]:
    """Delete these accounts' posts, and return their rows."""
    if not removals.accounts:
        return []
    if removals.names:
        run(store.durable, _BLANK_REJECTS, people={"name": removals.names})
    append(store.durable, "tombstones", pa.table({"key": np.concatenate(removals.account_marks)}))
    for table in ("citizens", "names", "links") if len(removals.people) else ():
        statement = f"DELETE FROM internal.{table} WHERE author IN (FROM gone)"
        run(store.personal, statement, gone={"author": removals.people})
    statement = f"DELETE FROM internal.posts AS own {OF_CLOSED} RETURNING key, {UNDO}"
    _retract(store, rows := run(store.personal, statement, closed=removals.closed))
    return [mark_stale(store, rows.drop_columns("key"))]


def keys_of_accounts(store: Store, closed: pa.Table) -> Keys:
    """Of the posts and links of these accounts: `author`, and `platform` or 0 for all."""
    statements = [
        f"SELECT key FROM internal.{rows} AS own {OF_CLOSED}" for rows in ("posts", "links")
    ]
    found = pa.concat_tables(run(store.personal, sql, closed=closed) for sql in statements)
    return numbers(found["key"].drop_null())


def _retract(store: Store, posts: pa.Table) -> None:
    """Once scores have gone out to Kafka, even a stopped database must queue their removal."""
    if store.facts.get("retracting"):
        append(store.durable, "retractions", posts.select(["key"]))


def take_retractions(store: Store) -> Keys:
    """Empty the queue, in the transaction at hand."""
    return numbers(run(store.durable, "DELETE FROM internal.retractions RETURNING key")["key"])


def as_stored(store: Store, rows: pa.Table) -> pa.Table:
    """The rows with the `author` that this database knows: see `Identity.author_columns`."""
    if "author_1" not in rows.column_names:
        return rows
    if store.facts.get("folds_only_ascii"):
        return rows.drop_columns("author").rename_columns({"author_1": "author"})
    return rows.drop_columns("author_1")
