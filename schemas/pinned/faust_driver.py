"""A Faust app whose agent takes whole fetches, and whose offsets are ours to commit.

Stock Faust makes an event of each record, and commits the offset of an event whose agent raised.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import faust
from aiokafka import OffsetAndMetadata, TopicPartition, errors
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage
from mode import CrashingSupervisor
from mode.threads import WorkerThread

from .aiokafka_fetches import Run, RunConsumer

POLL_SECONDS = 0.2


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
        return self.app.new_consumer()

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # of a fetch that was waiting to try again
            await super().on_thread_stop()

    async def rewind(self) -> None:
        consumer, position = self._ensure_consumer(), self.app.position
        for partition in consumer.assignment():
            offset = position() if position else await consumer.committed(partition)
            consumer.seek(partition, offset or 0)

    async def fetch(self) -> list[Run]:
        fetched = await self._ensure_consumer().getmany(timeout_ms=POLL_SECONDS * 1000)
        return [run for runs in fetched.values() for run in runs]

    async def commit_offsets(self, offsets: Mapping[int, int], note: str) -> None:
        consumer, topic = self._ensure_consumer(), self.app.topic_name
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
            self.app.assigned = {partition.partition for partition in self.assignment()}
            with suppress(errors.IllegalStateError):  # another rebalance has begun
                await self._thread.call_thread(self._thread.rewind)
        runs = await self._thread.call_thread(self._thread.fetch)
        if runs and not self._dropped:
            place = TP(self.app.topic_name, runs[0].partition)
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


class _NoTables(TableManager):  # type: ignore[misc]
    async def sleep(self, *_: Any, **__: Any) -> None:
        """Faust would wait a second for tables to be declared before it joins the group."""


class _Transport(stock.Transport):  # type: ignore[misc]
    Consumer = _Consumer


class FetchApp(faust.App):  # type: ignore[misc]
    """An app with one agent, each of whose events is a list of runs. Make it on its event loop.

    After a rebalance, reading starts again at `position()`, or else at the group's offsets.
    """

    def __init__(
        self,
        group: str,
        topic: str,
        servers: Sequence[str],
        new_consumer: Callable[[], RunConsumer],
        position: Callable[[], int] | None,
        agent: Callable[[Any], Awaitable[None]],
    ) -> None:
        super().__init__(
            group,
            loop=asyncio.get_running_loop(),
            broker=[f"kafka://{server}" for server in servers],
            agent_supervisor=CrashingSupervisor,
            stream_buffer_maxsize=1,
            stream_wait_empty=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            TableManager=_NoTables,
            web_enabled=False,
        )
        self.topic_name, self.new_consumer, self.position = topic, new_consumer, position
        self.assigned: set[int] | None = None  # until the group has taken it in
        self.agent(self.topic(topic, schema=_Unchanged(), acks=False), name=group)(agent)

    async def serve(self) -> None:
        """Run until it crashes, and raise the cause."""
        try:
            await self.start()
            await self._crashed.wait()
        except Exception:
            if not self.crash_reason:
                raise
        raise self.crash_reason

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
        enable_kafka_producer = enable_web = enable_sensors = False

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep in them."""
