"""Letting post rows go, while keeping what they said about the people in each window."""

import pyarrow as pa

from .database import Store, append, run
from .removal import UNDO
from .tally import stamped

WIDTHS = (1, 5, 15, 60)  # minutes; `internal.parts` reads them


def seal(store: Store, before: int) -> pa.Table:
    """Delete the posts from before this whole hour, and return their rows."""
    until = moment(before)
    for minutes in WIDTHS:
        for by_topic in (False, True):
            people = f"internal.people({minutes}, NULL, {until}, {by_topic}, 1)"
            sums = run(store.personal, f"SELECT {minutes} AS minutes, * FROM {people}")
            append(store.durable, "sealed", stamped(sums, store.commit))
    statement = f"DELETE FROM internal.posts WHERE created_at < {until} RETURNING {UNDO}"
    return run(store.personal, statement)


def moment(microseconds: int) -> str:
    """As SQL."""
    return f"make_timestamptz({microseconds:d})"
