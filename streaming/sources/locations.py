"""From what the user named to the parts of a source."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...schemas.batches import POSTS
from ...schemas.errors import InputError, SettingsError
from ...schemas.settings.input import InputSettings
from .base import Part
from .columnar import Records, Table, as_table
from .files import Pipe
from .paths import find_files, open_file
from .source import Source
from .watching import Watched

FEEDS = ("bluesky", "x")
LIST_COLUMNS = ("party", "name", "topic", "follower", "followed", "reference", "group")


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
