"""How files would be read, before anything is written."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..schemas.batches import CLIPPED, PostBatch
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.deletions import current_posts
from ..streaming.sources import open_source
from ..streaming.sources.merge import times_of
from ..streaming.sources.parts import Part, Rereadable
from ..streaming.sources.sort import is_unsorted

NOTABLE = 0.1  # of the posts
FAR_ZONE = "Pacific/Kiritimati"  # if it changes a time, that time names no zone of its own
# The columns that complete a field, and what each does.
HELPERS = {
    "title": "title",
    "clock": "time, if none",
    "full_text": "whole text",
    "long_text": "long text",
    "original_text": "reposted text",
}


@dataclass(frozen=True)
class Inspection:
    """What the first records of one file hold."""

    name: str
    formats: list[str]  # as `--format` names them
    columns: dict[str, str]  # our name -> the file's; empty for a platform's own JSON
    posts: pa.Table
    outcomes: Counter[tuple[str, str]]  # (outcome, reason) -> records
    doubts: list[str]


def inspect(sources: Any, *, settings: Settings | None = None) -> list[Inspection]:
    """Read the start of each file or table as `run` would, and write nothing.

    >>> table = {"tweet_id": [1], "user": ["Ann Lee"], "date": ["2024-11-05"], "body": ["Vote"]}
    >>> [found] = inspect(table)
    >>> found.columns["text"], len(found.doubts)
    ('body', 2)
    """
    given = (settings or Settings()).input.model_copy(update={"watch": False})
    parts = open_source(sources, given).parts
    zoned = open_source(sources, given.model_copy(update={"timezone": given.timezone or FAR_ZONE}))
    return [_inspected(*pair) for pair in zip(parts, zoned.parts, strict=True)]


def _inspected(part: Part, zoned: Part) -> Inspection:
    if not isinstance(part, Rereadable):
        raise InputError("Only files and tables can be inspected. Save some posts to a file.")
    batch = _first_batch(part)
    posts, rejects = batch.posts, batch.receipt.rejects
    outcomes = batch.receipt.passed + Counter(("rejected", reject.reason) for reject in rejects)
    outcomes += Counter({("post", ""): len(posts), ("notice", ""): len(batch.notices)})
    sources = {ours: theirs for found in part.formats.values() for ours, theirs in found.items()}
    doubts = [f"{rejects[0].place} is rejected: {rejects[0].reason}."] if rejects else []
    if len(posts):
        if posts["id"][0].as_py().startswith("row-"):
            if sources.pop("id", None):
                doubts.append("Different posts share an id, so ids are made from their content.")
            sources = {"id": "(made from author, time and text)"} | sources
        doubts += _doubts(posts)
        elsewhere = _first_batch(zoned).posts["created_at"][:1]
        if not elsewhere.equals(posts["created_at"][:1]):
            doubts.append(
                "Times name no zone, and are read as UTC. Give --timezone if they are local."
            )
    shown = {HELPERS.get(ours, ours): theirs for ours, theirs in sources.items()}
    shown = {
        ours: shown[ours] for ours in (*posts.column_names, *HELPERS.values()) if ours in shown
    }
    return Inspection(part.name, list(part.formats), shown, posts, outcomes, doubts)


def _first_batch(part: Part) -> PostBatch:
    with closing(part.read({})) as reading:
        return next(filter(None, reading), PostBatch())


def _doubts(posts: pa.Table) -> Iterator[str]:
    authors, texts = posts["author"], posts["text"]
    distinct = len(current_posts(posts, PostBatch().notices))
    counts = {
        "repeat an earlier id, and count once": len(posts) - distinct,
        "have no author, and count only for topics": _count(pc.equal(authors, "")),
        "have an author with a space, like a display name. If people share names, give "
        "--columns author=NAME": _count(pc.match_substring(authors, " ")),
        "have no text": _count(pc.equal(pc.utf8_trim_whitespace(texts), "")),
        "have a clipped text": _count(pc.equal(posts["revision"], CLIPPED)),
    }
    for what, count in counts.items():
        if count > NOTABLE * len(posts):
            yield f"{count:,} of {len(posts):,} posts {what}."
    if len(posts) > 1 and pc.count_distinct(authors).as_py() == 1 and authors[0].as_py():
        yield "All these posts have one author."
    if is_unsorted(times_of(posts)):
        yield "The posts are out of order, and will be sorted by time."


def _count(rows: pa.ChunkedArray) -> int:
    return int(pc.sum(rows).as_py() or 0)
