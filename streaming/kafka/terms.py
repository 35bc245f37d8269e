"""The records of the `terms` topic: a `TermsBatch`, and the offsets of `posts` that it covers.

A record's key is the agent's `Setup` as JSON. Its value is MessagePack around Arrow IPC streams.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...models.text import Tokens
from ...schemas.batches import Gap, Receipt, Reject
from ..stages import TermsBatch


class Span(NamedTuple):
    partition: int
    start: int
    end: int


class Envelope(msgspec.Struct):
    spans: list[Span]
    rejects: list[Reject]
    passed: list[tuple[str, str, int]]
    gaps: list[Gap]
    tables: dict[str, bytes]


def encode(batch: TermsBatch, spans: list[Span]) -> bytes:
    tokens, receipt = batch.tokens, batch.receipt
    stems = tokens.stems.astype(np.min_scalar_type(len(tokens.keys)))
    tables = {
        "posts": batch.posts,
        "notices": batch.notices,
        "offsets": pa.table({"offsets": tokens.offsets}),
        "languages": pa.table({"languages": tokens.languages}),
        "tokens": pa.table({"stems": stems, "flags": tokens.flags}),
        "vocabulary": pa.table({"keys": tokens.keys, "words": tokens.words}),
    }
    passed = [(*outcome, count) for outcome, count in receipt.passed.items()]
    streams = {name: _write(table) for name, table in tables.items()}
    return msgspec.msgpack.encode(Envelope(spans, receipt.rejects, passed, receipt.gaps, streams))


def decode(record: bytes) -> tuple[TermsBatch, list[Span]]:
    """Raises `ValueError` if the record is not what `encode` makes."""
    try:
        envelope = msgspec.msgpack.decode(record, type=Envelope)
        tables = {
            name: pa.ipc.open_stream(data).read_all() for name, data in envelope.tables.items()
        }
        tokens = Tokens(
            offsets=np.array(tables["offsets"]["offsets"], np.int64),
            stems=np.array(tables["tokens"]["stems"], np.int32),
            flags=np.array(tables["tokens"]["flags"], np.uint8),
            keys=np.array(tables["vocabulary"]["keys"], np.uint64),
            words=tables["vocabulary"]["words"].combine_chunks(),
            languages=np.array(tables["languages"]["languages"], np.int8),
        )
        passed = Counter({(outcome, reason): n for outcome, reason, n in envelope.passed})
        receipt = Receipt(envelope.rejects, passed, envelope.gaps)
        return TermsBatch(tables["posts"], tokens, tables["notices"], receipt), envelope.spans
    except (KeyError, OSError, pa.ArrowException) as error:
        raise ValueError("not a terms batch") from error


def _write(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
