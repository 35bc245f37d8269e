"""The records of the `terms` topic: a `TermsBatch`, and the offsets of `posts` that it covers.

A record's key is the agent's `Setup` as JSON. Its value is MessagePack around Arrow IPC streams.
"""

import hashlib
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...models.model import Model
from ...models.text import Tokens
from ...models.text.stemming import frozen
from ...schemas.batches import Gap, Receipt, Reject
from ...schemas.errors import BrokerError
from ...schemas.pinned.aiokafka_fetches import Run
from ...schemas.settings import Settings
from ..identity import Identity
from ..sources import parse_records
from ..stages import TermsBatch, TextStage
from .cluster import Topic
from .status import Setup

FORMAT = 1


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


def analyse(runs: list[Run], stage: TextStage, settings: Settings) -> TermsBatch:
    """From fetched records to terms, the same way in a text agent and in the scorer."""
    topic = settings.kafka.topic("posts")
    firsts = [0, *accumulate(len(run.records) for run in runs)]

    def place(index: int) -> str:
        number = bisect_right(firsts, index) - 1
        run = runs[number]
        return place_of(topic, run.partition, run.records[index - firsts[number]].offset)

    values = [record.value for run in runs for record in run.records]
    return stage(parse_records(values, settings.input, place))


def place_of(topic: str, partition: int, offset: int) -> str:
    return f"{topic}, partition {partition}, offset {offset}"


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


def describe(model: Model | None, settings: Settings, identity: Identity, posts: Topic) -> Setup:
    """What the scorer and its text agents must agree on."""
    reading = {"format", "columns", "dates", "timezone", "keywords", "languages", "public_only"}
    return Setup(
        format=FORMAT,
        model=model.fingerprint if model else "",
        text="" if model else _digest(frozen(settings.text).model_dump()),
        identities=identity.mode,
        key=identity.check,
        input=_digest(settings.input.model_dump(include=reading)),
        posts=f"{posts.name}@{posts.id}",
    )


def check(agent: Setup, scorer: Setup) -> None:
    """Refuse a text agent whose batches the scorer could not use."""
    models = [
        f"the model {setup.model[:12]}" if setup.model else "no model" for setup in (agent, scorer)
    ]
    differences = {
        "format": "is of another release than the scorer",
        "model": f"has {models[0]}, and the scorer has {models[1]}",
        "text": "has other [text] settings than the scorer",
        "identities": f"has --identities {agent.identities}, and the scorer {scorer.identities}",
        "key": "has another pseudonym key than the scorer",
        "input": "has other [input] settings than the scorer",
        "posts": "reads another posts topic than the scorer",
    }
    for name, difference in differences.items():
        if getattr(agent, name) != getattr(scorer, name):
            raise BrokerError(
                f"This agent {difference}. Give both the same. To change it for both, start "
                "the scorer first."
            )


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
