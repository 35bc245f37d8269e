"""The rows of a delimited table. Arrow reads regular ones, and the `csv` module the rest."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...schemas.arrays import Ints
from .bulk import BLOCK_BYTES, line_ends, offsets_of
from .cells import PADDING
from .drafts import NOT_TEXT, TOO_LARGE

QUOTE, RETURN, NEWLINE = b'"\r\n'
SAMPLE_LINES = 64
UNDECODED = re.compile("[\udc80-\udcff]")
OPEN_QUOTE = "a quote is never closed"
EXTRA_CELLS = "more cells than the header has; put quotes around text that holds the separator"


class Header(NamedTuple):
    names: list[str]
    separator: str
    end: int  # bytes up to the first row
    lines: int


class Rows(NamedTuple):
    table: pa.Table
    lines: Ints  # where each row starts, counted from 0
    faults: list[tuple[int, str]]
    used_bytes: int
    used_lines: int


def read_rows(data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int) -> Rows:
    """The whole rows at the start of `data`, without the empty ones."""
    newlines = line_ends(data)
    for find_rows in (_single_lines, _quoted_rows) if len(newlines) else ():
        last_lines = find_rows(data, newlines, header.separator)
        if last_lines is None or not len(last_lines):
            continue
        ends = newlines[last_lines] + 1
        if len(data) - ends[-1] <= (0 if final else limit) and (
            rows := _read_regular(data, ends, last_lines, header, wanted, limit)
        ):
            return rows
    return _read_irregular(data, header, wanted, final, limit)


def _single_lines(data: bytes, newlines: Ints, separator: str) -> Ints | None:
    """Every line, if the first few and the last are rows. Arrow's count then shows if all are."""
    if len(newlines) <= SAMPLE_LINES:
        return None
    sample = data[: newlines[SAMPLE_LINES - 1] + 1] + data[newlines[-2] + 1 : newlines[-1] + 1]
    rows = _quoted_rows(sample, line_ends(sample), separator)
    return np.arange(len(newlines)) if rows is not None and len(rows) > SAMPLE_LINES else None


def _quoted_rows(data: bytes, newlines: Ints, separator: str) -> Ints | None:
    """The lines on which a row ends; None unless quotes only ever enclose whole cells."""
    octets = np.frombuffer(data, np.uint8)
    quotes = offsets_of(QUOTE, memoryview(data)[: newlines[-1]])
    beside = np.zeros(256, bool)
    beside[[QUOTE, RETURN, NEWLINE, ord(separator)]] = True
    opening, closing = quotes[::2], quotes[1::2]
    if beside[octets[opening[opening > 0] - 1]].all() and beside[octets[closing + 1]].all():
        return np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
    return None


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
    if len(table) != len(lines) or any(map(_has_padded_quote, table.columns)):
        return None
    return Rows(table, lines, [], used, int(last_lines[-1]) + 1)


def _has_padded_quote(column: pa.ChunkedArray) -> bool:
    """Arrow takes a quote after a space for part of the text."""
    padded = column.filter(pc.starts_with(column, " "))
    return len(padded) > 0 and bool(pc.any(pc.match_substring_regex(padded, '^ +"')).as_py())


def _read_irregular(
    data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int
) -> Rows:
    lines = io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()
    if lines and not final and not lines[-1].endswith("\n"):
        lines.pop()
    csv.field_size_limit(max(csv.field_size_limit(), limit))
    places = [header.names.index(name) for name in wanted]
    width = len(header.names)
    rows, starts, faults = [], [], []
    at = 0
    while at < len(lines):
        row, span, reason = _next_row(lines, at, header.separator, limit)
        if reason == OPEN_QUOTE and not span:
            if not final:
                break
            span = 1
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
    lines: list[str], at: int, separator: str, limit: int
) -> tuple[list[str], int, str | None]:
    """A row's cells, how many lines it takes (none if it may go on), and what is wrong with it."""
    size = 0

    def following() -> Iterator[str]:
        nonlocal size
        for index in range(at, len(lines)):
            yield lines[index]
            if (size := size + len(lines[index])) > limit:
                return

    reader = csv.reader(following(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num, None
    except csv.Error as error:
        if "unexpected end" in str(error):
            return [], int(size > limit), OPEN_QUOTE
    # Text after a closing quote, as in `"Yes" she said`, is kept as a spreadsheet keeps it,
    # unless that quote is more likely to open a cell of the next row.
    text = "".join(lines[at : at + reader.line_num])
    with suppress(csv.Error):
        if reader.line_num == 1 and text.count('"') % 2 == 0:
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True)), 1, None
    return [], 1, OPEN_QUOTE
