"""One pass over the text of a file or a pipe, in large pieces from a checked position."""

from collections.abc import Generator, Iterator
from copy import copy
from pathlib import Path
from typing import IO

from isal.isal_zlib import crc32

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import decoding
from .companions import included
from .decoding import Intake, Pieces
from .framing import HEAD_BYTES, Framer, choose_framer
from .json import RecordReader
from .parts import Cursor, Reading, first_cursor
from .validate import Draft, settled

BATCH_BYTES = 8 << 20  # later stages do some work for each distinct word of a batch
CUT_OFF = "the compressed file is cut off here"


class Scan:
    """One pass over a stream. Its generators yield None whenever the stream is idle."""

    def __init__(self, raw: Pieces, name: str, settings: InputSettings, inode: int = 0) -> None:
        self.name = name
        self.intake = Intake(decoding.decoded(raw, settings.encoding, name))
        self.reader = RecordReader(settings, name)
        self.reader.included = included(Path(name))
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
