"""From what the user named to posts: as a stream of batches, or as one table."""

import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.batches import POSTS, PostBatch, Reject
from ...schemas.errors import InputError, SettingsError
from ...schemas.settings.input import InputSettings
from ..deletions import current_posts
from .locations import find_files, open_file
from .merge import merged, needs_merging
from .parts import HEARTBEAT_SECONDS, Part, Reading
from .pipe import Pipe
from .sort import in_order
from .tables import Records, Table, as_table
from .validate import NO_NOTICES, NO_POSTS
from .watch import Watched

POLL_SECONDS = 0.02
FEEDS = ("bluesky", "x")
LIST_COLUMNS = ("party", "name", "topic", "follower", "followed", "reference", "group")
log = logging.getLogger(__name__)


class Source:
    """Posts from one or more places. The parts that end come first, merged by time."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.live = any(part.live for part in parts)
        # A pipe or a generator may be a file in disguise, or a live feed.
        self.streamed = any(
            isinstance(part, Pipe | Records) and part.progress()[1] is None for part in parts
        )

    def batches(self, positions: Mapping[str, str], by_time: bool = True) -> Generator[PostBatch]:
        """Resume from stored positions. While it waits, it yields an empty batch every 0.1 s."""
        positions = dict(positions)
        finite = [part for part in self.parts if not part.live]
        if by_time:
            finite = [in_order(part, positions) for part in finite]
        if by_time and needs_merging(finite, positions):
            yield from _in_turn([merged(finite, positions)])
        else:
            for part in finite:
                yield from _in_turn([part.read(positions)])
        yield from _in_turn([part.read(positions) for part in self.parts if part.live])

    def progress(self) -> tuple[int, int | None]:
        """Work done and its total, if known: bytes of files, rows of tables in memory."""
        done, totals = zip((0, 0), *(part.progress() for part in self.parts), strict=True)
        return sum(done), None if self.live or None in totals else sum(totals)


def _in_turn(readings: list[Reading]) -> Generator[PostBatch]:
    with ExitStack() as stack:
        for reading in readings:
            stack.enter_context(closing(reading))
        last = time.monotonic()
        while readings:
            idle = True
            for reading in list(readings):
                try:
                    batch = next(reading)
                except StopIteration:
                    readings.remove(reading)
                    batch, idle = None, False
                if batch is not None:
                    yield batch
                    last, idle = time.monotonic(), False
            if idle and time.monotonic() - last >= HEARTBEAT_SECONDS:
                yield PostBatch(NO_POSTS, NO_NOTICES)
                last = time.monotonic()
            elif idle:
                time.sleep(POLL_SECONDS)


def open_source(locations: Any, settings: InputSettings | None = None) -> Source:
    """Open a path, folder, glob, `-`, feed, table or iterable of dicts, or a list of those.

    A missing file or column fails here, before any batch is read.

    >>> posts = [{"id": "1", "author": "ann", "created_at": "2024-11-05", "text": "Vote!"}]
    >>> [batch.posts.num_rows for batch in open_source(posts).batches({})]
    [1]
    """
    settings = settings or InputSettings()
    if unknown := settings.columns.keys() - {*POSTS.names, *LIST_COLUMNS}:
        raise SettingsError(
            f"--columns: there is no column {min(unknown)}. Write ours=yours, where ours is one "
            f"of {', '.join([*POSTS.names, *LIST_COLUMNS])}."
        )
    several = isinstance(locations, list | tuple) and not any(map(_is_record, locations[:1]))
    parts: list[Part] = []
    seen: set[Path] = set()
    watched: list[str] = []
    for location in locations if several else [locations]:
        if not isinstance(location, str | os.PathLike):
            parts.append(_in_memory(location, settings))
        elif (name := os.fspath(location)) == "-":
            stdin = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            parts.append(Pipe(stdin, "standard input", settings))
        elif isinstance(location, str) and _is_feed(name):
            from .feeds import open_feed

            parts.append(open_feed(name, settings))
        elif settings.watch and not Path(name).is_fifo():
            watched.append(name)
        else:
            for path in find_files(name):
                if (resolved := path.resolve()) not in seen:
                    seen.add(resolved)
                    parts.append(open_file(path, settings))
    if watched:
        parts.append(Watched(watched, settings))
    return Source(parts)


def _is_record(item: Any) -> bool:
    return isinstance(item, Mapping | bytes) or hasattr(item, "model_dump")


def _is_feed(name: str) -> bool:
    return "://" in name or (name in FEEDS and not Path(name).exists())


def _in_memory(data: Any, settings: InputSettings) -> Part:
    columns = isinstance(data, dict) and all(isinstance(cells, list) for cells in data.values())
    if columns or hasattr(data, "__arrow_c_stream__"):
        return Table(as_table(data), settings)
    if _is_record(data):
        return Records([data], settings)
    if isinstance(data, Iterable):
        return Records(data, settings)
    raise InputError(f"Cannot read posts from {type(data).__name__}. Give a path, table or dicts.")


def read_posts(locations: Any, settings: InputSettings | None = None) -> pa.Table:
    """Each post once, in its latest version, without those that a notice deletes.

    Rejected records are logged as a warning, and counted in the schema's `rejected` metadata.
    """
    settings = settings or InputSettings()
    if "max_text_characters" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_text_characters": settings.max_record_bytes})
    source = open_source(locations, settings)
    if source.live:
        raise InputError("A live source never ends. Save its posts to a file, and name that.")
    posts, notices, count = [NO_POSTS], [NO_NOTICES], 0
    records = 0
    reasons: Counter[str] = Counter()
    examples: dict[str, Reject] = {}
    for batch in source.batches({}, by_time=False):
        after = pc.add(batch.notices["after_posts"].fill_null(len(batch.posts)), count)
        notices.append(
            batch.notices.drop_columns("after_posts").append_column(
                "after_posts", after.cast("int32")
            )
        )
        posts.append(batch.posts)
        count += len(batch.posts)
        records += len(batch.posts) + len(batch.notices) + batch.receipt.passed.total()
        for reject in batch.receipt.rejects:
            reasons[reject.reason] += 1
            examples.setdefault(reject.reason, reject)
    table = current_posts(pa.concat_tables(posts), pa.concat_tables(notices))
    problems = "; ".join(
        f"{count:,} rejected, first at {examples[reason].place}: {reason}"
        for reason, count in reasons.most_common(3)
    )
    if not len(table):
        otherwise = "all were skipped or deleted" if records else "the input holds no record"
        raise InputError(f"No post could be read ({problems or otherwise}).")
    if problems:
        log.warning("Some records were left out: %s.", problems)
    return table.replace_schema_metadata({"rejected": str(reasons.total())})
