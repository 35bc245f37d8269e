"""Citizens' present scores, in memory: finding them in the database's log takes a whole scan."""

import numpy as np

from ...models.hashing import KeyTable, grown
from ...schemas.arrays import Array, Keys
from ...streaming.grouping import numbers
from ...streaming.store.files import Connection

_SCORE = np.dtype([("score", np.float64), ("error", np.float64), ("commit", np.int32)])
_LOGGED_AFTER = """
    SELECT commit, author, coalesce(score, 'nan') AS score, coalesce(error, 'nan') AS error
    FROM internal.scores WHERE commit > {}
"""
BATCH_ROWS = 122_880


class Scores:
    """Holds those who have ever had enough evidence. Only one thread may use it.

    Someone who was removed stays here, but has no posts left to be looked up by.
    """

    def __init__(self) -> None:
        self._index, self._commit = KeyTable(), 0
        self._rows: Array = np.zeros(0, _SCORE)

    def catch_up(self, cursor: Connection) -> None:
        """Read what was logged since the last call."""
        reached = self._commit
        for logged in cursor.sql(_LOGGED_AFTER.format(reached)).to_arrow_reader(BATCH_ROWS):
            authors, commits = numbers(logged["author"]), numbers(logged["commit"])
            self._index.add(authors[~np.isnan(numbers(logged["score"]))])
            self._rows = grown(self._rows, len(self._index))
            rows = self._index.find(authors)
            held = np.flatnonzero(rows >= 0)
            np.maximum.at(self._rows["commit"], rows[held], commits[held])
            latest = held[self._rows["commit"][rows[held]] == commits[held]]
            for name in ("score", "error"):
                self._rows[name][rows[latest]] = numbers(logged[name])[latest]
            reached = int(commits.max(initial=reached))
        self._commit = reached

    def of(self, authors: Keys) -> tuple[Array, Array]:
        """The places in `authors` of those with enough evidence, and their `score` and `error`."""
        rows = self._index.find(authors)
        held = np.flatnonzero(rows >= 0)
        found = self._rows.take(rows[held])
        counted = ~np.isnan(found["score"])
        return held[counted], found[counted]
