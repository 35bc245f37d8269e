"""Bytes from files and pipes, decompressed and in UTF-8.

A stream is an iterator of pieces. An empty piece means that nothing more has arrived yet.
"""

import codecs
import itertools
import queue
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import IO, Protocol

import numpy as np
from isal import igzip_lib

from ...models.compiled.strings import places_of
from ...schemas.arrays import Ints
from ...schemas.errors import InputError
from .validate import NOT_TEXT

Pieces = Iterator[bytes]
PIECE_BYTES = 1 << 18
PIPE_WAIT_SECONDS = 0.02
PIPE_BATCH_SECONDS = 0.1
PARQUET = b"PAR1"
UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save it as CSV",
    PARQUET: "Parquet, which cannot be piped or compressed. Name the file itself",
}


class CutOffError(Exception):
    """A compressed stream ends in the middle."""


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def _gzip() -> Decompressor:
    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)


def _zstd() -> Decompressor:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor()


def _bzip2() -> Decompressor:
    import bz2

    return bz2.BZ2Decompressor()


def _xz() -> Decompressor:
    import lzma

    return lzma.LZMADecompressor()


SIGNATURES: dict[bytes, Callable[[], Decompressor]] = {
    b"\x1f\x8b": _gzip,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # the skippable frame that pzstd starts with
    **{b"BZh%d" % level: _bzip2 for level in range(1, 10)},
    b"\xfd7zX": _xz,
}


def pipe_pieces(pipe: IO[bytes]) -> Generator[bytes]:
    """A thread waits on the pipe, so that a slow writer's posts are handed on as they come."""
    arrived: queue.Queue[bytes | OSError] = queue.Queue(64)

    def pump() -> None:
        try:
            while piece := pipe.read(PIECE_BYTES):
                arrived.put(piece)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    threading.Thread(target=pump, name="pipe", daemon=True).start()
    while True:
        deadline = time.monotonic() + PIPE_BATCH_SECONDS
        while time.monotonic() < deadline:
            try:
                piece = arrived.get(timeout=PIPE_WAIT_SECONDS)
            except queue.Empty:
                break
            if isinstance(piece, OSError):
                raise piece
            if not piece:
                return
            yield piece
        yield b""


def decoded(raw: Pieces, encoding: str, name: str) -> Pieces:
    return _in_utf8(_decompressed(raw, name), encoding, name)


def _decompressed(pieces: Pieces, name: str) -> Pieces:
    head = b""
    for piece in pieces:
        head += piece
        if len(head) >= 4:
            break
        yield b""
    pieces = itertools.chain([head] if head else [], pieces)
    new = next((new for start, new in SIGNATURES.items() if head.startswith(start)), None)
    if new is None:
        yield from pieces
        return
    member = None
    for data in pieces:
        if not data:
            yield b""
        # Members may follow one another, with zeros as padding.
        while (data := data if member else data.lstrip(b"\0")) or (
            member and not member.needs_input
        ):
            member = member or new()
            try:
                plain = member.decompress(data, PIECE_BYTES)
            except Exception:  # each library has an error class of its own
                raise InputError(f"{name} is damaged. Copy or download it again.") from None
            data, member = (member.unused_data, None) if member.eof else (b"", member)
            if plain:
                yield plain
    if member:
        raise CutOffError


def _in_utf8(pieces: Pieces, encoding: str, name: str) -> Pieces:
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        yield from pieces
        return
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            yield decoder.decode(piece).encode()
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text. Check --encoding.") from None


class Intake:
    """The bytes that have arrived and are not yet used."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.data = b""
        self.ended = False
        self.cut_off = False

    def fill(self, size: int) -> bool:
        """Take about `size` more bytes, or what there is. False if there were none."""
        pieces, end = [self.data], 0
        try:
            while end < size and (piece := next(self.pieces)):
                pieces.append(piece)
                end += len(piece)
        except StopIteration:
            self.ended = True
        except CutOffError:
            self.ended = self.cut_off = True
        self.data = b"".join(pieces)
        return end > 0

    def wait_for(self, size: int) -> Iterator[None]:
        """Fill until `size` bytes are there or the stream ends, yielding whenever it is idle."""
        while len(self.data) < size and not self.ended:
            if not self.fill(size - len(self.data)) and not self.ended:
                yield None

    def take(self, size: int) -> memoryview:
        taken, self.data = memoryview(self.data)[:size], self.data[size:]
        return taken

    def put_back(self, earlier: Pieces) -> None:
        """Read these pieces before any others."""
        self.pieces = itertools.chain(earlier, self.pieces)
        self.ended = False


def refuse_binary(head: bytes, name: str) -> None:
    for start, what in UNSUPPORTED.items():
        if head.startswith(start):
            raise InputError(f"{name} is {what}.")


def require_text(head: bytes, name: str) -> None:
    try:
        head.decode()
        at = head.find(b"\0", 0, 4)  # UTF-16 without its mark is valid UTF-8
    except UnicodeDecodeError as error:
        at = -1 if error.reason == "unexpected end of data" else error.start
    if at >= 0:
        line = head.count(b"\n", 0, at) + 1
        raise InputError(f"{name}:{line} is {NOT_TEXT} or --encoding utf-16, or save it as UTF-8.")


def refuse_garbled(head: bytes, name: str, encoding: str) -> None:
    """One --encoding serves every file, and would turn a UTF-8 file's `é` into `Ã©`."""
    if head.isascii() or codecs.lookup(encoding).name.startswith("utf"):
        return
    try:
        as_utf8, _ = codecs.utf_8_decode(head.decode(errors="ignore").encode(encoding))
    except UnicodeError:
        return
    if not as_utf8.isascii():
        raise InputError(
            f"{name} is UTF-8, not {encoding}, and --encoding applies to every file. Save the "
            "others as UTF-8, and leave the option out."
        )


def line_ends(data: bytes | memoryview) -> Ints:
    return places_of(ord("\n"), np.frombuffer(memoryview(data).toreadonly(), np.uint8))
