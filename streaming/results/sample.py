"""Samples of people. The posts of a small one stay in memory, to spare long periods a scan."""

import threading
from collections import deque

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints, numbers
from ..store.database import run
from ..store.files import Connection

HELD_SHARE = 1 / 16  # a period that needs a larger one is short, and quick to read
CHUNK_POSTS = 50_000  # a deletion copies one chunk
MOST_REMOVALS = 10_000  # that may wait for a reader; after more, all is read again

_STATE = "SELECT internal.fact('commit')::BIGINT, internal.fact('updates')::VARCHAR"
_LATER = """
    SELECT serial, author, politician, platform, created_at, topic, area, copied FROM internal.posts
    WHERE serial > {last} AND politician < 0 AND author <= internal.last_sampled({share})
    ORDER BY serial
"""


def sample_for(posts: int, most: int) -> float:
    """A power of two, so that the same people stay in the sample while the posts grow.

    >>> sample_for(1000, most=1000), sample_for(3000, most=1000)
    (1.0, 0.25)
    """
    return 0.5 ** (max(posts - 1, 0) // most).bit_length()


class SampledPosts:
    """Some columns of the posts of `HELD_SHARE` of the citizens.

    They change only when a run takes up another model. A run must report deletions to `removed`.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._chunks: list[pa.Table] = []
        self._last, self._updates = -1, None
        self._removals: deque[tuple[int, Ints]] = deque(maxlen=MOST_REMOVALS)

    def removed(self, commit: int, serials: Ints) -> None:
        """The writer calls this before that commit is made, and never waits."""
        self._removals.append((commit, serials))

    def source(self, cursor: Connection, sample: float) -> str:
        """The name of a table that has at least this sample's posts."""
        if sample > HELD_SHARE:
            return "internal.posts"
        cursor.register("sampled", self.catch_up(cursor).__arrow_c_stream__())
        return "sampled"

    def catch_up(self, cursor: Connection) -> pa.Table:
        with self._lock:
            ((commit, updates),) = cursor.execute(_STATE).fetchall()
            if updates != self._updates or len(self._removals) == MOST_REMOVALS:
                self._chunks, self._last, self._updates = [], -1, updates
            later = run(cursor, _LATER.format(last=self._last, share=HELD_SHARE))
            if len(later):
                self._last = later["serial"][-1].as_py()
                rows = pa.concat_tables([*self._chunks[-1:], later])
                firsts = range(0, len(rows), CHUNK_POSTS)
                self._chunks[-1:] = [rows.slice(at, CHUNK_POSTS).combine_chunks() for at in firsts]
            gone = []
            while self._removals and self._removals[0][0] <= commit:
                gone.append(self._removals.popleft()[1])
            if gone:
                serials = np.sort(np.concatenate(gone))
                self._chunks = [*filter(len, (_without(one, serials) for one in self._chunks))]
            return pa.concat_tables(self._chunks or [later])


def _without(posts: pa.Table, gone: Ints) -> pa.Table:
    serials = numbers(posts["serial"])
    near = gone[slice(*gone.searchsorted([serials[0], serials[-1] + 1]))]
    places = serials.searchsorted(near)
    kept = np.ones(len(serials), np.bool_)
    kept[places[serials[places] == near]] = False
    return posts if kept.all() else posts.filter(kept)
