"""Tables of sums that are only ever appended to."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from .database import Store, append, run

Merge = Callable[[pa.Table], pa.Table]

LOOSE_BYTES = 4_000_000
LOOSE_COMMITS = 400


class Tally:
    """Appends changes, and merges the recent ones when live input has left many small rows."""

    def __init__(self, store: Store, table: str, merge: Merge) -> None:
        self._store, self._table, self._merge = store, table, merge
        self._loose: list[pa.Table] = []
        self._loose_bytes = 0
        self._first_loose = 0

    def add(self, rows: pa.Table) -> None:
        """Store these changes as they are."""
        if not len(rows):
            return
        if not self._loose:
            self._first_loose, self._loose_bytes = self._store.commit, 0
        self._loose.append(rows)
        self._loose_bytes += rows.nbytes
        if self._loose_bytes > LOOSE_BYTES or len(self._loose) > LOOSE_COMMITS:
            loose, self._loose = self._loose, []
            if len(loose) > 8:  # a few large commits come from a file, and hardly overlap
                rows = self._merge(pa.concat_tables(loose))
                statement = (
                    f"DELETE FROM internal.{self._table} WHERE commit >= {self._first_loose}"
                )
                run(self._store.durable, statement)
        append(self._store.durable, self._table, stamped(rows, self._store.commit))


def stamped(rows: pa.Table, commit: int) -> pa.Table:
    return rows.append_column("commit", [np.full(len(rows), commit, np.int32)])
