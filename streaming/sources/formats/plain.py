"""Hustings' own record: the form in which posts travel."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
import numpy as np

from ....schemas.arrays import Ints
from ....schemas.batches import Gap, PostBatch
from ...export import json_lines
from .base import Count, Fields, Format, Found


class GapRecord(Fields):
    notice: Literal["gap"]
    source: str
    reason: str
    start: Annotated[datetime, msgspec.Meta(tz=True)]
    end: Annotated[datetime, msgspec.Meta(tz=True)]
    lost: Count | None = None


def read_gap(record: GapRecord, found: Found) -> None:
    gap = Gap(record.source, record.reason, record.start, record.end, record.lost)
    if gap.is_possible:
        found.passed["notice", "gap"] += 1
        found.gaps.append(gap)
    else:
        found.reject("the gap ends before it starts, is from before 1970, or is in the future")


GAP = Format("plain", "notice start end", GapRecord, read_gap)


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
