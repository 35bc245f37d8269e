"""Hustings' own record: the fast path, and the form in which posts travel."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from ....schemas.arrays import Ints
from ....schemas.batches import POSTS, Gap, PostBatch
from ...export import json_lines
from .base import Count, Fields, Format, Found

# What Arrow reads for each JSON type that a plain record may use.
TYPES: dict[str, dict[type, pa.DataType]] = {
    name: {str: pa.string(), int: pa.int64()} for name in POSTS.names
} | {
    "created_at": {str: pa.string(), int: pa.int64(), float: pa.float64()},
    "text": {str: pa.string()},
    "revision": {int: pa.int64()},
    "mentions": {list: pa.list_(pa.string())},
    "notice": {str: pa.string()},
}


class GapRecord(Fields):
    notice: Literal["gap"]
    source: str
    reason: str
    start: Annotated[datetime, msgspec.Meta(tz=True)]
    end: Annotated[datetime, msgspec.Meta(tz=True)]
    lost: Count | None = None


def read_gap(record: GapRecord, found: Found) -> None:
    found.passed["notice", "gap"] += 1
    found.gaps.append(Gap(record.source, record.reason, record.start, record.end, record.lost))


GAP = Format("plain", "notice start end", GapRecord, read_gap)


def read_lines(data: bytes | memoryview, sample: dict[str, object]) -> pa.Table | None:
    """Lines whose fields have the sample's types, in one Arrow call; None if any has not."""
    types = {
        name: known.get(type(sample.get(name)), next(iter(known.values())))
        for name, known in TYPES.items()
    }
    attempts = [(types, "ignore")]
    if sample.keys() <= types.keys():  # faster, as no absent column is filled with nulls
        attempts.insert(0, ({name: types[name] for name in sample}, "error"))
    for columns, others in attempts:
        try:
            return pyarrow.json.read_json(
                pa.py_buffer(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(
                    explicit_schema=pa.schema(columns), unexpected_field_behavior=others
                ),
            )
        except pa.ArrowInvalid as error:
            if "unexpected field" not in str(error):
                break
    return None


def to_records(batch: PostBatch) -> list[bytes]:
    """A batch's posts, notices and gaps, in their order, as records that `parse_records` reads
    back unchanged."""
    notices = batch.notices.rename_columns({"kind": "notice"}).drop_columns("after_posts")
    lines = json_lines(batch.posts, nulls=False) + json_lines(notices, nulls=False)
    records = lines.split(b"\n")[:-1]
    if len(notices):
        records = [records[index] for index in record_order(batch).tolist()]
    gaps = ({"notice": "gap", **gap._asdict()} for gap in batch.receipt.gaps)
    return records + list(map(msgspec.json.encode, gaps))


def record_order(batch: PostBatch) -> Ints:
    """Where each record comes from, counting the batch's posts and then its notices."""
    posts = len(batch.posts)
    after = batch.notices["after_posts"].fill_null(posts).to_numpy()
    return np.insert(np.arange(posts), after, posts + np.arange(len(after)))
