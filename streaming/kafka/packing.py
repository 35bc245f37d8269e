"""Records into Kafka's batches, without aiokafka's Python calls for each one.

aiokafka has no interface for that, so this leans on the insides of the pinned version.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from aiokafka.producer.message_accumulator import BatchBuilder

RECORD_OVERHEAD = 24


def packed(records: Sequence[bytes], key: bytes | None, limit: int) -> Iterator[Any]:
    """Batches for `send_batch`, in order. A record that is larger than one gets its own."""
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    ends = np.cumsum(np.r_[0, sizes + RECORD_OVERHEAD + len(key or b"")])
    now, first = int(time.time() * 1000), 0
    while first < len(records):
        last = max(first + 1, int(ends.searchsorted(ends[first] + limit, "right")) - 1)
        batch, count = BatchBuilder(int(ends[last] - ends[first]) + 1000, 0), last - first
        values = records[first:last]
        list(map(batch._builder.append, range(count), repeat(now), repeat(key), values, repeat([])))
        batch._relative_offset = count
        yield batch
        first = last
