"""Files that grow, are rotated, or appear while Hustings runs."""

import logging
import os
import re
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from operator import itemgetter
from pathlib import Path

import msgspec

from ...schemas.batches import PostBatch, Receipt
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .decoding import PIECE_BYTES
from .files import TextFile
from .locations import find_files, open_file
from .merge import merged
from .parts import Cursor, Part, Reading, Rereadable, printable, stored_cursors
from .sort import by_time, in_order

log = logging.getLogger(__name__)
RESCAN_SECONDS = 0.1
QUIET_SECONDS = 300  # a file that is unchanged for so long is closed, and its last line is whole
OPEN_FILES = 64
OVERLAP_BYTES = 4096  # read again, to notice that a file was overwritten
SINCE = "watched since: "
# How logrotate and its like rename `posts.jsonl`: posts.jsonl.1, posts.jsonl-20241105.gz.
ROTATED = re.compile(r"(.+?)[._-]\d[\d._:T-]*(?:\.(?:gz|zst|bz2|xz))?")

Files = list[tuple[Path, os.stat_result, bool]]
Excuse = Callable[[], AbstractContextManager[None]]


class Watched:
    """Whatever the files have gained since the last look is merged by time."""

    live = True

    def __init__(self, locations: list[str], settings: InputSettings) -> None:
        self._locations = locations
        self._settings = settings
        self._followed: list[Followed] = []
        self._keys: dict[int, str] = {}  # by inode, which a renamed file keeps
        self._seen: dict[Path, tuple[int, int, int]] = {}
        self._warned: set[str] = set()
        for location in locations:
            for path in find_files(location, required=not Path(location).is_dir()):
                open_file(path, settings)

    def read(self, positions: Mapping[str, str]) -> Reading:
        positions, self._seen = dict(positions), {}
        for key, stored in positions.items():
            with suppress(msgspec.DecodeError):
                self._keys[msgspec.json.decode(stored, type=Cursor).inode] = key
        name = SINCE + ", ".join(printable(Path(one).absolute()) for one in self._locations)
        since = positions.get(name) or str(time.time_ns())
        yield PostBatch(receipt=Receipt(positions={name: since}))
        try:
            while True:
                began = time.monotonic()
                files = self._files(int(since))
                wait = max(RESCAN_SECONDS, 10 * (time.monotonic() - began))  # in a large folder
                self._followed = [one for one in self._followed if not one.ended]
                parts: list[Part] = [*self._followed]
                parts += self._opened(files, positions)
                with closing(merged(parts, dict(positions))) as batches:
                    for batch in batches:
                        positions |= batch.receipt.positions if batch else {}
                        yield batch
                yield None
                while time.monotonic() < began + wait:
                    yield None
        finally:
            while self._followed:
                self._followed.pop().close()

    def _opened(self, files: Files, positions: Mapping[str, str]) -> Iterator[Part]:
        """The files that have changed. Those that changed last stay open."""
        changed, followed = [], {one.file.inode for one in self._followed}
        for path, stat, stranger in files:
            state = stat.st_ino, stat.st_size, stat.st_mtime_ns
            if stat.st_ino not in followed and self._seen.get(path) != state:
                self._seen[path] = state
                followed.add(stat.st_ino)
                changed.append((path, stat.st_mtime, stranger))
        quiet = time.time() - QUIET_SECONDS
        latest = sorted((one for one in changed if one[1] > quiet), key=itemgetter(1))[-OPEN_FILES:]
        for path, modified, stranger in changed:
            with self._excused():
                part = open_file(path, self._settings, WatchedFile)
                if isinstance(part, WatchedFile):
                    part.key = self._keys.setdefault(part.inode, f"{part.key}#{part.inode}")
                    part.stranger = stranger
                ordered = in_order(part, positions)
                if isinstance(part, WatchedFile) and (path, modified, stranger) in latest:
                    self._followed.append(Followed(part, ordered is not part, self._excused))
                    yield self._followed[-1]
                elif isinstance(ordered, Rereadable):
                    yield Excused(ordered, self._excused)
        self._followed.sort(key=lambda one: one.file.modified)
        for one in self._followed[:-OPEN_FILES]:
            one.file.follow = False

    def _files(self, since: int) -> Files:
        """Those that are named, and what they have been renamed or copied to in their folders.

        The flag marks a stranger, which has only the inode and the stem of a watched file.
        """
        named = [path for one in self._locations for path in find_files(one, required=False)]
        former = {inode: Path(re.sub(r"#\d+$", "", key)) for inode, key in self._keys.items()}
        known = {*named, *former.values()}
        candidates = dict.fromkeys(named, False)
        for folder in {path.parent for path in known}:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    old, rotated = former.get(entry.inode()), ROTATED.fullmatch(entry.name)
                    if rotated and folder / rotated[1] in known:
                        if old or entry.stat().st_mtime_ns >= since:
                            candidates.setdefault(Path(entry), False)
                    elif old and old.name != entry.name and entry.name.startswith(old.stem):
                        candidates.setdefault(Path(entry), True)
        files = []
        for path, stranger in candidates.items():
            with suppress(OSError):  # it has gone again
                files.append((path, path.stat(), stranger))
        return files

    @contextmanager
    def _excused(self) -> Iterator[None]:
        """One unreadable or half-written file does not stop the others. It is tried again."""
        try:
            yield
        except OverwrittenError:
            pass
        except InputError as error:
            if str(error) not in self._warned:
                self._warned.add(str(error))
                log.warning("%s", error)

    def progress(self) -> tuple[int, int | None]:
        return 0, None


class OverwrittenError(Exception):
    """What has been read of a file is no longer in it."""


class WatchedFile(TextFile):
    """It may be a copy of a file that was read, and with `follow` it waits at its end."""

    follow = stranger = False
    modified = float("inf")

    def _cursors(self, positions: Mapping[str, str]) -> list[Cursor | None]:
        stored = stored_cursors(positions, self.key, self.inode, self._head.head)
        return [*stored] if self.stranger else [*stored, None]

    def _pieces(self) -> Generator[bytes]:
        self._done, seen = 0, {0: b""}  # the bytes before an offset
        with self._opened() as file:
            while True:
                self.modified = os.fstat(file.fileno()).st_mtime
                ended = not self.follow or time.time() - self.modified > QUIET_SECONDS
                again = min(self._done, OVERLAP_BYTES)
                data = os.pread(file.fileno(), again + PIECE_BYTES, self._done - again)
                if not data.startswith(seen.get(self._done, b"")):
                    yield b""
                    raise OverwrittenError
                self._done += len(piece := data[again:])
                seen = {self._done: data[-OVERLAP_BYTES:]}
                if ended and not piece:
                    return
                yield piece


class Followed:
    """An open file. Each `read` takes what it has gained, in order of time."""

    live = False

    def __init__(self, file: WatchedFile, unsorted: bool, excused: Excuse) -> None:
        self.file, self._unsorted, self._excused = file, unsorted, excused
        self._reading: Reading | None = None
        self.ended, file.follow = False, True

    def progress(self) -> tuple[int, int | None]:
        return self.file.progress()

    def read(self, positions: Mapping[str, str]) -> Reading:
        gained = self._gained(positions)
        if self._unsorted:
            yield from (batch for batch, _ in by_time(gained, self.file.key, positions, OPEN_FILES))
        else:
            yield from gained
        self._unsorted = True  # whatever is appended may be a page with its newest post first

    def _gained(self, positions: Mapping[str, str]) -> Iterator[PostBatch]:
        self._reading = self._reading or self.file.read(positions)
        with self._excused():
            for batch in self._reading:
                if batch is None:
                    return
                yield batch
        self.ended = True

    def close(self) -> None:
        if self._reading:
            self._reading.close()


class Excused(Rereadable):
    """A file that is read to its end, or as far as it can be."""

    def __init__(self, part: Rereadable, excused: Excuse) -> None:
        self._part, self._excused = part, excused

    def glance(self, positions: Mapping[str, str]) -> Reading:
        with self._excused():
            yield from self._part.glance(positions)

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        with self._excused():
            yield from self._part.read(positions, among)
