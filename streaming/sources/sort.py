"""Files and tables that are out of order, such as exports with the newest post first.

All that is unread is set aside, and handed on by time. Meanwhile the part's own position stands
still, and a second one counts the records that have gone.
"""

import itertools
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from copy import copy

import msgspec
import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.batches import POSTS, PostBatch, Receipt
from ...schemas.errors import InputError
from .merge import EARLIEST, NO_TIME, NOTHING, Run, in_turn
from .parts import BATCH_POSTS, Part, Reading, Rereadable

SORTING = "sorting: "  # before a part's name, for its second position
MEMORY_BYTES = 256 << 20  # shared among the parts; the rest waits in a temporary file
LEAST_MEMORY_BYTES = 1 << 20
LATE_US, LATE_SHARE = 10_000_000, 0.01  # a saved feed has a few posts that came a little late


class Progress(msgspec.Struct):
    """What a file gained while the run was stopped is sorted apart, and comes after."""

    sent: int
    lengths: list[int]  # in records, each time that it was read
    mark: str  # of the records, up to the last length


def in_order(part: Part, positions: Mapping[str, str]) -> Part:
    if isinstance(part, Rereadable) and (
        positions.get(SORTING + part.key) or any(map(is_unsorted, part.sample_times(positions)))
    ):
        return Sorted(part)
    return part


def is_unsorted(times: Ints) -> bool:
    """
    >>> is_unsorted(np.array([3, 2, 1])), is_unsorted(np.array([1, 3, 2, 4]))
    (True, False)
    """
    late = np.count_nonzero(times < np.maximum.accumulate(times) - LATE_US)
    return bool(late > LATE_SHARE * len(times)) or _is_newest_first(times)


def _is_newest_first(times: Ints) -> bool:
    return bool(np.sign(np.diff(times)).sum() < 0)


class Sorted(Rereadable):
    def __init__(self, part: Rereadable) -> None:
        self._part, self.key = part, part.key
        self._share = 0.0

    def glance(self, positions: Mapping[str, str]) -> Reading:
        """Only a whole pass finds the earliest post."""
        earliest = NOTHING.posts
        with closing(copy(self._part).read(positions)) as reading:
            for batch in reading:
                if batch and len(batch.posts):
                    first = np.argmin(batch.posts["created_at"].to_numpy())
                    earliest = pa.concat_tables([earliest, batch.posts.take([first])])
                yield None
        yield PostBatch(earliest.sort_by("created_at"))

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        with closing(self._part.read(positions, among)) as reading:
            for batch, share in by_time(reading, self.key, positions, among):
                self._share = share
                yield batch

    def progress(self) -> tuple[int, int | None]:
        done, total = self._part.progress()
        return int(done * self._share), total


def by_time(
    batches: Iterator[PostBatch | None], key: str, positions: Mapping[str, str], among: int
) -> Iterator[tuple[PostBatch | None, float]]:
    """The batches' records in order of time, with the share of them that has gone."""
    receipt = Receipt()
    runs, times = yield from _set_aside(
        batches, receipt, max(MEMORY_BYTES // among, LEAST_MEMORY_BYTES)
    )
    if not runs:
        return
    progress, stored = Progress(0, [], ""), positions.get(SORTING + key)
    if stored and (before := msgspec.json.decode(stored, type=Progress)):
        progress = before if before.mark == _mark(runs, before.lengths[-1]) else progress
    if len(times) not in progress.lengths:
        progress = Progress(progress.sent, [*progress.lengths, len(times)], _mark(runs, len(times)))
    spans = itertools.pairwise([0, *progress.lengths])
    order = np.concatenate([start + _order(times[start:end]) for start, end in spans])
    starts = np.cumsum([0, *(len(run.is_post) for run in runs)])
    while True:
        chosen = order[progress.sent : progress.sent + max(BATCH_POSTS // among, 2)]
        progress.sent += len(chosen)
        ended = progress.sent == len(order)
        position = "" if ended else msgspec.json.encode(progress).decode()
        told = Receipt(positions={key: positions.get(key, "")} if key else {})
        if key and (position or stored):
            told.positions[SORTING + key] = stored = position
        if ended:
            told.merge(receipt)
        yield _batch(runs, starts, chosen, told), progress.sent / max(len(order), 1)
        if ended:
            return


def _set_aside(
    batches: Iterator[PostBatch | None], receipt: Receipt, memory: int
) -> Generator[tuple[None, float], None, tuple[list[Run], Ints]]:
    runs, times, writer = [], [np.zeros(0, np.int64)], None
    with ExitStack() as stack:
        for batch in batches:
            if batch:
                receipt.merge(batch.receipt)
                run, at = Run.of(batch)
                if (memory := memory - run.posts.get_total_buffer_size()) < 0 and len(run.posts):
                    try:
                        if not writer:  # the file has no name, so nothing of it outlives the run
                            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
                            writer = pa.ipc.new_stream(file, POSTS)
                        writer.write_batch(pa.concat_batches(run.posts.to_batches()))
                    except OSError as error:
                        raise InputError(
                            f"Cannot sort the posts in {tempfile.gettempdir()}: {error.strerror}. "
                            "Set TMPDIR to a folder with room for them."
                        ) from None
                    run = run._replace(posts=None)
                runs.append(run)
                times.append(at)
            yield None, 0.0
        if writer:
            writer.close()
            mapped = pa.ipc.open_stream(
                stack.enter_context(pa.memory_map(f"/dev/fd/{file.fileno()}"))
            )
            runs = [
                run._replace(posts=pa.table(next(mapped))) if run.posts is None else run
                for run in runs
            ]
    return runs, np.concatenate(times)


def _order(times: Ints) -> Ints:
    """A notice comes after every post that stood before it, and in its turn among notices."""
    is_post = times != NO_TIME
    turns = np.where(is_post, times, np.maximum.accumulate(np.where(is_post, times, EARLIEST)))
    ties = np.arange(len(times))
    if _is_newest_first(times[is_post]):
        ties[is_post] *= -1
    return np.lexsort((ties, turns))


def _batch(runs: list[Run], starts: Ints, chosen: Ints, receipt: Receipt) -> PostBatch:
    turns = np.argsort(chosen)
    edges = np.searchsorted(chosen[turns], starts)
    taken = [
        run.at(chosen[turns[first:last]] - start)
        for run, start, first, last in zip(runs, starts, edges, edges[1:], strict=False)
        if first < last
    ]
    return in_turn(Run.joined([NOTHING, *taken]), turns, receipt)


def _mark(runs: list[Run], count: int) -> str:
    whole = Run.joined(runs)
    return whole.mark(count) if count <= len(whole.is_post) else "fewer"
