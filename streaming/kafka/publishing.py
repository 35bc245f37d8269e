"""Sending any source to the `posts` topic, through kafka-python."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np
from kafka import TopicPartition, errors
from kafka.partitioner import murmur2

from ...schemas.arrays import Floats, numbers
from ...schemas.batches import PostBatch
from ...schemas.errors import BrokerError
from ..sources import record_order, to_records
from .cluster import FRAMING_BYTES, Cluster, refused
from .connection import client_options, unreachable
from .packing import BatchProducer, packed

TOO_LARGE = "rejected", "too large for the posts topic"
TICK_SECONDS = 0.02
REMEMBERED_AUTHORS = 200_000


class Publisher:
    """Keys each record by its author, so that one person's posts and notices stay in order.

    With a `speed`, posts go out at that multiple of the pace of their `created_at`.
    """

    def __init__(self, cluster: Cluster, speed: float | None, stop: threading.Event) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self._topic = cluster.ensure("posts")
        largest = cluster.message_bytes("posts")
        self._room = largest - FRAMING_BYTES
        self._pace = Pace(speed) if speed else None
        self._stop = stop
        try:
            self._producer = BatchProducer(
                **client_options(cluster.settings),
                max_request_size=largest,
                reconnect_backoff_max_ms=1000,
                metrics_enabled=False,
            )
            self._producer.partitions_for(self._topic.name)  # finds their leaders
        except errors.KafkaError:
            raise unreachable(cluster.settings) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producer.close(timeout=1)

    def send(self, batch: PostBatch) -> bool:
        """Returns once Kafka has the batch; or False, if it was stopped before all was sent."""
        records, keys = to_records(batch), _keys(batch)
        turns = self._pace.turns(batch, self._stop) if self._pace else iter([len(records)])
        done = 0
        try:
            for end in turns:
                self._queue(records[done:end], keys[done:end])
                done = end
            self._producer.confirm()
        except errors.RetriableError as error:
            raise BrokerError(
                f"Kafka stopped taking records ({type(error).__name__}). Publish again once it is "
                "back: posts that arrive twice count once."
            ) from error
        except errors.KafkaError as error:
            raise refused(error) from error
        if done == len(records):
            self.outcomes += batch.receipt.passed
            self.outcomes.update(("rejected", reject.reason) for reject in batch.receipt.rejects)
        return done == len(records)

    def _queue(self, records: list[bytes], keys: list[bytes | None]) -> None:
        shares: dict[int, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            if len(records[row]) + len(key or b"") > self._room:
                self.outcomes[TOO_LARGE] += 1
            else:
                shares[_spread(key) % self._topic.partitions].append(row)
        self.outcomes += Counter({("published", ""): sum(map(len, shares.values()))})
        for number, rows in shares.items():
            for batch in packed([records[r] for r in rows], [keys[r] for r in rows], self._room):
                self._producer.send_batch(TopicPartition(self._topic.name, number), batch)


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
