"""A Faust agent that takes whole fetches, and whose offsets are ours to commit.

Faust has no interface for either, so this subclasses the driver of the pinned version. Stock Faust
makes an event of each record, and commits the offset of an event whose agent raised.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import faust
from aiokafka import OffsetAndMetadata, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage
from mode import CrashingSupervisor
from mode.threads import WorkerThread

from .cluster import Topic, refused
from .fetching import Run, new_consumer
from .session import Session

SESSION_SECONDS = 6  # the least that brokers allow by default; a killed member is missed after it
POLL_SECONDS = 0.2
STARTING_SECONDS = 3


@dataclass
class Agent:
    """Calls `handle` with each fetch, on a thread of its own, while the next one arrives.

    If `handle` raises, the session fails and nothing more is handled. After a rebalance, reading
    starts again at `position()`, or else at the group's offsets.
    """

    session: Session
    group: str
    topic: Topic
    handle: Callable[[list[Run]], None]
    position: Callable[[], int] | None = None
    gather_bytes: int = 1

    def __enter__(self) -> Self:
        self.assigned: set[int] | None = None  # until the group has taken it in
        self._closing = False
        self._worker = ThreadPoolExecutor(1, self.group)
        self.session.wait(self._start())
        return self

    def drain(self) -> None:
        """Finish the fetch in hand, and take no other."""
        self._closing = True
        self._worker.shutdown()

    def __exit__(self, *_: object) -> None:
        self.drain()
        self.session.finish(self._stop())

    def commit(self, offsets: Mapping[int, int], note: str = "") -> None:
        """A commit that fails only leads to records coming again, which the scorer drops."""
        if self.assigned:
            self.session.wait(self._app.consumer.commit_offsets(offsets, note))

    async def _start(self) -> None:
        app = self._app = _App(
            self.group,
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{server}" for server in self.session.settings.servers],
            agent_supervisor=CrashingSupervisor,
            stream_buffer_maxsize=1,
            stream_wait_empty=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            web_enabled=False,
        )
        app.owner = self
        fetches = app.topic(self.topic.name, schema=_Unchanged(), acks=False)
        app.agent(fetches, name=self.group)(self._consume)
        self._tasks = [asyncio.create_task(self._serve())]

    async def _consume(self, fetches: Any) -> None:
        loop = asyncio.get_running_loop()
        async for runs in fetches.noack():
            if not self._closing:
                await asyncio.shield(loop.run_in_executor(self._worker, self._handle, runs))

    def _handle(self, runs: list[Run]) -> None:
        try:
            if not self._closing:
                self.handle(runs)
        except BaseException as error:
            self._closing = True
            self.session.fail(error)

    async def _serve(self) -> None:
        try:
            await self._app.start()
            await self._app._crashed.wait()
            raise self._app.crash_reason
        except Exception as error:
            error = self._app.crash_reason or error
            if not self._closing:
                self.session.fail(refused(error) if isinstance(error, errors.KafkaError) else error)

    async def _stop(self) -> None:
        """Stopping an app that is still starting would leave its consumer's thread behind."""
        with suppress(TimeoutError):
            async with asyncio.timeout(STARTING_SECONDS):
                while not self._app.topics.started and not self._tasks[0].done():
                    await asyncio.sleep(0.02)
        await self._app.stop()
        self._tasks[0].cancel()


class _Unchanged(faust.Schema):  # type: ignore[misc]
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Worker(WorkerThread):  # type: ignore[misc]
    """A broker that does not answer must not keep the process from ending."""

    def start(self) -> None:
        self.daemon = True
        super().start()

    def stop(self) -> None:
        self.join(1)


class _Thread(stock.AIOKafkaConsumerThread):  # type: ignore[misc]
    """Owns the aiokafka consumer, so heartbeats go on whatever the agent is doing."""

    Worker = _Worker

    def _create_worker_consumer(self, transport: Any) -> Any:
        agent = self.app.owner
        return new_consumer(
            agent.session.settings,
            agent.topic.partitions,
            group_id=agent.group,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=10_000,
            max_poll_interval_ms=2**31 - 1,  # back-pressure may last
            fetch_min_bytes=agent.gather_bytes,
        )

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # of a fetch that was waiting to try again
            await super().on_thread_stop()

    async def rewind(self) -> None:
        consumer, position = self._ensure_consumer(), self.app.owner.position
        for partition in consumer.assignment():
            offset = position() if position else await consumer.committed(partition)
            consumer.seek(partition, offset or 0)

    async def fetch(self) -> list[Run]:
        fetched = await self._ensure_consumer().getmany(timeout_ms=POLL_SECONDS * 1000)
        return [run for runs in fetched.values() for run in runs]

    async def commit_offsets(self, offsets: Mapping[int, int], note: str) -> None:
        consumer, topic = self._ensure_consumer(), self.app.owner.topic.name
        ours = {
            partition: OffsetAndMetadata(offset, note)
            for number, offset in offsets.items()
            if (partition := TopicPartition(topic, number)) in consumer.assignment()
        }
        with suppress(errors.CommitFailedError, errors.IllegalStateError):
            await consumer.commit(ours)


class _Consumer(stock.Consumer):  # type: ignore[misc]
    _dropped = True  # Faust discards the events in its queues whenever it stops the flow

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def stop_flow(self) -> None:
        self._dropped = True
        super().stop_flow()

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow)
            return
        if self._dropped:
            self._dropped = False
            self.app.owner.assigned = {partition.partition for partition in self.assignment()}
            with suppress(errors.IllegalStateError):  # another rebalance has begun
                await self._thread.call_thread(self._thread.rewind)
        runs = await self._thread.call_thread(self._thread.fetch)
        if runs and not self._dropped:
            place = TP(self.app.owner.topic.name, runs[0].partition)
            event = ConsumerMessage(*place, 0, 0.0, 0, None, None, runs, None, 0, 0, place)
            event.generation_id = self.app.consumer_generation_id
            yield place, event

    async def commit_offsets(self, offsets: Mapping[int, int], note: str) -> None:
        await self._thread.call_thread(self._thread.commit_offsets, offsets, note)

    async def seek_to_committed(self) -> dict[TP, int]:
        return {}  # `getmany` rewinds instead

    def track_message(self, message: Any) -> None:
        """Faust would hold each event until it is acknowledged, and none is."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would warn of the commits that it does not see."""


class _Transport(stock.Transport):  # type: ignore[misc]
    Consumer = _Consumer


class _App(faust.App):  # type: ignore[misc]
    owner: Agent

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
        enable_kafka_producer = enable_web = enable_sensors = False

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep in them."""
