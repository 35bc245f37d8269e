"""Text files, which can be sampled, read again, and skipped if they have not changed."""

import functools
import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import IO

import numpy as np
from msgspec.structs import replace

from ...schemas.arrays import Ints
from ...schemas.batches import PostBatch, Receipt
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import decoding
from .decoding import PIECE_BYTES
from .framing import HEAD_BYTES, Framer
from .parts import Cursor, Reading, Rereadable, first_cursor, printable, stamp_of, stored_cursors
from .scan import BATCH_BYTES, Scan
from .validate import refuse_if_hopeless, settled

OPEN_FILES = 32
SAMPLE_BYTES, SAMPLE_SHARE = 2048, 512  # of a large file, one byte in so many is looked at


class TextFile(Rereadable):
    def __init__(self, path: Path, settings: InputSettings) -> None:
        self.path, self.name, self.key = path, printable(path), printable(path.resolve())
        self._given = self._settings = settings
        stat = path.stat()
        self._size, self.inode = stat.st_size, stat.st_ino
        self._done, self._inspected = 0, False
        self._first_times: Ints = np.zeros(0, np.int64)
        self._head = first_cursor(settings)  # after the first records
        self._framer: Framer | None = None
        if self._size:
            self._inspect()

    def _inspect(self) -> None:
        with closing(self._pieces_apart(HEAD_BYTES)) as raw:
            scan = Scan(raw, self.name, self._given)
            list(scan.begin())
            drafts = (step[0] for step in scan.drafts(HEAD_BYTES) if step)
            if first := next(drafts, None):
                self._head, self._framer = copy(scan.cursor), copy(scan.framer)
                self._settings = settled(first, drafts, self.name, self._given)
                self._inspected, self.formats = bool(first.posts), first.formats
                self._first_times = first.times(self._settings)
                refuse_if_hopeless(first, self._settings)
        self._done = 0

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        size = max(BATCH_BYTES // among, HEAD_BYTES)
        stamp = stamp_of(self.path, self._given)
        for stored in self._cursors(positions):
            untouched = stored if stored and stamp and stored.stamp == stamp else None
            if untouched and untouched.finished:
                self._done = self._size
                return
            pieces = self._pieces() if among <= OPEN_FILES else self._pieces_apart(size)
            with closing(pieces) as raw:
                scan = Scan(raw, self.name, self._given, self.inode)
                yield from scan.begin()
                scan.cursor.stamp = stamp
                if untouched:
                    self._jump(scan, untouched)
                if stored is None or (yield from scan.skip_to(stored)):
                    if stored and stamp and not untouched:
                        stored = replace(stored, stamp=stamp, finished=False)
                    if stored and positions.get(self.key) != stored.encode():  # also if renamed
                        receipt = Receipt(positions={self.key: stored.encode()})
                        yield PostBatch(receipt=receipt)
                    yield from scan.batches(self.key, self._settings, self._inspected, size)
                    return

    def sample_times(self, positions: Mapping[str, str]) -> Iterator[Ints]:
        stamp, stored = stamp_of(self.path, self._given), filter(None, self._cursors(positions))
        if stamp and any(old.finished and old.stamp == stamp for old in stored):
            return
        yield self._first_times
        if self._framer and not self._head.finished:
            samples = b"".join(map(_whole_lines, self._samples(self._head)))
            # A record that a sample cuts is merely rejected.
            if draft := copy(self._framer).cut(samples, final=True)[1]:
                yield np.append(self._first_times, draft.times(self._settings))

    def _samples(self, after: Cursor) -> Iterator[bytes]:
        """A little of the text at even steps, and its end."""
        width = max(SAMPLE_BYTES, 2 * after.offset // max(after.count, 1))
        step = max(width * min(SAMPLE_SHARE, self._size // HEAD_BYTES + 1), self._size // 1000)
        at, tail = after.offset, b""
        with self._opened() as file:
            if self._is_seekable():
                for start in range(at + step - width, self._size - width, step):
                    yield os.pread(file.fileno(), width, start)
                tail = os.pread(file.fileno(), width, max(self._size - width, at))
            else:
                raw = iter(functools.partial(file.read, PIECE_BYTES), b"")
                with suppress(decoding.CutOffError):
                    for piece in decoding.decoded(raw, self._given.encoding, self.name):
                        starts = range(at, len(piece) - width, step)
                        yield from (piece[start : start + width] for start in starts)
                        tail = piece[max(at, len(piece) - width) :] if piece else tail
                        at = at - len(piece) if at > len(piece) else (at - len(piece)) % step
                        step += len(piece) // 200  # its true size is not known
        yield tail + b"\n"

    def _cursors(self, positions: Mapping[str, str]) -> list[Cursor | None]:
        """Where reading may go on from. None is the start."""
        return [*stored_cursors(positions, self.key, self.inode), None]

    def _is_seekable(self) -> bool:
        """Whether its bytes are read as they lie."""
        with self._opened() as file:
            packed = file.read(4).startswith(decoding.PACKED)
        return not packed and self._given.encoding == InputSettings().encoding

    def _jump(self, scan: Scan, stored: Cursor) -> None:
        head = scan.intake.data
        if self._is_seekable() and stored.offset > len(head) and not scan.intake.ended:
            scan.intake.take(len(head))
            scan.cursor = replace(stored, inode=self.inode, tail=None, finished=False)
            self._done = stored.offset

    def _pieces(self) -> Generator[bytes]:
        self._done = 0
        with self._opened() as file:
            while piece := self._next(file, PIECE_BYTES):
                yield piece

    def _pieces_apart(self, size: int) -> Generator[bytes]:
        """The file is closed between them, since a process may hold only so many open."""
        self._done = 0
        while True:
            with self._opened() as file:
                if self._done and os.fstat(file.fileno()).st_ino != self.inode:
                    raise InputError(f"{self.name} was replaced while it was read. Run again.")
                piece = self._next(file, size)
            if not piece:
                return
            yield piece

    def _next(self, file: IO[bytes], size: int) -> bytes:
        file.seek(self._done)
        piece = file.read(size)
        self._done += len(piece)
        return piece

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb", buffering=0) as file:
                yield file
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from None

    def progress(self) -> tuple[int, int | None]:
        return self._done, max(self._size, self._done)


def _whole_lines(sample: bytes) -> bytes:
    """Text that has no lines stays whole."""
    start, end = sample.find(b"\n") + 1, sample.rfind(b"\n")
    return (sample[start:end] if start < end else sample) + b"\n"
