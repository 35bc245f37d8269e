"""Reading records by the fetch, without aiokafka's Python object and calls for each one."""

from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import FetchResult


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


@dataclass(frozen=True)
class Run:
    """Every readable record of one partition from `start` up to, but without, `end`.

    Transactions and compaction leave offsets that hold no record.
    """

    partition: int
    start: int
    end: int
    records: Sequence[Record]

    def between(self, start: int, end: int) -> "Run":
        first, last = (
            bisect_left(self.records, at, key=attrgetter("offset")) for at in (start, end)
        )
        return replace(self, start=start, end=end, records=self.records[first:last])


class RunConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Its `getmany` gives one `Run` in place of each partition's records."""

    async def start(self) -> None:
        await super().start()
        self._fetcher._records = _Fetched(self._fetcher._records)


class _Fetched(OrderedDict[Any, Any]):
    """The fetcher's buffer, which swaps the reader of each answer as it arrives."""

    def __setitem__(self, partition: Any, answer: Any) -> None:
        if isinstance(answer, FetchResult):
            answer._partition_records = _RunReader(partition.partition, answer._partition_records)
        super().__setitem__(partition, answer)


class _RunReader:
    """aiokafka's reader still checks sums and drops aborted transactions, but once per batch."""

    def __init__(self, partition: int, reader: Any) -> None:
        self._partition, self._reader = partition, reader
        reader._records = _Batches(reader._records)
        reader._consumer_record = lambda _, batch: batch.unpack()

    @property
    def next_fetch_offset(self) -> int:
        return int(self._reader.next_fetch_offset)

    def __iter__(self) -> Iterator[Run]:
        start = self.next_fetch_offset
        records: list[Record] = []
        for batch in self._reader:
            records += batch
        end = self.next_fetch_offset
        if end > start:  # the first batch may begin before the offset that was asked for
            yield Run(self._partition, start, end, records).between(start, end)


class _Batches:
    def __init__(self, batches: Any) -> None:
        self._batches, self.has_next = batches, batches.has_next

    def next_batch(self) -> "_Batch":
        return _Batch(self._batches.next_batch())


class _Batch:
    """A batch of records that passes for a batch of one: itself, at its last offset."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self.offset = batch.next_offset - 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator["_Batch"]:
        return iter((self,))

    def __next__(self) -> Any:  # how the marker of a transaction is read
        return next(self._batch)

    def unpack(self) -> list[Record]:
        return list(self._batch)
