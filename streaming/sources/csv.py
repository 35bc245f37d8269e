"""CSV and its relatives. Arrow reads regular rows, and the `csv` module the rest."""

import csv
import io
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...models.compiled.kernels import bare
from ...models.compiled.lanes import BYTES, bits, load, lowest
from ...schemas.arrays import Bools, Bytes, Ints
from ...schemas.errors import InputError
from .cells import PADDING
from .columns import MissingColumnsError
from .decoding import line_ends
from .validate import NOT_TEXT, TOO_LARGE

QUOTE, RETURN, NEWLINE = b'"\r\n'
BLOCK_BYTES = 1 << 18  # stays in the processor's cache
UNDECODED = re.compile("[\udc80-\udcff]")
OPEN_QUOTE = "a quote is never closed"
EXTRA_CELLS = "more cells than the header has; put quotes around text that holds the separator"
SEPARATORS = ",;\t|"
TITLE_LINES = 30
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


_limit_lock = threading.Lock()


class Header(NamedTuple):
    names: list[str]
    separator: str
    end: int  # bytes up to the first row
    lines: int
    spaced: bool  # a blank follows each separator, which Arrow would keep


class Rows(NamedTuple):
    table: pa.Table
    lines: Ints  # where each row starts, counted from 0
    faults: list[tuple[int, str]]
    used_bytes: int
    used_lines: int


def find_header(head: bytes, name: str, check: Callable[[list[str]], object]) -> Header:
    """The first row, under any separator, that `check` does not refuse. Titles are passed over."""
    refusals: list[tuple[tuple[int, ...], InputError]] = []
    for number, line in zip(range(1, TITLE_LINES + 1), LINE.finditer(head), strict=False):
        text = line[0].decode(errors="replace")
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            with suppress(csv.Error):
                row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                names = [cell.strip(PADDING) for cell in row]
                try:
                    check(names)
                    spaced = text.count(f"{separator} ") >= max(len(names) - 1, 1)
                    return Header(names, separator, line.end(), number, spaced)
                except MissingColumnsError as error:
                    if width := sum(map(bool, names)):
                        likeness = -error.count, width > 1, -number, width
                        refusals.append((likeness, error.about(name, names)))
    if not refusals:
        raise InputError(f"{name} is empty.")
    raise max(refusals, key=itemgetter(0))[1]  # the row that is most like a header


def read_rows(data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int) -> Rows:
    """The whole rows at the start of `data`, without the empty ones."""
    newlines = line_ends(data)
    last_lines = _last_lines(data, newlines, header.separator) if len(newlines) else newlines
    if len(last_lines) and not header.spaced:
        ends = newlines[last_lines] + 1
        if len(data) - ends[-1] <= (0 if final else limit) and (
            rows := _read_regular(data, ends, last_lines, header, wanted, limit)
        ):
            return rows
    with _long_cells(limit):
        return _read_irregular(data, header, wanted, final, limit)


@contextmanager
def _long_cells(limit: int) -> Iterator[None]:
    """The `csv` module has one limit for the whole process, so the host's is put back."""
    with _limit_lock:
        before = csv.field_size_limit(max(csv.field_size_limit(), limit))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _last_lines(data: bytes, newlines: Ints, separator: str) -> Ints:
    """The lines on which a row ends; none unless quotes only ever enclose whole cells."""
    edges, ending = np.zeros(256, np.bool_), np.zeros(len(newlines), np.bool_)
    edges[[QUOTE, RETURN, NEWLINE, ord(separator)]] = True
    regular = _mark_endings(np.frombuffer(data, np.uint8), newlines, edges, ending)
    return np.flatnonzero(ending) if regular else newlines[:0]


@bare
def _mark_endings(data: Bytes, newlines: Ints, edges: Bools, ending: Bools) -> bool:
    """False if a quote opens after, or closes before, a byte that is none of the `edges`."""
    start, inside, regular = 0, 0, True
    for line, end in enumerate(newlines):
        for at in range(start, end, BYTES):
            size, quotes = min(end - at, BYTES), np.uint64(0)
            if at + BYTES <= len(data):
                quotes = bits(load(data, at) == QUOTE)
            else:
                for place in range(size):
                    quotes |= np.uint64(data[at + place] == QUOTE) << np.uint64(place)
            while lowest(quotes) < size:
                beside = at + lowest(quotes) + 2 * inside - 1
                regular &= beside < 0 or edges[data[beside]]
                quotes, inside = quotes & quotes - np.uint64(1), 1 - inside
        start, ending[line] = end + 1, not inside
    return regular


def _read_regular(
    data: bytes, ends: Ints, last_lines: Ints, header: Header, wanted: Sequence[str], limit: int
) -> Rows | None:
    """None unless Arrow finds these very rows, each as wide as the header."""
    octets = np.frombuffer(data, np.uint8)
    starts = np.concatenate(([0], ends[:-1]))
    sizes = ends - starts
    used, longest = int(ends[-1]), int(sizes.max())
    if longest > limit:
        return None
    # A row of empty cells is short, or it begins with padding.
    filled = sizes - 1 - (octets[np.maximum(ends - 2, 0)] == RETURN) > 0
    doubtful = filled & ((sizes <= 3 * len(header.names) + 1) | (octets[starts] == ord(" ")))
    padding = f'{header.separator}" \t\r\n'.encode()
    for start, end in zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True):
        if not data[start:end].strip(padding):
            return None
    places = [str(header.names.index(name)) for name in wanted]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[:used],
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=max(BLOCK_BYTES, 2 * longest),
                column_names=[str(place) for place in range(len(header.names))],
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=places, column_types=dict.fromkeys(places, pa.string())
            ),
        ).rename_columns(list(wanted))
    except pa.ArrowInvalid:
        return None
    lines = np.concatenate(([0], last_lines[:-1] + 1))[filled]
    if len(table) != len(lines):
        return None
    return Rows(table, lines, [], used, int(last_lines[-1]) + 1)


def _read_irregular(
    data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int
) -> Rows:
    lines = io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()
    if lines and not final and not lines[-1].endswith("\n"):
        lines.pop()
    places = [header.names.index(name) for name in wanted]
    width = len(header.names)
    rows, starts, faults = [], [], []
    at = searched = 0
    while at < len(lines):
        # Where one open quote found no sound end, no later one will.
        row, span = _next_row(lines, at, at + 1 if at < searched else len(lines), header, limit)
        reason = None
        if row is None:
            awaited = not final and at >= searched and at + span == len(lines)
            if awaited and sum(map(len, lines[at:])) <= limit:
                break  # the rest of it may be yet to come
            row, reason, searched, span = [], OPEN_QUOTE, max(searched, at + span - 1), 1
        text = "".join(lines[at : at + span])
        if len(text) * 4 > limit and len(text.encode(errors="surrogateescape")) > limit:
            reason = TOO_LARGE
        elif not text.isascii() and UNDECODED.search(text):
            reason = NOT_TEXT
        elif len(row) > width and "".join(row[width:]).strip(PADDING):
            reason = EXTRA_CELLS
        if reason:
            faults.append((at, reason))
        elif "".join(row).strip(PADDING):
            rows.append([row[place] if place < len(row) else None for place in places])
            starts.append(at)
        at += span
    columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(len(wanted))]
    rest = "".join(lines[:at]).encode(errors="surrogateescape")
    return Rows(pa.table(columns, list(wanted)), np.array(starts, np.int64), faults, len(rest), at)


def _next_row(
    lines: list[str], at: int, stop: int, header: Header, limit: int
) -> tuple[list[str] | None, int]:
    """A row's cells, or None if a quote stays open, and how many lines were looked at."""

    closed = True

    def following() -> Iterator[str]:
        nonlocal closed
        size = 0
        for index in range(at, stop):
            yield lines[index]
            if (size := size + len(lines[index])) > limit:
                break
        closed = False

    reader = csv.reader(following(), delimiter=header.separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        return next(reader), reader.line_num
    # Text after a closing quote, as in `"Yes" she said`, is kept as a spreadsheet keeps it,
    # unless that quote is more likely to open a cell of a later row.
    if closed and reader.line_num == 1 and lines[at].count('"') % 2 == 0:
        with suppress(csv.Error):
            return next(csv.reader([lines[at]], reader.dialect, strict=False)), 1
    return None, reader.line_num
