"""Citizens' present scores, in memory: finding them in the database's log takes a whole scan."""

import numpy as np

from ...models.compiled.hashing import KeyTable
from ...models.compiled.kernels import bare
from ...schemas.arrays import Array, Floats, Indices, Keys, grown, numbers
from ..store.files import Connection

FIGURES = ("score", "error", "estimate", "odds")
_SCORE = np.dtype([*((name, np.float64) for name in FIGURES), ("commit", np.int32)])
_LOGGED_AFTER = """
    SELECT commit, author, coalesce(COLUMNS('^(score|error|estimate|odds)$'), 'nan')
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
            commits, authors, *figures = map(numbers, logged.columns)
            self._index.add(authors[~np.isnan(figures[0])])
            self._rows = grown(self._rows, len(self._index))
            _keep_latest(self._rows, self._index.find(authors), commits, np.array(figures))
            reached = int(commits.max(initial=reached))
        self._commit = reached

    def of(self, authors: Keys) -> tuple[Array, Array]:
        """The places in `authors` of those with enough evidence, and their `FIGURES`."""
        rows = self._index.find(authors)
        held = np.flatnonzero(rows >= 0)
        found = self._rows.take(rows[held])
        counted = ~np.isnan(found["score"])
        return held[counted], found[counted]


@bare
def _keep_latest(held: Array, rows: Indices, commits: Array, figures: Floats) -> None:
    for place in range(len(rows)):
        if rows[place] >= 0 and commits[place] >= held[rows[place]]["commit"]:
            citizen = held[rows[place]]
            citizen["commit"] = commits[place]
            citizen["score"], citizen["error"] = figures[0, place], figures[1, place]
            citizen["estimate"], citizen["odds"] = figures[2, place], figures[3, place]
