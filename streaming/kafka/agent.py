"""A Faust agent that takes whole fetches, for callers that are not on an event loop."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from aiokafka import errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from ...schemas.pinned.aiokafka_fetches import Run, RunConsumer
from ...schemas.pinned.faust_driver import FetchApp
from .cluster import Topic, refused
from .session import Session

SESSION_SECONDS = 6  # the least that brokers allow by default; a killed member is missed after it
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
        self._closing = False
        self._worker = ThreadPoolExecutor(1, self.group)
        self.session.wait(self._start())
        return self

    @property
    def assigned(self) -> set[int] | None:
        """Its partitions, once the group has taken it in."""
        return self._app.assigned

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
        topic, servers = self.topic.name, self.session.settings.servers
        self._app = FetchApp(self.group, topic, servers, self._join, self.position, self._consume)
        self._serving = asyncio.create_task(self._serve())

    def _join(self) -> RunConsumer:
        return self.session.new_consumer(
            self.topic.partitions,
            group_id=self.group,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=10_000,
            max_poll_interval_ms=2**31 - 1,  # back-pressure may last
            fetch_min_bytes=self.gather_bytes,
        )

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
            await self._app.serve()
        except Exception as error:
            if not self._closing:
                self.session.fail(refused(error) if isinstance(error, errors.KafkaError) else error)

    async def _stop(self) -> None:
        """Stopping an app that is still starting would leave its consumer's thread behind."""
        with suppress(TimeoutError):
            async with asyncio.timeout(STARTING_SECONDS):
                while not self._app.topics.started and not self._serving.done():
                    await asyncio.sleep(0.02)
        await self._app.stop()
        self._serving.cancel()
