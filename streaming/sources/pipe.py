"""Pipes, whose bytes are kept aside until they prove to have been read before."""

import functools
import tempfile
from collections.abc import Mapping
from typing import IO

from isal.isal_zlib import crc32

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import decoding
from .decoding import PIECE_BYTES, Pieces
from .framing import HEAD_BYTES
from .parts import Reading, stored_cursors
from .scan import BATCH_BYTES, Scan

SPOOL_BYTES = 64 << 20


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
