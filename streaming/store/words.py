"""How often each common word was used, by hour, topic, corpus and side.

A row of `internal.words` holds its words as little-endian 32-bit entries: the word's number in
`internal.vocabulary`, shifted left by `COUNT_BITS`, plus a count. Entries for one word add up.
A word that too few people have used has a number, but is not in the vocabulary.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from ...models.compiled.kernels import bare
from ...models.text import Spellings, Tokens
from ...models.topics.topic import Posts
from ...schemas.arrays import Array, Indices, Ints, numbers
from ...schemas.batches import TIME
from ..clock import HOUR
from ..processor import usable_cores
from .breakdowns import BREAKDOWNS
from .database import Store, append, run
from .tally import Tally, group

COUNT_BITS = 6
MOST = 2**COUNT_BITS - 1
ROW_ENTRIES = 256

CELL = ("hour", *BREAKDOWNS, "side")


class WordCounts:
    """Nothing needs the counts before the commit, so a second core can work them out."""

    def __init__(self, store: Store, spellings: Spellings) -> None:
        self._store, self._spellings = store, spellings  # those are up to date after `write`
        self._tally = Tally(store, "words", _stored)
        self._worker = ThreadPoolExecutor(1, "words") if usable_cores() > 1 else None
        self._pending: list[Callable[[], tuple[pa.Table, pa.Table]]] = []

    def add(self, posts: pa.Table, sides: Array, batch: Posts) -> None:
        if self._worker:
            self._pending.append(self._worker.submit(self._count, posts, sides, batch).result)
        else:
            counted = self._count(posts, sides, batch)
            self._pending.append(lambda: counted)

    def write(self) -> None:
        if self._pending:
            new_words, cells = zip(*(result() for result in self._pending), strict=True)
            append(self._store.durable, "vocabulary", pa.concat_tables(new_words))
            self._tally.add(pa.concat_tables(cells))
            self._pending = []

    def forget(self, hours: Ints) -> None:
        """Delete the counts of the hours that begin at these times, to `recount` their posts."""
        statement = "DELETE FROM internal.words WHERE epoch_us(hour) IN (FROM hours)"
        run(self._store.durable, statement, hours={"start": hours})
        self._tally = Tally(self._store, "words", _stored)  # it would merge them back in

    def recount(self, posts: pa.Table, sides: Array, tokens: Tokens) -> None:
        words = self._spellings.numbers(tokens.keys)
        self._tally.add(self._cells(posts, sides, tokens, words, words[tokens.stems] < 0))

    def _count(self, posts: pa.Table, sides: Array, batch: Posts) -> tuple[pa.Table, pa.Table]:
        words, uncounted, new = self._spellings.observe(batch.tokens, batch.voices, batch.texts)
        return new, self._cells(posts, sides, batch.tokens, words, uncounted)

    @staticmethod
    def _cells(
        posts: pa.Table, sides: Array, tokens: Tokens, words: Ints, uncounted: Array
    ) -> pa.Table:
        # Added up under the batch's own numbers, which stay few while the vocabulary grows.
        entries = (np.arange(len(words)) << COUNT_BITS | 1).astype(np.uint32).take(tokens.stems)
        entries[uncounted] = 0
        hours = pa.array(numbers(posts["created_at"]) // HOUR * HOUR, TIME)
        cells = posts.select(CELL[1:-1]).append_column("side", [sides]).add_column(0, "hour", hours)
        uses = _blobs(tokens.offsets, entries)
        cells = merged(cells.append_column("uses", uses), CELL)
        offsets, sums = _entries(cells["uses"])
        sums = (words << COUNT_BITS).astype(np.uint32).take(sums >> COUNT_BITS) | sums & MOST
        return _short_rows(cells, offsets, sums)


def _stored(rows: pa.Table) -> pa.Table:
    cells = merged(rows, CELL)
    return _short_rows(cells, *_entries(cells["uses"]))


def _short_rows(cells: pa.Table, offsets: Ints, entries: Array) -> pa.Table:
    """DuckDB rewrites 122,880 rows at a time, however long they are."""
    # Sorted within each cell, since the order of use might spell a sentence.
    ranked = np.repeat(np.arange(len(cells), dtype=np.uint64) << np.uint64(32), np.diff(offsets))
    entries = np.sort(ranked | entries).astype(np.uint32)
    owners = np.repeat(np.arange(len(cells)), -(-np.diff(offsets) // ROW_ENTRIES))
    earlier = np.arange(len(owners)) - np.searchsorted(owners, owners)
    cuts = np.append(offsets[owners] + earlier * ROW_ENTRIES, len(entries))
    return cells.select(CELL).take(owners).append_column("uses", _blobs(cuts, entries))


def merged(rows: pa.Table, by: Sequence[str]) -> pa.Table:
    """One row for each group, with the entries of its `uses` added up."""
    groups, firsts = group(rows, by)
    cells = rows.select(by).take(firsts)
    offsets, entries = _entries(rows["uses"])
    # NumPy sorts narrow integers by radix, which is several times as fast.
    order = np.argsort(groups.astype(np.min_scalar_type(len(cells))), kind="stable")
    bounds, sums = np.zeros(len(cells) + 1, np.int64), np.empty(len(entries), np.uint32)
    counts, used = np.zeros((2, int(entries.max(initial=0) >> COUNT_BITS) + 2), np.uint32)
    _merge(order, groups, offsets, entries, counts, used, bounds, sums)
    return cells.append_column("uses", _blobs(bounds, sums[: bounds[-1]].copy()))


def unpacked(rows: pa.Table) -> pa.Table:
    """A row for each entry, with the word's `number` and its count in `uses`."""
    offsets, entries = _entries(rows["uses"])
    cells = rows.drop_columns("uses").take(np.repeat(np.arange(len(rows)), np.diff(offsets)))
    return cells.append_column("number", [entries >> COUNT_BITS]).append_column(
        "uses", [entries & MOST]
    )


def _blobs(offsets: Ints, entries: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets * 4), pa.py_buffer(entries)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _entries(uses: pa.ChunkedArray) -> tuple[Ints, Array]:
    blobs = uses.cast(pa.large_binary())
    blobs = blobs.chunk(0) if blobs.num_chunks == 1 else blobs.combine_chunks()
    _, offsets, data = blobs.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(blobs) + 1, 8 * blobs.offset) // 4
    entries = np.frombuffer(data or b"", "<u4", bounds[-1])
    entries.flags.writeable = False
    return bounds, entries


@bare
def _merge(
    order: Ints,
    groups: Indices,
    offsets: Ints,
    entries: Array,
    counts: Array,
    used: Array,
    bounds: Ints,
    sums: Array,
) -> None:
    distinct = written = 0
    for place, row in enumerate(order):
        for at in range(offsets[row], offsets[row + 1]):
            entry = entries[np.uint64(at)]
            word, count = np.uint32(entry >> COUNT_BITS), entry & MOST
            used[np.uint64(distinct)] = word
            distinct += (counts[word] == 0) & (count > 0)
            counts[word] += count
        if place + 1 == len(order) or groups[order[place + 1]] != groups[row]:
            for word in used[:distinct]:
                left, counts[word] = np.int64(counts[word]), 0
                while left > 0:
                    sums[np.uint64(written)] = word << COUNT_BITS | min(left, MOST)
                    left, written = left - MOST, written + 1
            bounds[groups[row] + 1], distinct = written, 0
