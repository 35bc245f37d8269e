"""Several parts as one stream, in order of time. Each part keeps its own order.

The next record is always that of the part whose turn is earliest, and on a tie that of the part
named first. So the order depends on neither the batches nor a restart.
"""

import heapq
import itertools
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal.isal_zlib import crc32

from ...schemas.arrays import Bools, Ints
from ...schemas.batches import NOTICES, PostBatch, Receipt
from .parts import BATCH_POSTS, Part, Reading, Rereadable
from .validate import NO_NOTICES, NO_POSTS

AHEAD = 8  # a record is due at the earliest time of so many: a stray date then holds up no file
EARLIEST, NO_TIME = np.iinfo(np.int64).min, np.iinfo(np.int64).max
BEGUN = "begun: "  # before a part's name, for its second position
LATEST = NO_TIME - 1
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


class Run(NamedTuple):
    """Posts and notices in one order."""

    posts: pa.Table
    notices: pa.Table
    is_post: Bools

    @classmethod
    def of(cls, batch: PostBatch) -> tuple["Run", Ints]:
        """A batch's records, and the time of each."""
        places = batch.notices["after_posts"].fill_null(len(batch.posts)).to_numpy()
        times = np.insert(times_of(batch.posts), places, NO_TIME)
        return cls(batch.posts, batch.notices, times != NO_TIME), times

    @classmethod
    def joined(cls, runs: list["Run"]) -> "Run":
        posts, notices, is_post = zip(*runs, strict=True)
        return cls(_joined(posts), _joined(notices), np.concatenate(is_post))

    def between(self, start: int, end: int) -> "Run":
        first, last = (np.count_nonzero(self.is_post[:edge]) for edge in (start, end))
        notices = self.notices[start - first : end - last]
        return Run(self.posts[first:last], notices, self.is_post[start:end])

    def at(self, places: Ints) -> "Run":
        is_post, notices = self.is_post[places], np.flatnonzero(~self.is_post)
        before = np.searchsorted(notices, places)
        posts = self.posts.take((places - before)[is_post])
        return Run(posts, self.notices.take(before[~is_post]), is_post)

    def mark(self, count: int) -> str:
        """How many records, with a checksum of which they are."""
        if not count:
            return ""
        posts, notices, _ = self.between(0, count)
        names = [notices[name] for name in ("kind", "id", "author", "target")]
        said = notices and pc.binary_join_element_wise(*names, " ", null_handling="replace")
        return f"{count} {_checksum(posts['id'])} {_checksum(said)}"


NOTHING = Run(NO_POSTS, NO_NOTICES, np.zeros(0, np.bool_))


class Backlog:
    """The records that one part has read ahead, and how many it has handed on.

    A part's own position moves a batch at a time, while a merge stops inside batches. So a batch's
    receipt is held until its last record is handed on, and a second position counts the records
    that went before that. A restart passes over them, if they are still the same.
    """

    def __init__(self, start: int, positions: Mapping[str, str]) -> None:
        self.clock = start  # no later record goes before this time
        self._positions = positions
        self._name = ""
        self._stored = ""  # the second position
        self._resuming = False
        # These count from the end of the last batch whose receipt was handed on.
        self._held, self._sent = NOTHING, 0
        self._receipts: deque[tuple[int, Receipt]] = deque()
        self._turns: Ints = np.zeros(0, np.int64)  # the time at which each record is due
        self._waiting: Ints = np.zeros(0, np.int64)  # the times of the rest, until AHEAD are known

    @property
    def is_empty(self) -> bool:
        return not self._receipts

    def add(self, batch: PostBatch) -> None:
        if not self._name and batch.receipt.positions:
            self._name = BEGUN + next(iter(batch.receipt.positions))
            self._stored = self._positions.get(self._name, "")
            self._resuming = bool(self._stored)
        run, times = Run.of(batch)
        self._held = Run.joined([self._held, run])
        self._receipts.append((len(self._held.is_post), batch.receipt))
        self._waiting = np.concatenate((self._waiting, times))
        self._settle(ended=False)

    def end(self) -> None:
        self._settle(ended=True)

    def take(self, until: int, ties: bool, receipt: Receipt) -> tuple[Run, Ints] | None:
        """The records that are due before `until`, or with `ties` at it too, and their turns."""
        if self._resuming or self.is_empty:
            return None
        start = self._sent
        end = max(start, int(self._turns.searchsorted(until, "right" if ties else "left")))
        if end == start and self._receipts[0][0] > end:
            return None
        taken = self._held.between(start, end), self._turns[start:end]
        done = 0
        while self._receipts and self._receipts[0][0] <= end:
            done, whole = self._receipts.popleft()
            receipt.merge(whole)
        if done:
            self._receipts = deque((last - done, held) for last, held in self._receipts)
            self._held = self._held.between(done, len(self._held.is_post))
            self._turns = self._turns[done:]
        self._sent = end - done
        if self._name and (position := self._held.mark(self._sent)) != self._stored:
            receipt.positions[self._name] = self._stored = position
        return taken

    def _settle(self, ended: bool) -> None:
        if self._resuming:
            sent = int(self._stored.split()[0])
            if len(self._waiting) < sent and not ended:
                return
            self._resuming = False
            if len(self._waiting) >= sent and self._held.mark(sent) == self._stored:
                self._sent, self._waiting = sent, self._waiting[sent:]
                self._turns = np.full(sent, EARLIEST)
        times = np.append(self._waiting, np.full((AHEAD - 1) * ended, NO_TIME))
        if (count := len(times) - AHEAD + 1) > 0:
            soonest = np.min([times[ahead : ahead + count] for ahead in range(AHEAD)], axis=0)
            soonest[soonest == NO_TIME] = EARLIEST  # notices keep up with the post before them
            turns = np.maximum(np.maximum.accumulate(soonest), self.clock)
            self.clock, self._waiting = int(turns[-1]), self._waiting[count:]
            self._turns = np.concatenate((self._turns, turns))


def times_of(posts: pa.Table) -> Ints:
    times: Ints = posts["created_at"].to_numpy().view(np.int64)
    return times


def _joined(tables: tuple[pa.Table, ...]) -> pa.Table:
    filled = [table for table in tables if len(table)] or tables[:1]
    return filled[0] if len(filled) == 1 else pa.concat_tables(filled)


def _checksum(strings: pa.ChunkedArray | None) -> int:
    checksum = 0
    for chunk in filter(len, strings.chunks if strings else ()):
        _, offsets, characters = chunk.buffers()
        first, last = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
        checksum = crc32(characters[first:last], checksum)
    return checksum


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
                with closing(part.glance(self._positions)) as glance:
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
        return in_turn(Run.joined(runs), np.concatenate(turns), receipt) if runs else None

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


def in_turn(run: Run, turns: Ints, receipt: Receipt) -> PostBatch:
    posts, notices, is_post = run
    if (turns[1:] < turns[:-1]).any():
        posts = posts.take(np.argsort(turns[is_post], kind="stable"))
        notices = notices.take(np.argsort(turns[~is_post], kind="stable"))
        is_post = is_post[np.argsort(turns, kind="stable")]
    after = pa.array(np.cumsum(is_post)[~is_post], pa.int32())
    notices = notices.combine_chunks().set_column(len(NOTICES) - 1, "after_posts", after)
    return PostBatch(posts.combine_chunks(), notices, receipt)
