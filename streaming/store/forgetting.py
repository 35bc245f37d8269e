"""Removing a person at an operator's request, and keeping them out."""

import re

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Keys, numbers
from ..deletions import tombstone_keys
from ..identity import Identity
from .blocks import purge
from .database import Store, run
from .files import Connection
from .forgotten import add_to_list, still_known
from .removal import UNDO, Removals, as_stored, remove_accounts
from .tally import Minutes, minute_counts
from .trackers import KEYS, SUMS, StoredTrackers

_POSTS = "SELECT count(*) FROM internal.posts WHERE author IN (FROM people)"
_HIDDEN = "(FROM internal.hidden)"
_MATCHED = f"""
    SELECT tracker, {UNDO} FROM internal.matches JOIN internal.posts USING (serial)
    WHERE author IN {_HIDDEN}
"""
_SHOWN = {
    table: f"FROM internal.all_{table} WHERE author NOT IN {_HIDDEN}"
    for table in ("posts", "citizens", "names", "links")
} | {
    "minutes": "FROM internal.all_minutes UNION ALL BY NAME FROM internal.taken",
    "matches": "FROM internal.all_matches SEMI JOIN internal.posts USING (serial)",
    "tracker_minutes": "FROM internal.all_tracker_minutes UNION ALL BY NAME FROM internal.undone",
    "rejects": "SELECT * REPLACE (NULL::TEXT AS content) FROM internal.all_rejects",
}


def enlist(store: Store, identity: Identity, author: str) -> int:
    """Put an account, or a pseudonym from an export, on the list. Returns how many posts it has."""
    spelt = pa.table(identity.author_columns(pa.chunked_array([[author]])))
    keys = numbers(as_stored(store, spelt)["author"])
    if re.fullmatch("[0-9a-f]{16}", author):
        keys = np.append(keys, np.uint64(int(author, 16)))
    add_to_list(store.path, tombstone_keys(keys))
    return int(run(store.personal, _POSTS, people={"author": keys})[0][0].as_py())


def listed(store: Store) -> Keys:
    """The people on the list who have yet to be removed."""
    return still_known(store.durable, store.path, store.facts)


def blank_rejects(store: Store) -> None:
    """For people who are known only from the list, since it holds no name to look for."""
    run(store.durable, "UPDATE internal.rejects SET content = NULL WHERE content IS NOT NULL")


def forget(store: Store, identity: Identity, author: str) -> int:
    """On a stopped database. Returns how many posts went."""
    restored = len(listed(store))
    posts = enlist(store, identity, author)
    removals = Removals(names=[author])
    removals.forget(listed(store))
    with store.transaction():
        if restored:
            blank_rejects(store)
        Minutes(store).count([], removed := remove_accounts(store, removals))
        StoredTrackers(store).take_out(removed)
        purge(store, identity.cipher)
        store.remember(bytes_of_forgotten=True)
    return posts


def hide(connection: Connection, authors: Keys) -> None:
    """Leave these people out of what a reader sees, which `show_as_current` has made of views."""
    run(connection, "CREATE TABLE internal.hidden AS FROM people", people={"author": authors})
    posts = run(connection, f"SELECT {UNDO} FROM internal.posts WHERE author IN {_HIDDEN}")
    run(connection, "CREATE TABLE internal.taken AS FROM counts", counts=minute_counts(posts, -1))
    matched = run(connection, _MATCHED)
    counts = minute_counts(matched, -1).select([*KEYS[1:], *SUMS])
    counts = counts.append_column("tracker", matched["tracker"])
    run(connection, "CREATE TABLE internal.undone AS FROM counts", counts=counts)
    for table, rows in _SHOWN.items():
        connection.execute(f"ALTER VIEW internal.{table} RENAME TO all_{table}")
        connection.execute(f"CREATE VIEW internal.{table} AS {rows}")
