"""Tables of sums that are only ever appended to."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import GOLDEN_RATIO, KeyTable, gram_key, hash_strings
from ...models.compiled.kernels import bare
from ...models.text.tokens import FOREIGN
from ...schemas.arrays import Indices, Ints, Keys, numbers
from ...schemas.batches import TIME
from ..clock import MINUTE
from .breakdowns import BREAKDOWNS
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


KEYS = ("minute", *BREAKDOWNS)


class Minutes(Tally):
    """Posts per minute, topic and corpus."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "minutes", partial(summed, KEYS))

    def count(self, added: list[pa.Table], removed: list[pa.Table]) -> None:
        changes = [minute_counts(posts, 1) for posts in added] + [
            minute_counts(posts, -1) for posts in removed
        ]
        if changes:
            self.add(self._merge(pa.concat_tables(changes)))


def summed(keys: Sequence[str], rows: pa.Table) -> pa.Table:
    """One row for each group, in order, with the sums of all other columns."""
    groups, firsts = group(rows, keys)
    sums = rows.select(keys).take(firsts)
    for name in rows.drop_columns(keys).column_names:
        totals = np.zeros(len(firsts), np.int64)
        np.add.at(totals, groups, numbers(rows[name]))
        sums = sums.append_column(name, [totals])
    return sums.sort_by([(name, "ascending") for name in keys])


def minute_counts(posts: pa.Table, sign: int) -> pa.Table:
    terms = numbers(posts["model_terms"]).astype(np.int64)
    minutes = pa.array(numbers(posts["created_at"]) // MINUTE * MINUTE, TIME)
    return pa.table(
        {"minute": minutes}
        | {name: posts[name] for name in KEYS[1:]}
        | {
            "posts": np.full(len(posts), sign),
            "copies": sign * numbers(posts["copied"]),
            "excess": sign * numbers(posts["excess"]),
            "covered": sign * (terms > 0),
            "foreign_posts": sign * (numbers(posts["language"]) == FOREIGN),
            "words": sign * numbers(posts["words"]).astype(np.int64),
            "terms": sign * terms,
        }
    )


def group(rows: pa.Table, by: Sequence[str]) -> tuple[Indices, Indices]:
    """Each row's group, and each group's first row."""
    keys = np.zeros(len(rows), np.uint64)
    for name in by:
        read = hash_strings if pa.types.is_string(rows[name].type) else numbers
        _extend(keys, read(rows[name]).astype(np.int64))
    return KeyTable().meet(keys)


@bare
def _extend(keys: Keys, values: Ints) -> None:
    for row in range(len(keys)):
        keys[row] = gram_key(keys[row], np.uint64(values[row]) ^ GOLDEN_RATIO)
