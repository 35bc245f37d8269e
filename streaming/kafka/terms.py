"""The records of the `terms` topic: a `TermsBatch`, and the offsets of `posts` that it covers.

A record's key is the agent's `Setup` as JSON. Its value is MessagePack around Arrow IPC streams,
encrypted: whoever could match its words to `posts` would learn the authors' pseudonyms.
"""

import hashlib
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec
import pyarrow as pa

from ...models.model import Model
from ...models.text.query import Query, QueryReader
from ...models.text.stemming import frozen
from ...schemas.batches import Gap, Receipt, Reject
from ...schemas.errors import BrokerError, StoreError
from ...schemas.pinned.aiokafka_fetches import Run
from ...schemas.settings import Settings
from ...schemas.settings.text import TextSettings
from ..identity import Cipher, Identity
from ..packing import Streams, pack, token_tables, tokens_from, unpack
from ..sources import parse_records
from ..stages import TermsBatch, TextStage
from .cluster import Topic
from .status import Setup

FORMAT = 3  # of the records: a new one whenever their columns change
QUERY_BYTES = 2400  # a broker takes a report of 4,096 by default, and these are in Base64

REGISTRY_MARK, REGISTRY_BYTES = 0, 5  # Confluent's prefix: a zero, and the id of a schema
NOT_JSON = "a binary record, such as Avro or Protobuf; produce JSON, with or without JSON Schema"


class Span(NamedTuple):
    partition: int
    start: int
    end: int


class Envelope(msgspec.Struct):
    spans: list[Span]
    rejects: list[Reject]
    passed: list[tuple[str, str, int]]
    gaps: list[Gap]
    tables: Streams


def analyse(runs: list[Run], stage: TextStage, settings: Settings) -> TermsBatch:
    """From fetched records to terms, the same way in a text agent and in the scorer."""
    topic = settings.kafka.topic("posts")
    firsts = [0, *accumulate(len(run.records) for run in runs)]

    def place(index: int) -> str:
        number = bisect_right(firsts, index) - 1
        run = runs[number]
        return place_of(topic, run.partition, run.records[index - firsts[number]].offset)

    values = [record.value for run in runs for record in run.records]
    binary = set()
    for at, value in enumerate(values):
        if value and value[0] == REGISTRY_MARK:
            if value[REGISTRY_BYTES:].lstrip().startswith(b"{"):
                values[at] = value[REGISTRY_BYTES:]
            else:
                binary.add(place(at))
    batch = parse_records(values, settings.input, place)
    if binary:
        batch.receipt.rejects = [
            reject._replace(reason=NOT_JSON) if reject.place in binary else reject
            for reject in batch.receipt.rejects
        ]
    return stage(batch)


def place_of(topic: str, partition: int, offset: int) -> str:
    return f"{topic}, partition {partition}, offset {offset}"


def encode(batch: TermsBatch, spans: list[Span], cipher: Cipher) -> bytes:
    receipt = batch.receipt
    tables = {"posts": batch.posts, "notices": batch.notices, "originals": batch.originals}
    streams = pack(tables | token_tables(batch.tokens))
    passed = [(*outcome, count) for outcome, count in receipt.passed.items()]
    envelope = Envelope(spans, receipt.rejects, passed, receipt.gaps, streams)
    return cipher.seal(msgspec.msgpack.encode(envelope))


def decode(record: bytes, cipher: Cipher) -> tuple[TermsBatch, list[Span]]:
    """Raises `ValueError` if the record is not what `encode` makes."""
    try:
        envelope = msgspec.msgpack.decode(cipher.open(memoryview(record)), type=Envelope)
        tokens = tokens_from(tables := unpack(envelope.tables))
        passed = Counter({(outcome, reason): n for outcome, reason, n in envelope.passed})
        receipt = Receipt(envelope.rejects, passed, envelope.gaps)
        batch = TermsBatch(tables["posts"], tokens, tables["notices"], receipt, tables["originals"])
        return batch, envelope.spans
    except (KeyError, OSError, StoreError, pa.ArrowException) as error:
        raise ValueError("not a terms batch") from error


def seal_queries(queries: Sequence[Query], cipher: Cipher) -> bytes:
    """For the scorer's report. If they are too long for it, the scorer goes on matching them."""
    described = msgspec.json.encode([(query.text, query.accounts) for query in queries])
    sealed = cipher.seal(zlib.compress(described))
    return sealed if queries and len(sealed) <= QUERY_BYTES else b""


def open_queries(sealed: bytes, cipher: Cipher, text: TextSettings) -> list[Query]:
    if not sealed:
        return []
    described, reader = msgspec.json.decode(zlib.decompress(cipher.open(sealed))), QueryReader(text)
    return [reader.read(query, accounts) for query, accounts in described]


def describe(model: Model | None, settings: Settings, identity: Identity, posts: Topic) -> Setup:
    """What the scorer and its text agents must agree on."""
    reading = {"format", "columns", "dates", "timezone", "keywords", "languages", "public_only"}
    return Setup(
        format=FORMAT,
        model=model.fingerprint if model else "",
        text="" if model else _digest(frozen(settings.text).model_dump()),
        identities=identity.mode,
        key=identity.check,
        keep_text=bool(settings.store.keep_text),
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
        "keep_text": "differs from the scorer in --keep-text",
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
