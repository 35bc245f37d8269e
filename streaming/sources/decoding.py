"""Bytes from files and pipes, decompressed and in UTF-8.

A stream is an iterator of pieces. An empty piece means that nothing more has arrived yet.
"""

import bz2
import codecs
import csv
import io
import itertools
import lzma
import queue
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import IO, Any

import numpy as np
from isal import igzip_lib

from ...models.compiled.strings import places_of
from ...schemas.arrays import Ints
from ...schemas.errors import InputError
from .validate import NOT_TEXT

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Pieces = Iterator[bytes]
PIECE_BYTES = 1 << 18  # fits the processor's cache
PIPE_WAIT_SECONDS = 0.02
PIPE_BATCH_SECONDS = 0.1
PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_zstd = partial(zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 31})
SIGNATURES: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP),
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # the skippable frame that pzstd starts with
    **{b"BZh%d" % level: bz2.BZ2Decompressor for level in range(1, 10)},
    b"\xfd7zX": lzma.LZMADecompressor,
}
PACKED = (*SIGNATURES, *WORKBOOKS)


class CutOffError(Exception):
    """A compressed stream ends in the middle."""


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


def decoded(pieces: Pieces, encoding: str, name: str) -> Pieces:
    head = b""
    for piece in pieces:
        head += piece
        if len(head) >= 4:
            break
        yield b""
    pieces = itertools.chain([head] if head else [], pieces)
    if head.startswith(WORKBOOKS):
        yield from _sheet_as_csv(pieces, name)
        return
    for start, new in SIGNATURES.items():
        if head.startswith(start):
            pieces = _decompressed(pieces, new, name)
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    yield from pieces if is_utf8 else _in_utf8(pieces, encoding, name)


def _sheet_as_csv(pieces: Pieces, name: str) -> Pieces:
    """A workbook's largest sheet: the others are usually notes."""
    from python_calamine import CalamineError, load_workbook

    workbook, text = io.BytesIO(), io.StringIO()
    yield from (b"" for piece in pieces if not workbook.write(piece))
    try:
        book = load_workbook(io.BytesIO(workbook.getvalue()))
        sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in book.sheet_names]
    except CalamineError:
        raise InputError(
            f"{name} is a zip archive or damaged. Unpack it, or save it as CSV."
        ) from None
    csv.writer(text).writerows(max(sheets, key=lambda sheet: sheet.height).to_python())
    yield text.getvalue().encode()


def _decompressed(pieces: Pieces, new: Callable[[], Any], name: str) -> Pieces:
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
    """One --encoding serves every file, and would turn a UTF-8 file's `é` into `Ã©`."""
    decoder, checked = codecs.getincrementaldecoder(encoding)("replace"), False
    for piece in pieces:
        if not checked and (checked := not piece.isascii()) and _lead_of_utf8(piece) > 0:
            raise InputError(
                f"{name} is UTF-8, not {encoding}, and --encoding applies to every file. Save the "
                "others as UTF-8, and leave the option out."
            )
        try:
            yield decoder.decode(piece).encode()
        except UnicodeError:
            raise InputError(f"{name} is not {encoding} text. Check --encoding.") from None


def _lead_of_utf8(data: bytes) -> int:
    """How many more of its letters outside ASCII are sound UTF-8 than are not."""
    text, _ = codecs.utf_8_decode(data, "replace")
    return len(text) - len(text.encode("ascii", "ignore")) - 2 * text.count("\ufffd")


def require_text(head: bytes, name: str) -> None:
    """A stray byte among UTF-8 costs only its record."""
    if head.startswith(PARQUET):
        raise InputError(f"{name} is Parquet, which cannot be piped or compressed. Name the file.")
    text = head.decode(errors="replace")
    if "\0" in text[:4] or _lead_of_utf8(head) < 0:  # UTF-16 without its mark is valid UTF-8
        line = text.partition("\ufffd")[0].count("\n") * ("\ufffd" in text) + 1
        raise InputError(f"{name}:{line} is {NOT_TEXT} or --encoding utf-16, or save it as UTF-8.")


class Intake:
    """The bytes that have arrived and are not yet used."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.data = b""
        self.ended = False
        self.cut_off = False

    def fill(self, size: int) -> bool:
        """Take about `size` more bytes, or what there is. False if there were none."""
        joined, end = io.BytesIO(), 0  # each piece is copied while it is still in the cache
        joined.write(self.data)
        try:
            while end < size and (piece := next(self.pieces)):
                end += joined.write(piece)
        except StopIteration:
            self.ended = True
        except CutOffError:
            self.ended = self.cut_off = True
        self.data = joined.getvalue()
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


def line_ends(data: bytes | memoryview) -> Ints:
    return places_of(ord("\n"), np.frombuffer(memoryview(data).toreadonly(), np.uint8))
