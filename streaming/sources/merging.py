"""Several parts as one stream, in order of time. Each part keeps its own order.

The next record is always that of the part whose turn is earliest, and on a tie that of the part
named first. So the order depends on neither the batches nor a restart.
"""

import heapq
import itertools
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.batches import NOTICES, PostBatch, Receipt
from .backlog import AHEAD, BEGUN, EARLIEST, NO_TIME, Backlog, Run, times_of
from .base import BATCH_POSTS, Part, Reading, Rereadable

LATEST = NO_TIME - 1
GLANCE = 1_000  # as if among so many parts: the smallest batches
ROUND_SECONDS = 0.5

Batches = Iterator[PostBatch | None]


def needs_merging(parts: Sequence[Part], positions: Mapping[str, str]) -> bool:
    """A single part does only if a merge was stopped, perhaps inside one of its batches."""
    return len(parts) > 1 or any(at for name, at in positions.items() if name.startswith(BEGUN))


def merged(parts: Sequence[Part], positions: Mapping[str, str]) -> Reading:
    """A file is opened only when its first post is due, and let go when it ends."""
    with ExitStack() as stack:
        merge = _Merge(parts, positions, stack)
        yield from merge.find_starts()
        while merge.unread:
            idle = merge.read_on()
            if (batch := merge.due()) or idle:
                yield batch


class _Merge:
    def __init__(
        self, parts: Sequence[Part], positions: Mapping[str, str], stack: ExitStack
    ) -> None:
        self._parts, self._positions, self._stack = parts, positions, stack
        self._readings: dict[int, Batches] = {}
        self._backlogs: dict[int, Backlog] = {}
        # A heap of the parts that have not ended: the time that each has reached, and its number.
        self.unread: list[tuple[int, int]] = []

    def find_starts(self) -> Iterator[None]:
        """A part without posts goes first if it is named before all that have any, or else last."""
        untimed = EARLIEST
        for number, part in enumerate(self._parts):
            if isinstance(part, Rereadable):
                with closing(copy(part).read({}, GLANCE)) as glance:
                    start = yield from _start(glance)
            else:
                reading = self._stack.enter_context(closing(part.read(self._positions)))
                seen: list[PostBatch] = []
                start = yield from _start(reading, seen)
                self._readings[number] = itertools.chain(seen, reading)
            untimed = untimed if start is None else LATEST
            heapq.heappush(self.unread, (untimed if start is None else start, number))

    def read_on(self) -> bool:
        """Read about a batch's worth, always from the part that is furthest behind. True if it
        has to be waited for."""
        records, since = 0, time.monotonic()
        while self.unread and not _enough(records, since):
            clock, number = self.unread[0]
            backlog = self._backlogs.setdefault(number, Backlog(clock, self._positions))
            try:
                batch = next(self._reading(number))
            except StopIteration:
                backlog.end()
                heapq.heappop(self.unread)
                del self._readings[number]
                continue
            if batch is None:
                return True
            backlog.add(batch)
            heapq.heapreplace(self.unread, (backlog.clock, number))
            records += len(batch.posts) + len(batch.notices) + len(batch.receipt.rejects)
        return False

    def due(self) -> PostBatch | None:
        """All that goes before whatever the part that is furthest behind has next."""
        clock, behind = self.unread[0] if self.unread else (LATEST, len(self._parts))
        receipt, runs, turns = Receipt(), [], []
        for number, backlog in sorted(self._backlogs.items()):
            if taken := backlog.take(clock, number <= behind, receipt):
                runs.append(taken[0])
                turns.append(taken[1])
            if backlog.is_empty and number not in self._readings:
                del self._backlogs[number]
        return _in_turn(Run.joined(runs), np.concatenate(turns), receipt) if runs else None

    def _reading(self, number: int) -> Batches:
        part = self._parts[number]
        if number not in self._readings and isinstance(part, Rereadable):
            reading = part.read(self._positions, among=len(self._readings) + 1)
            self._readings[number] = self._stack.enter_context(closing(reading))
        return self._readings[number]


def _enough(records: int, since: float) -> bool:
    return records >= BATCH_POSTS or time.monotonic() - since > ROUND_SECONDS


def _start(
    reading: Batches, seen: list[PostBatch] | None = None
) -> Generator[None, None, int | None]:
    """The time of a part's first posts, if they come before long."""
    times: list[int] = []
    notices = 0
    for batch in reading:
        if batch is None:
            yield None
            continue
        if seen is not None:
            seen.append(batch)
        times += times_of(batch.posts[:AHEAD]).tolist()
        notices += len(batch.notices)
        if len(times) >= AHEAD or notices >= BATCH_POSTS:
            break
    return min(times[:AHEAD], default=None)


def _in_turn(run: Run, turns: Ints, receipt: Receipt) -> PostBatch:
    posts, notices, is_post = run
    if (turns[1:] < turns[:-1]).any():
        posts = posts.take(np.argsort(turns[is_post], kind="stable"))
        notices = notices.take(np.argsort(turns[~is_post], kind="stable"))
        is_post = is_post[np.argsort(turns, kind="stable")]
    after = pa.array(np.cumsum(is_post)[~is_post], pa.int32())
    notices = notices.combine_chunks().set_column(len(NOTICES) - 1, "after_posts", after)
    return PostBatch(posts.combine_chunks(), notices, receipt)
