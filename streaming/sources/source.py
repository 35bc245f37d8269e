"""Posts from one or more parts, as one stream of batches."""

import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing

from ...schemas.batches import PostBatch
from .base import HEARTBEAT_SECONDS, Part, Reading
from .drafts import NO_NOTICES, NO_POSTS
from .merging import merged, needs_merging

POLL_SECONDS = 0.02


class Source:
    """Posts from one or more places. The parts that end come first, merged by time."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        self.live = any(part.live for part in parts)

    def batches(self, positions: Mapping[str, str], by_time: bool = True) -> Generator[PostBatch]:
        """Resume from stored positions. While it waits, it yields an empty batch every 0.1 s."""
        positions = dict(positions)
        finite = [part for part in self._parts if not part.live]
        if by_time and needs_merging(finite, positions):
            yield from _in_turn([merged(finite, positions)])
        else:
            for part in finite:
                yield from _in_turn([part.read(positions)])
        yield from _in_turn([part.read(positions) for part in self._parts if part.live])

    def progress(self) -> tuple[int, int | None]:
        """Work done and its total, if known: bytes of files, rows of tables in memory."""
        done, totals = zip((0, 0), *(part.progress() for part in self._parts), strict=True)
        return sum(done), None if self.live or None in totals else sum(totals)


def _in_turn(readings: list[Reading]) -> Generator[PostBatch]:
    with ExitStack() as stack:
        for reading in readings:
            stack.enter_context(closing(reading))
        last = time.monotonic()
        while readings:
            idle = True
            for reading in list(readings):
                try:
                    batch = next(reading)
                except StopIteration:
                    readings.remove(reading)
                    batch, idle = None, False
                if batch is not None:
                    yield batch
                    last, idle = time.monotonic(), False
            if idle and time.monotonic() - last >= HEARTBEAT_SECONDS:
                yield PostBatch(NO_POSTS, NO_NOTICES)
                last = time.monotonic()
            elif idle:
                time.sleep(POLL_SECONDS)
