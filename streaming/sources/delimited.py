"""CSV and its relatives. Arrow reads the regular ones; the `csv` module reads the rest."""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...schemas.arrays import Ints
from ...schemas.errors import InputError
from .bulk import line_ends, offsets_of
from .cells import PADDING
from .drafts import NOT_TEXT, TOO_LARGE, Draft, Place
from .framing import Lines
from .layouts import Mapped, MissingColumnsError
from .records import RecordReader

SEPARATORS = ",;\t|"
TITLE_LINES = 30
BLOCK_BYTES = 1 << 18  # stays in the processor's cache
QUOTE, RETURN, NEWLINE = b'"\r\n'
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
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


def find_header(head: bytes, name: str, check: Callable[[list[str]], object]) -> Header:
    """The first row, under any separator, that `check` does not refuse. Titles are passed over."""
    refusals: list[tuple[int, str]] = []
    for number, line in zip(range(1, TITLE_LINES + 1), LINE.finditer(head), strict=False):
        text = line[0].decode(errors="replace")
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            with suppress(csv.Error):
                row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                names = [cell.strip(PADDING) for cell in row]
                try:
                    check(names)
                    return Header(names, separator, line.end(), number)
                except MissingColumnsError as error:
                    if named := [cell[:30] for cell in names if cell]:
                        listed = ", ".join(named[:12]) + ", ..." * (len(named) > 12)
                        refusals.append((len(named), f"{error}. Its columns are {listed}"))
    if not refusals:
        raise InputError(f"{name} is empty.")
    raise InputError(f"{name} has {max(refusals, key=lambda refusal: refusal[0])[1]}.")


def require_text(head: bytes, name: str) -> None:
    try:
        head.decode()
        at = head.find(b"\0", 0, 4)  # UTF-16 without its mark is valid UTF-8
    except UnicodeDecodeError as error:
        at = -1 if error.reason == "unexpected end of data" else error.start
    if at >= 0:
        line = head.count(b"\n", 0, at) + 1
        raise InputError(f"{name}:{line} is {NOT_TEXT} or --encoding utf-16, or save it as UTF-8.")


def read_rows(data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int) -> Rows:
    """The whole rows at the start of `data`, without the empty ones."""
    return _read_regular(data, header, wanted, final, limit) or _read_irregular(
        data, header, wanted, final, limit
    )


def _read_regular(
    data: bytes, header: Header, wanted: Sequence[str], final: bool, limit: int
) -> Rows | None:
    """None unless quotes only ever enclose whole cells, and every row is as wide as the header."""
    octets = np.frombuffer(data, np.uint8)
    newlines = line_ends(data)
    quotes = offsets_of(QUOTE, data)
    last_lines = np.flatnonzero(np.searchsorted(quotes, newlines) % 2 == 0)
    if not len(last_lines):
        return None
    ends = newlines[last_lines] + 1
    used = int(ends[-1])
    if (final and used < len(data)) or len(data) - used > limit:
        return None
    quotes = quotes[: np.searchsorted(quotes, used)]
    beside = np.zeros(256, bool)
    beside[[QUOTE, RETURN, NEWLINE, ord(header.separator)]] = True
    opening = quotes[::2]
    if not (
        beside[octets[opening[opening > 0] - 1]].all() and beside[octets[quotes[1::2] + 1]].all()
    ):
        return None
    sizes = np.diff(ends, prepend=0)
    if sizes.max() > limit:
        return None
    places = [str(header.names.index(name)) for name in wanted]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[:used],
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=max(BLOCK_BYTES, 2 * int(sizes.max())),
                column_names=[str(place) for place in range(len(header.names))],
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=places, column_types=dict.fromkeys(places, pa.string())
            ),
        ).rename_columns(list(wanted))
    except pa.ArrowInvalid:
        return None
    filled = sizes - 1 - (octets[ends - 2] == RETURN) > 0
    lines = np.concatenate(([0], last_lines[:-1] + 1))[filled]
    # A row of empty cells is short, or it begins with padding.
    starts = ends - sizes
    doubtful = filled & ((sizes <= 3 * len(header.names) + 1) | (octets[starts] == ord(" ")))
    padding = f'{header.separator}" \t\r\n'.encode()
    for start, end in zip(starts[doubtful].tolist(), ends[doubtful].tolist(), strict=True):
        if not data[start:end].strip(padding):
            return None
    return (
        Rows(table, lines, [], used, int(last_lines[-1]) + 1) if len(table) == len(lines) else None
    )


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


class Delimited(Lines):
    def __init__(self, name: str, reader: RecordReader, header: Header, mapped: Mapped) -> None:
        super().__init__(name, reader)
        self.header = header
        self.mapped = mapped
        self.count = header.lines

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        wanted = list(dict.fromkeys(self.mapped.sources.values()))
        rows = read_rows(data, self.header, wanted, final, self.limit) if data else None
        if not rows or not rows.used_bytes:
            return 0, None
        self.count += rows.used_lines
        split = functools.cache(data.splitlines)
        draft = Draft(place, lambda line: split()[line], faults=rows.faults)
        self.mapped.add(draft, rows.table, rows.lines)
        return rows.used_bytes, draft
