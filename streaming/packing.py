"""Tables and tokens as bytes, for Kafka's `terms` records and the database's encrypted blocks."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ..models.text import Tokens

Streams = dict[str, memoryview]  # Arrow IPC


def pack(tables: Mapping[str, pa.Table]) -> Streams:
    streams = {}
    for name, table in tables.items():
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write_table(table)
        streams[name] = memoryview(sink.getvalue())
    return streams


def unpack(streams: Streams) -> dict[str, pa.Table]:
    return {name: pa.ipc.open_stream(data).read_all() for name, data in streams.items()}


def token_tables(tokens: Tokens) -> dict[str, pa.Table]:
    stems = tokens.stems.astype(np.min_scalar_type(len(tokens.keys)))
    ends = tokens.offsets[1:].astype(np.min_scalar_type(len(stems)))
    return {
        "ends": pa.table({"ends": ends, "languages": tokens.languages}),
        "tokens": pa.table({"stems": stems, "flags": tokens.flags}),
        "vocabulary": pa.table({"keys": tokens.keys, "words": tokens.words}),
    }


def tokens_from(tables: Mapping[str, pa.Table]) -> Tokens:
    return Tokens(
        offsets=np.concatenate(([0], tables["ends"]["ends"].to_numpy()), dtype=np.int64),
        stems=np.array(tables["tokens"]["stems"], np.int32),
        flags=np.array(tables["tokens"]["flags"], np.uint8),
        keys=np.array(tables["vocabulary"]["keys"], np.uint64),
        words=tables["vocabulary"]["words"].combine_chunks(),
        languages=np.array(tables["ends"]["languages"], np.int8),
    )
