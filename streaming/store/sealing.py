"""Letting post rows go, while keeping what they said about the people in each window."""

import pyarrow as pa

from ...schemas.arrays import numbers
from ...schemas.times import SEALED_WIDTHS
from .database import Store, append, run
from .removal import UNDO
from .tally import stamped

_KEPT = f"key, revision, serial, {UNDO}"


def seal(store: Store, before: int) -> pa.Table:
    """Delete the posts from before this whole hour, and return their rows."""
    until = moment(before)
    for minutes in SEALED_WIDTHS:
        for by_topic in (False, True):
            people = f"internal.people({minutes}, NULL, {until}, {by_topic}, 1)"
            sums = run(store.personal, f"SELECT {minutes} AS minutes, * FROM {people}")
            append(store.durable, "sealed", stamped(sums, store.commit))
    statement = f"DELETE FROM internal.posts WHERE created_at < {until} RETURNING {_KEPT}"
    posts = run(store.personal, statement)
    if len(posts):
        after_last = int(numbers(posts["created_at"]).max()) + 1
        store.remember(sealed_before=max(after_last, store.facts.get("sealed_before", after_last)))
    return posts


def moment(microseconds: int) -> str:
    """As SQL."""
    return f"make_timestamptz({microseconds:d})"
