"""Text files and pipes: finding them, and reading them in large pieces from a checked position."""

import functools
import glob
import logging
import os
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from isal.isal_zlib import crc32
from msgspec.structs import replace

from ...schemas.arrays import Ints
from ...schemas.batches import PostBatch, Receipt
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import decoding
from .decoding import PARQUET, PIECE_BYTES, Intake, Pieces
from .formats import x_v2
from .framing import HEAD_BYTES, Framer, choose_framer
from .json import RecordReader
from .json_faults import mended
from .parts import (
    Cursor,
    Part,
    Reading,
    Rereadable,
    first_cursor,
    printable,
    stamp_of,
    stored_cursors,
)
from .tables import ParquetFile
from .validate import Draft, refuse_if_hopeless, settled

BATCH_BYTES = 8 << 20  # later stages do some work for each distinct word of a batch
OPEN_FILES = 32
SAMPLE_BYTES, SAMPLE_SHARE = 2048, 512  # of a large file, one byte in so many is looked at
SPOOL_BYTES = 64 << 20
CUT_OFF = "the compressed file is cut off here"
log = logging.getLogger(__name__)

ENDINGS = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".sse"}
COMPRESSED = {".gz", ".zst", ".bz2", ".xz"}


class Scan:
    """One pass over a stream. Its generators yield None whenever the stream is idle."""

    def __init__(self, raw: Pieces, name: str, settings: InputSettings, inode: int = 0) -> None:
        self.name = name
        self.intake = Intake(decoding.decoded(raw, settings.encoding, name))
        self.reader = RecordReader(settings, name)
        self.reader.included = _included(Path(name))
        self.cursor = first_cursor(settings, inode)
        self.framer: Framer
        self._start = 0

    def begin(self) -> Iterator[None]:
        """Recognise the kind of file, as soon as enough of it has arrived."""
        intake = self.intake
        while True:
            arrived = intake.fill(HEAD_BYTES)
            head = intake.data[:HEAD_BYTES]
            complete = intake.ended or len(head) == HEAD_BYTES
            if complete or b"\n" in head.lstrip():
                try:
                    self.framer, self._start = choose_framer(head, self.name, self.reader)
                    return
                except InputError:
                    if complete or head.count(b"\n") > 30:
                        raise
            if not arrived:
                yield None

    def skip_to(
        self, stored: Cursor, spool: IO[bytes] | None = None
    ) -> Generator[None, None, bool]:
        """Pass over what was read before. False if these are other bytes; they go to `spool`."""
        intake, cursor = self.intake, copy(self.cursor)
        while cursor.offset < stored.offset:
            if spool:
                yield from intake.wait_for(1)
            elif not intake.data:  # a file is not waited for: if it is shorter, it is another
                intake.fill(1)
            if not (piece := intake.take(stored.offset - cursor.offset)):
                return False
            cursor.advance(piece)
            if spool:
                spool.write(piece)
        if cursor.checksum != stored.checksum:
            return False
        self._start = max(self._start - stored.offset, 0)
        self.framer.count = cursor.count = stored.count
        self.reader.undelivered = stored.undelivered
        self.cursor = cursor
        if stored.tail:
            size, checksum = stored.tail
            yield from intake.wait_for(size + 1)
            if crc32(intake.data[:size]) == checksum and intake.data[size : size + 1] in b"\r\n":
                cursor.advance(intake.take(size))
                intake.cut_off &= bool(intake.data)
        return True

    def drafts(self, size: int) -> Iterator[tuple[Draft, Cursor] | None]:
        """Each draft, with the position after it."""
        intake, cursor = self.intake, self.cursor
        self.reader.undelivered = self.reader.undelivered or 0
        cursor.advance(intake.take(self._start))
        used = len(intake.data)
        while used or not intake.ended:
            # An unfinished record is scanned again, so the buffer doubles until it is whole.
            wanted = size - len(intake.data) if used else max(size, len(intake.data))
            arrived = not intake.ended and intake.fill(wanted)
            if not (arrived or used or intake.ended):
                yield None
                continue
            used, draft = self.framer.cut(intake.data, final=False)
            cursor.advance(intake.take(used))
            if draft:
                cursor.count, cursor.undelivered = self.framer.count, self.reader.undelivered
                cursor.finished = intake.ended and not intake.data and not intake.cut_off
                yield draft, cursor
        _, draft = self.framer.cut(intake.data, final=True)
        if intake.cut_off:
            draft = draft or Draft(lambda _record: f"the end of {self.name}")
            draft.faults[-1:] = [(draft.faults[-1][0] if draft.faults else 0, CUT_OFF)]
        if draft:
            cursor.tail, cursor.finished = (len(intake.data), crc32(intake.data)), True
            yield draft, cursor

    def batches(self, key: str, settings: InputSettings, inspected: bool, size: int) -> Reading:
        for step in self.drafts(size):
            if step is None:
                yield None
                continue
            draft, cursor = step
            if not inspected and draft.posts:
                settings, inspected = settled(draft, (), self.name, settings), True
            draft.receipt.positions[key] = cursor.encode()
            yield draft.finish(settings)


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


class Pipe:
    """Standard input, or another stream that can be read only once."""

    live = False

    def __init__(self, pipe: IO[bytes], name: str, settings: InputSettings) -> None:
        self.name, self._pipe, self._settings, self._done = name, pipe, settings, 0

    def read(self, positions: Mapping[str, str]) -> Reading:
        scan = Scan(self._pieces(), self.name, self._settings)
        yield from scan.begin()
        intake = scan.intake
        # A pipe has no name of its own, so it goes by its first line.
        first_line = intake.data[:HEAD_BYTES].lstrip().partition(b"\n")[0][:1000].rstrip()
        key = f"pipe {crc32(first_line):08x}"
        with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool:
            for stored in stored_cursors(positions, key):
                if not (yield from scan.skip_to(stored, spool)):
                    spool.write(intake.take(len(intake.data)))
                    spool.seek(0)
                    intake.put_back(iter(functools.partial(spool.read, PIECE_BYTES), b""))
                    yield from intake.wait_for(1)
            yield from scan.batches(key, self._settings, inspected=False, size=BATCH_BYTES)

    def _pieces(self) -> Pieces:
        try:
            for piece in decoding.pipe_pieces(self._pipe):
                self._done += len(piece)
                yield piece
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from None

    def progress(self) -> tuple[int, int | None]:
        return self._done, None


def find_files(location: str, required: bool = True) -> list[Path]:
    """A file, the data files in a folder and below it, or a glob's matches; sorted by name."""
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (leaves an unknown ~name alone)
    if os.path.exists(path):  # noqa: PTH110 (never raises)
        matches = [path]
    else:
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = [
        file
        for match in matches
        for file in (_within(match, required) if match.is_dir() else [match])
        if not _twin(file, "users", "data")
    ]
    if files or not required:
        return files
    if matches:
        raise InputError(f"{location} holds no JSON, CSV or Parquet file. Name the files instead.")
    raise InputError(f"There is no file {location}. Check the path.")


def _within(folder: Path, warn: bool) -> list[Path]:
    files: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.rglob("*")):
        name = path.stem if path.suffix.lower() in COMPRESSED else path.name
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if not hidden and path.is_file():
            (files if Path(name).suffix.lower() in ENDINGS else others).append(path)
    if warn and files and others:
        log.warning(
            "Left out for not ending like data: %s%s. To read such files, name them or use a glob.",
            others[0],
            f" and {len(others) - 1:,} more" * (len(others) > 1),
        )
    return files


def open_file(path: Path, settings: InputSettings, text: type[TextFile] = TextFile) -> Part:
    try:
        if not path.is_file():
            return Pipe(path.open("rb", buffering=0), str(path), settings)
        with path.open("rb") as file:
            head = file.read(12)
        if head[8:] == b"DUCK":
            from .archive import Archive

            return Archive(path, settings)
        settings = _with_owner(path, settings)
        return (ParquetFile if head.startswith(PARQUET) else text)(path, settings)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _twin(path: Path, own: str, other: str) -> Path | None:
    """academictwitteR saves a page's posts in data_1.json, and its `includes` in users_1.json."""
    twin = path.match(f"{own}_*.json") and path.with_name(other + path.name.removeprefix(own))
    return twin if twin and twin.exists() else None


def _included(path: Path) -> Any:
    with suppress(OSError, ValueError):
        if users := _twin(path, "data", "users"):
            return x_v2.by_id(msgspec.json.decode(mended(users.read_bytes()), type=x_v2.Includes))
    return None


def _with_owner(path: Path, settings: InputSettings) -> InputSettings:
    """X's archive of an account names the author once, in a file beside the posts."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if path.suffix == ".js":
            listed = path.with_name("account.js").read_bytes().partition(b"=")[2]
            account = msgspec.json.decode(listed)[0]["account"]
            owner = {"author": account["accountId"], "handle": account["username"], "platform": "x"}
            return settings.model_copy(update={"assume": owner | settings.assume})
    return settings
