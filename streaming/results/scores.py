"""Citizens' present scores, in memory: finding them in the database's log takes a whole scan."""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import KeyTable
from ...models.compiled.kernels import bare
from ...models.compiled.lanes import prefetch
from ...schemas.arrays import Array, Floats, Indices, Keys, numbers
from ..store.database import run
from ..store.files import Connection
from .sql import batches

FIGURES = ("score", "error", "estimate", "odds")
_SCORE = np.dtype([*((name, np.float64) for name in FIGURES), ("commit", np.int32)])
_LOGGED = f"SELECT commit, author, {', '.join(FIGURES)} FROM internal.scores WHERE {{}}"
_POLITICIANS = "SELECT politician, ideology FROM internal.politicians"
AHEAD = 16  # rows, for the processor to fetch them

Sides = Callable[[pa.Table | pa.RecordBatch], Array]


class Scores:
    """Holds those who have ever had enough evidence, or `only` these of them.

    Someone who was removed stays here, but has no posts left to be looked up by.
    """

    def __init__(self, only: Keys | None = None) -> None:
        self._index, self._commit, self._lock = KeyTable(), 0, threading.Lock()
        self._rows: Array = np.full(1, 0, _SCORE)  # the first serves everybody else
        self._rows["score"], self._only = np.nan, only

    def catch_up(self, cursor: Connection) -> None:
        """Read what was logged since the last call."""
        with self._lock:
            reached, where = self._commit, f"commit > {self._commit}"
            if self._only is not None:
                cursor.register("wanted", pa.table({"author": self._only}))
                where += " AND author IN (FROM wanted)"
            for logged in batches(cursor, _LOGGED.format(where)):
                commits, authors, *figures = map(numbers, logged.columns)  # NaN for null
                self._index.add(authors[~np.isnan(figures[0])])
                if len(self._index) >= len(self._rows):  # in place: a copy would double the peak
                    self._rows.resize(len(self._index) * 9 // 8 + 1, refcheck=False)
                rows = self._index.find(authors) + 1
                _keep_latest(self._rows, rows, commits.copy(), np.array(figures))
                reached = int(commits.max(initial=reached))
            self._commit = reached

    def of(self, authors: Keys) -> Array:
        """Their `FIGURES`. The score is NaN for too little evidence."""
        with self._lock:
            return self._rows.take(self._index.find(authors) + 1)

    def sides(self, cursor: Connection) -> Sides:
        """For posts with an `author` and a `politician`: -1 for left, 1 for right, 0 for none."""
        self.catch_up(cursor)
        listed, ideology = map(numbers, run(cursor, _POLITICIANS).columns)
        positions = np.full(listed.max(initial=0) + 1, np.nan)
        positions[listed] = ideology

        def sides(posts: pa.Table | pa.RecordBatch) -> Array:
            scores = self.of(numbers(posts["author"]))["score"].copy()
            politicians = numbers(posts["politician"])
            theirs = np.flatnonzero(politicians >= 0)
            scores[theirs] = positions[politicians[theirs]]
            return np.subtract(scores >= 0, scores < 0, dtype=np.int8)

        return sides


@bare
def _keep_latest(held: Array, rows: Indices, commits: Array, figures: Floats) -> None:
    for place in range(len(rows)):
        prefetch(held, rows[min(place + AHEAD, len(rows) - 1)])
        if rows[place] and commits[place] >= held[rows[place]]["commit"]:
            citizen = held[rows[place]]
            citizen["commit"] = commits[place]
            citizen["score"], citizen["error"] = figures[0, place], figures[1, place]
            citizen["estimate"], citizen["odds"] = figures[2, place], figures[3, place]
