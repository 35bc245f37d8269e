"""The latest posts with their words, in memory, from which an alert's terms are drawn.

A post's *ticket* is a hash of its serial, and a sample is the posts with the lowest tickets. So
what is sampled depends neither on batches nor on when memory was tidied.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import GOLDEN_RATIO
from ...models.text import Tokens
from ...schemas.arrays import Bools, Ints, Keys, numbers
from ..identity import Cipher
from ..posts import Scored
from ..store import Store
from ..store.terms import count_terms, read_terms

KEPT_PER_WINDOW = 8000  # posts
REACH_WINDOWS, REACH_POSTS = 288, 200_000  # how far back from its own window an alert can look
MOST_POSTS = 1_500_000  # that are kept while shifts wait for an edition
MOST_UNJUDGED = 1_000_000  # which leaves room for a large commit, and for the reach
MOST_AHEAD = 64  # windows that are not yet judged; more come only from input out of order
LOOSE_POSTS, LOOSE_BATCHES = 200_000, 50  # that may come before memory is tidied

_COLUMNS = ["serial", "created_at", "author", "topic", "area", "standing", "copied"]


class _Part(NamedTuple):
    first: int  # window
    last: int
    posts: pa.Table
    tokens: Tokens


class Pool:
    """Some parts' `posts` as one table. `rows` are those that are kept, in order of `windows`."""

    def __init__(self, parts: Sequence[_Part], width: int) -> None:
        self._parts, self.posts = parts, pa.concat_tables(part.posts for part in parts)
        self.serials = numbers(self.posts["serial"])
        windows = numbers(self.posts["created_at"]) // width
        rows = np.argsort(windows, kind="stable")
        windows, pieces, done = windows.take(rows), [], 0
        crowded = windows[KEPT_PER_WINDOW:]
        for window in np.unique(crowded[crowded == windows[: len(crowded)]]):
            first, last = windows.searchsorted([window, window + 1])
            chosen = first + self.lowest(rows[first:last], KEPT_PER_WINDOW)
            pieces += [np.arange(done, first), chosen]
            done = last
        kept = np.concatenate((*pieces, np.arange(done, len(rows)))) if pieces else slice(None)
        self.rows: Ints = rows[kept]
        self.windows: Ints = windows[kept]

    def between(self, since: int, until: int) -> Ints:
        return self.rows[slice(*self.windows.searchsorted([since, until]))]

    def reach(self, until: int) -> int:
        """The first window that an alert can see, if this one follows its own."""
        beyond = self.windows.searchsorted(until) - REACH_POSTS
        first = until - REACH_WINDOWS
        return first if beyond < 0 else max(first, int(self.windows[beyond]) + 1)

    def lowest(self, rows: Ints, size: int) -> Ints:
        """The places of a sample among these rows."""
        if len(rows) <= size:
            return np.arange(len(rows))
        tickets: Keys = self.serials.take(rows).view(np.uint64) * GOLDEN_RATIO
        return np.flatnonzero(tickets <= np.partition(tickets, size - 1)[size - 1])

    def tokens(self, wanted: Bools) -> Tokens:
        masks = np.split(
            wanted, np.cumsum([len(part.posts) for part in self._parts[:-1]], dtype=int)
        )
        pairs = zip(self._parts, masks, strict=True)
        return Tokens.joined([part.tokens.filter(mask) for part, mask in pairs if mask.any()])


class RecentPosts:
    def __init__(self, width: int) -> None:
        self._width = width
        self._settled: list[_Part] = []  # of judged windows, and thinned
        self._loose: list[_Part] = []
        self._new_posts = self._new_batches = 0

    def add(self, batches: Sequence[Scored]) -> None:
        for batch in batches:
            self._add(batch.posts, batch.terms.posts["lot"], batch.tokens)

    def recall(self, store: Store, cipher: Cipher, unplaced: int, unjudged: int) -> None:
        """Take up the stored posts of the windows that wait, and of their reach. See `tidy`."""
        since, end = "created_at >= make_timestamptz({:d})".format, store.facts["posts"]
        waiting = count_terms(store.personal, end, since(unplaced * self._width))
        oldest = (unplaced - REACH_WINDOWS) * self._width
        where = f"serial >= {end - waiting - REACH_POSTS} AND {since(oldest)}"
        for posts, tokens in read_terms(store.personal, cipher, where, ", ".join(_COLUMNS[1:])):
            self._add(posts, posts["lot"], tokens)
            self.tidy(unplaced, unjudged)

    def _add(self, posts: pa.Table, voices: pa.ChunkedArray, tokens: Tokens) -> None:
        self._loose.append(
            self._part(posts.select(_COLUMNS).append_column("voice", voices), tokens)
        )
        self._new_posts += len(posts)
        self._new_batches += 1

    def pool(self, since: int, until: int) -> Pool | None:
        """With the last posts of these windows, if there are any."""
        parts = [p for p in (*self._settled, *self._loose) if p.last >= since and p.first < until]
        if not parts:
            return None
        pool = Pool(parts, self._width)
        first, last = pool.windows.searchsorted([since, until])
        wanted = slice(max(first, last - MOST_POSTS), last)
        pool.rows, pool.windows = pool.rows[wanted], pool.windows[wanted]
        return pool

    def has_room(self, unjudged: int) -> bool:
        """Whether the windows from this one on can wait another commit, and lose no terms."""
        parts = (*self._settled, *self._loose)
        return sum(len(part.posts) for part in parts if part.last >= unjudged) < MOST_UNJUDGED

    def tidy(self, unplaced: int, unjudged: int) -> None:
        """Now and then, let go of what no later sample can hold. Some rules have yet to judge from
        the first of these windows on, and all from the second."""
        if self._new_posts < LOOSE_POSTS and self._new_batches < LOOSE_BATCHES:
            return
        self._new_posts = self._new_batches = 0
        oldest = unplaced - REACH_WINDOWS
        if loose := [part for part in self._loose if part.last >= oldest]:
            pool = Pool(loose, self._width)
            ahead = np.unique(pool.windows[pool.windows.searchsorted(unjudged) :])[:MOST_AHEAD]
            end = int(ahead[-1]) + 1 if len(ahead) else unjudged
            if len(loose) >= LOOSE_BATCHES or len(pool.between(-end, end)) < len(pool.posts):
                stretches = pool.between(oldest, unjudged), pool.between(unjudged, end)
                loose = [self._joined(pool, rows) for rows in stretches if len(rows)]
        self._loose = [part for part in loose if part.last >= unjudged]
        settled = [part for part in self._settled if part.last >= oldest]
        settled += [part for part in loose if part.last < unjudged]
        sizes = np.array([len(part.posts) for part in settled], np.int64)
        placed = sizes * [part.last < unplaced for part in settled]
        later, later_placed = (counts.sum() - counts.cumsum() for counts in (sizes, placed))
        needless = (later >= MOST_POSTS) | (later_placed >= REACH_POSTS)
        self._settled = settled[np.count_nonzero(needless) :]

    def _joined(self, pool: Pool, rows: Ints) -> _Part:
        wanted = np.zeros(len(pool.posts), np.bool_)
        wanted[rows] = True
        return self._part(pool.posts.filter(wanted).combine_chunks(), pool.tokens(wanted))

    def _part(self, posts: pa.Table, tokens: Tokens) -> _Part:
        times = numbers(posts["created_at"])
        return _Part(
            int(times.min()) // self._width, int(times.max()) // self._width, posts, tokens
        )
