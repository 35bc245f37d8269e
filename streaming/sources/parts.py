"""What a source is made of (files, tables, pipes and feeds), and how far each has been read."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Protocol

import msgspec
from isal.isal_zlib import crc32

from ...schemas.arrays import Ints
from ...schemas.batches import PostBatch
from ...schemas.settings.input import OF_LIVE_INPUT, InputSettings

BATCH_POSTS = 32_768
HEARTBEAT_SECONDS = 0.1
GLANCE = 1_000  # as if among so many parts: the smallest batches
HEAD_MARK_BYTES = 1024
SETTLED_SECONDS = 3  # some file systems keep times only to two seconds


Reading = Generator[PostBatch | None]


class Part(Protocol):
    live: bool

    def read(self, positions: Mapping[str, str]) -> Reading:
        """Batches from the stored position on, and None whenever nothing has arrived."""

    def progress(self) -> tuple[int, int | None]: ...


class Rereadable(ABC):
    """A part that need not be kept open, since it can be read again."""

    live = False
    name = key = ""  # for the user, and for its position if it has one
    formats: Mapping[str, Mapping[str, str]] = {}  # of its first records, each with its columns

    @abstractmethod
    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        """`among` so many parts that are read at once, it takes a smaller share of memory."""

    def sample_times(self, positions: Mapping[str, str]) -> Iterator[Ints]:
        """Ever wider samples of its posts' times, in its own order."""
        return iter(())

    def progress(self) -> tuple[int, int | None]:
        return 0, None

    def glance(self, positions: Mapping[str, str]) -> Reading:
        """Its first posts, at little cost."""
        return copy(self).read({}, GLANCE)


class Cursor(msgspec.Struct, omit_defaults=True):
    offset: int = 0  # bytes after decompression; rows of a Parquet file
    checksum: int = 0  # of the reading options, then of every byte before the offset
    count: int = 0  # lines or records before the offset
    # The size and checksum of an unfinished last record, which is read again only if it grows.
    tail: tuple[int, int] | None = None
    inode: int = 0
    undelivered: int | None = 0
    stamp: int = 0  # see `stamp_of`
    finished: bool = False
    head: int = 0  # the checksum at HEAD_MARK_BYTES, by which a copy of the file is found

    def advance(self, data: bytes | memoryview) -> None:
        if self.offset < HEAD_MARK_BYTES <= self.offset + len(data):
            self.head = crc32(data[: HEAD_MARK_BYTES - self.offset], self.checksum)
        self.offset += len(data)
        self.checksum = crc32(data, self.checksum)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def first_cursor(settings: InputSettings, inode: int = 0) -> Cursor:
    """Other options read a file differently, so under them it counts as another file."""
    options = settings.model_dump(exclude_defaults=True, exclude=OF_LIVE_INPUT)
    return Cursor(checksum=crc32(msgspec.json.encode(options, order="sorted")), inode=inode)


def stamp_of(path: Path, settings: InputSettings) -> int:
    """Stays the same while a file is untouched, which spares a restart from reading it again.

    It is 0 for a file so fresh that another write could get the same time.
    """
    try:
        stat = path.stat()
    except OSError:
        return 0
    if time.time() - stat.st_ctime < SETTLED_SECONDS:
        return 0
    facts = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return crc32(repr(facts).encode(), first_cursor(settings).checksum)


def stored_cursors(
    positions: Mapping[str, str], key: str, inode: int = 0, head: int = 0
) -> list[Cursor]:
    """The cursors that may be this file's: by its name, its inode or its head. Furthest first."""
    by_inode, by_head = f'"inode":{inode}', f'"head":{head}'
    if by_inode in positions.get(key, "") and not head:  # no need to search a large folder's
        positions = {key: positions[key]}
    cursors = []
    for name, stored in positions.items():
        if name == key or (inode and by_inode in stored) or (head and by_head in stored):
            with suppress(msgspec.DecodeError):
                cursor = msgspec.json.decode(stored, type=Cursor)
                if name == key or cursor.inode == inode or 0 != head == cursor.head:
                    cursors.append(cursor)
    return sorted(cursors, key=lambda cursor: (cursor.offset, cursor.tail or ()), reverse=True)


def printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
