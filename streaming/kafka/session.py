"""One process's dealings with Kafka: an event loop on its own thread, a producer and consumers."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from aiokafka import AIOKafkaProducer, errors

from ...schemas.errors import BrokerError
from ...schemas.pinned.aiokafka_fetches import RunConsumer
from ...schemas.settings.kafka import KafkaSettings
from .cluster import (
    FRAMING_BYTES,
    LARGEST_MESSAGE_BYTES,
    Cluster,
    Topic,
    UnreachableError,
    client_options,
    refused,
)

Result = TypeVar("Result")
log = logging.getLogger(__name__)

GRACE_SECONDS = 5.0  # how long a stopping process waits for Kafka
RETRY_SECONDS = 0.25
WATCH_SECONDS = 0.5
FETCH_BYTES = 6_000_000
RECORD_OVERHEAD = 24  # bytes


class Records(NamedTuple):
    values: Sequence[bytes]
    keys: Sequence[bytes | None]


class Session:
    """Any thread may call it. `stop` is set by the caller, and `failure` by a thread that fails."""

    def __init__(self, cluster: Cluster, stop: threading.Event) -> None:
        self.cluster = cluster
        self.settings: KafkaSettings = cluster.settings
        self.failure: BaseException | None = None
        self.room: dict[str, int] = {}  # per topic that is written: the bytes that a batch may hold
        self._stop = stop
        self._deadline: float | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, context: log.debug(context["message"]))
        self._thread = threading.Thread(target=self._loop.run_forever, name="kafka", daemon=True)
        self._producer: Any = None

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self.wait(self._start_producer())
        except BaseException:
            self.__exit__()
            raise
        return self

    async def _start_producer(self) -> None:
        # Every reader of these topics drops repeats, so plain retries are enough.
        self._producer = AIOKafkaProducer(
            **client_options(self.settings),
            acks="all",
            max_batch_size=LARGEST_MESSAGE_BYTES,
            max_request_size=LARGEST_MESSAGE_BYTES,
            request_timeout_ms=15_000,
        )
        await self.persist(self._producer.start)

    def __exit__(self, *_: object) -> None:
        if self._producer:
            self.finish(self._producer.stop())
        self.finish(_cancel_others())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def ending(self) -> bool:
        return self._stop.is_set() or self.failure is not None

    def fail(self, error: BaseException) -> None:
        """The first failure counts, or else its cause: a failed scorer refuses other threads."""
        if self.failure is None or self.failure.__cause__ is error:
            self.failure = error

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run it on the loop. An outage is waited out, unless the process is ending."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        started = time.monotonic()
        while not futures.wait([future], RETRY_SECONDS).done:
            if self.ending:
                self._deadline = self._deadline or time.monotonic() + GRACE_SECONDS
                if time.monotonic() > max(self._deadline, started + 1):
                    future.cancel()
                    raise UnreachableError(
                        "Stopped while Kafka was not answering. Nothing is lost: the next start "
                        "goes on from the last commit."
                    )
        try:
            return future.result()
        except errors.KafkaError as error:
            raise refused(error) from error

    def finish(self, work: Coroutine[Any, Any, object]) -> None:
        """Tidy up, as far as Kafka allows."""
        with suppress(BrokerError, TimeoutError, futures.CancelledError):
            self.wait(asyncio.wait_for(work, GRACE_SECONDS))

    async def persist(self, attempt: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        """Try again for as long as the failure is one that passes."""
        while True:
            try:
                return await attempt()
            except errors.KafkaError as error:
                if not (error.retriable or isinstance(error, errors.KafkaTimeoutError)):
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    def new_consumer(self, partitions: int = 1, **options: Any) -> RunConsumer:
        """Make it on the event loop that will use it."""
        return RunConsumer(
            **client_options(self.settings),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=max(FETCH_BYTES // partitions, 250_000),
            fetch_max_wait_ms=int(self.settings.gather_seconds * 1000),
            metadata_max_age_ms=10_000,  # so that new partitions are soon noticed
            request_timeout_ms=15_000,
            **options,
        )

    def open(self, name: str) -> Topic:
        """Get ready to send to a topic, creating it if need be."""
        topic = self.cluster.ensure(name)
        self.room[name] = self.cluster.message_bytes(name) - FRAMING_BYTES
        return topic

    def send(self, name: str, values: Sequence[bytes], key: bytes | None = None) -> None:
        """Append to a topic's first partition, in order. Returns once Kafka has them all."""
        if values:
            self.send_each(name, {0: Records(values, [key] * len(values))})

    def send_each(self, name: str, shares: Mapping[int, Records]) -> None:
        """The same, for several partitions at once."""
        batches = {n: [*self._packed(share, self.room[name])] for n, share in shares.items()}
        self.wait(self._send(self.settings.topic(name), batches))

    def _packed(self, records: Records, limit: int) -> Iterator[Any]:
        """Batches of up to so many bytes. A record larger than that gets its own."""
        values, keys = records
        overhead = RECORD_OVERHEAD + max(map(len, filter(None, keys)), default=0)
        ends = np.cumsum(np.r_[0, np.fromiter(map(len, values), np.int64, len(values)) + overhead])
        now, first = int(time.time() * 1000), 0
        while first < len(values):
            last = max(first + 1, int(ends.searchsorted(ends[first] + limit, "right")) - 1)
            batch = self._producer.create_batch()
            for key, value in zip(keys[first:last], values[first:last], strict=True):
                batch.append(timestamp=now, key=key, value=value)
            first += batch.record_count()
            yield batch

    async def _send(self, topic: str, batches: Mapping[int, list[Any]]) -> None:
        async def deliver(partition: int, batch: Any) -> None:
            await (await self._producer.send_batch(batch, topic, partition=partition))

        async def in_order(partition: int) -> None:
            for batch in batches[partition]:
                await self.persist(partial(deliver, partition, batch))

        await asyncio.gather(*map(in_order, batches))

    @contextmanager
    def watching(self, look: Callable[[], object]) -> Iterator[None]:
        """Call `look` twice a second on another thread, and say when Kafka is away."""
        done = threading.Event()

        def watch() -> None:
            away = False
            while not done.wait(WATCH_SECONDS):
                try:
                    look()
                    if away:
                        log.warning("Kafka is answering again.")
                    away = False
                except UnreachableError as error:
                    if not away and not self.ending:
                        log.warning("%s Waiting for it.", error)
                    away = True
                except BaseException as error:
                    if not done.is_set():
                        self.fail(error)
                    return

        thread = threading.Thread(target=watch, name="watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join(1)


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.sleep(0)
