"""Records into Kafka's batches, without the clients' Python calls for each one.

Neither client has an interface for that, so this leans on the insides of the pinned versions.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from aiokafka.producer.message_accumulator import BatchBuilder
from kafka import KafkaProducer, TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

RECORD_OVERHEAD = 24


def packed(records: Sequence[bytes], keys: Sequence[bytes | None], limit: int) -> Iterator[Any]:
    """Batches for aiokafka's `send_batch`, in order. A record larger than one gets its own."""
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    ends = np.cumsum(
        np.r_[0, sizes + RECORD_OVERHEAD + max(map(len, filter(None, keys)), default=0)]
    )
    now, first = int(time.time() * 1000), 0
    while first < len(records):
        last = max(first + 1, int(ends.searchsorted(ends[first] + limit, "right")) - 1)
        batch, count = BatchBuilder(int(ends[last] - ends[first]) + 1000, 0), last - first
        its_keys, values = keys[first:last], records[first:last]
        list(map(batch._builder.append, range(count), repeat(now), its_keys, values, repeat([])))
        batch._relative_offset = count
        yield batch
        first = last


class BatchProducer(KafkaProducer):  # type: ignore[misc]
    """kafka-python's producer, which sends and retries packed batches like its own."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._unconfirmed: list[Any] = []
        self._sender._can_split = lambda *_: False  # it would lose track of the parts

    def send_batch(self, partition: TopicPartition, batch: Any) -> None:
        records = MemoryRecordsBuilder(2, 0, batch_size=0, offset=batch.record_count())
        records._builder = _Adapted(batch._builder)
        queued, queues = ProducerBatch(partition, records), self._accumulator
        self._unconfirmed.append(queued.produce_future)
        with queues._tp_lock(partition):
            queues._batches[partition].append(queued)
            queues._incomplete.add(queued)
        self._sender.wakeup()

    def confirm(self) -> None:
        """Wait until Kafka has every batch, or raise what kept one from it."""
        self.flush()
        answers, self._unconfirmed = self._unconfirmed, []
        for answer in answers:
            *_, failure_of = answer.value
            if failure_of:
                raise failure_of(0)


class _Adapted:
    """aiokafka's compiled builder, in place of kafka-python's."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._builder, name)

    def set_producer_state(self, id: int, epoch: int, sequence: int, _transactional: bool) -> None:
        self._builder.set_producer_state(id, epoch, sequence)
