"""One process's dealings with Kafka: an event loop on its own thread, and a producer."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaProducer, errors

from ...schemas.errors import BrokerError
from ...schemas.settings.kafka import KafkaSettings
from .cluster import FRAMING_BYTES, LARGEST_MESSAGE_BYTES, Cluster, UnreachableError, refused
from .connection import client_options
from .packing import packed

Result = TypeVar("Result")
log = logging.getLogger(__name__)

GRACE_SECONDS = 5.0  # how long a stopping process waits for Kafka
RETRY_SECONDS = 0.25
WATCH_SECONDS = 0.5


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

    def open(self, name: str) -> None:
        """Get ready to send to a topic, creating it if need be."""
        self.cluster.ensure(name)
        self.room[name] = self.cluster.message_bytes(name) - FRAMING_BYTES

    def send(self, name: str, records: Sequence[bytes], key: bytes | None = None) -> None:
        """Append to a topic's first partition, in order. Returns once Kafka has them all."""
        if records:
            batches = packed(records, [key] * len(records), self.room[name])
            self.wait(self._send(self.settings.topic(name), list(batches)))

    async def _send(self, topic: str, batches: list[Any]) -> None:
        for batch in batches:
            await self.persist(partial(self._deliver, topic, batch))

    async def _deliver(self, topic: str, batch: Any) -> None:
        await (await self._producer.send_batch(batch, topic, partition=0))

    @contextmanager
    def watching(self, look: Callable[[], None]) -> Iterator[None]:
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
