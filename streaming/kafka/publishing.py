"""Sending any source to the `posts` topic."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from kafka.partitioner import murmur2

from ...schemas.arrays import Floats, numbers
from ...schemas.batches import PostBatch
from ..sources import record_order, to_records
from .session import Records, Session

TOO_LARGE = "rejected", "too large for the posts topic"
TICK_SECONDS = 0.02
REMEMBERED_AUTHORS = 200_000


class Publisher:
    """Keys each record by its author, so that one person's posts and notices stay in order.

    With a `speed`, posts go out at that multiple of the pace of their `created_at`.
    """

    def __init__(self, session: Session, speed: float | None, stop: threading.Event) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.topic = session.open("posts")
        self._session, self._stop = session, stop
        self._pace = Pace(speed) if speed else None

    def send(self, batch: PostBatch) -> bool:
        """Returns once Kafka has the batch; or False, if it was stopped before all was sent."""
        records, keys = to_records(batch), _keys(batch)
        turns = self._pace.turns(batch, self._stop) if self._pace else iter([len(records)])
        done = 0
        for end in turns:
            self._send(records[done:end], keys[done:end])
            done = end
        if done == len(records):
            self.outcomes += batch.receipt.passed
            self.outcomes.update(("rejected", reject.reason) for reject in batch.receipt.rejects)
        return done == len(records)

    def _send(self, values: list[bytes], keys: list[bytes | None]) -> None:
        room, partitions = self._session.room["posts"], self.topic.partitions
        rows: dict[int, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            if len(values[row]) + len(key or b"") > room:
                self.outcomes[TOO_LARGE] += 1
            else:
                rows[_spread(key) % partitions].append(row)
        shares = {
            partition: Records([values[row] for row in its], [keys[row] for row in its])
            for partition, its in rows.items()
        }
        self._session.send_each("posts", shares)
        self.outcomes += Counter({("published", ""): sum(map(len, rows.values()))})


@lru_cache(REMEMBERED_AUTHORS)
def _spread(key: bytes | None) -> int:
    """As Kafka's own producers choose a partition."""
    return int(murmur2(key or b"")) & 0x7FFFFFFF


def _keys(batch: PostBatch) -> list[bytes | None]:
    authors = batch.posts["author"].to_pylist() + batch.notices["author"].to_pylist()
    keys = [authors[row] and authors[row].encode() for row in record_order(batch).tolist()]
    return keys + [None] * len(batch.receipt.gaps)


class Pace:
    """A replay's clock. It follows the median of nearby posts, so one stray date stalls nothing."""

    NEARBY = 2

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._origin: float | None = None  # the monotonic time at which a post of 1970 was due
        self._reached = -np.inf

    def turns(self, batch: PostBatch, stop: threading.Event) -> Iterator[int]:
        """How many of the batch's records are due, again and again until all are."""
        due, done = self._due(batch), 0
        while done < len(due) and not stop.is_set():
            if (end := int(due.searchsorted(time.monotonic(), "right"))) > done:
                yield (done := end)
            else:
                stop.wait(min(max(due[done] - time.monotonic(), TICK_SECONDS), 60))

    def _due(self, batch: PostBatch) -> Floats:
        posts = len(batch.posts)
        due = np.full(posts + len(batch.notices) + len(batch.receipt.gaps), -np.inf)
        if posts:
            times = numbers(batch.posts["created_at"]) / 1e6
            padded = np.pad(times, self.NEARBY, "symmetric")
            windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * self.NEARBY + 1)
            times = np.maximum.accumulate(np.maximum(np.median(windows, axis=1), self._reached))
            self._reached = times[-1]
            if self._origin is None:
                self._origin = time.monotonic() - times[0] / self._speed
            due[np.flatnonzero(record_order(batch) < posts)] = self._origin + times / self._speed
        return np.maximum.accumulate(due)
