"""What kind of text a file holds, and where its records begin and end."""

import functools
import re
from pathlib import PurePath
from typing import Protocol

import msgspec
import numpy as np

from ...schemas.arrays import Ints
from .columns import Mapped, match_layout
from .csv import Header, find_header, read_rows
from .decoding import line_ends, refuse_binary, refuse_garbled, require_text
from .json import BOM, RecordReader
from .validate import TOO_LARGE, Draft, Place, numbered

QUOTE, OPEN, CLOSE = b'"{}'
DEEPEST = 100_000
BETWEEN = b"[], \t\r\n"
ESCAPES = re.compile(rb'\\[\\"]')
HEAD_BYTES = 1 << 16
JSON_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)
ARRAY = re.compile(rb"\s*\[\s*(?:[{\]]|$)")
BETWEEN_LINES = re.compile(rb'\}[ \t\r,]*\n\s*\{"')
# A line that ends inside an object, or two objects that share a line.
ACROSS_LINES = re.compile(rb'(?:[{\[]|[^}],)[ \t\r]*\n|\}\r*\{"')
EVENT = re.compile(rb"(?:\s*:[^\n]*\n)*\s*event:")


class Framer(Protocol):
    count: int  # lines or records so far

    def cut(self, data: bytes, final: bool) -> tuple[int, Draft | None]:
        """Read the whole records at the start of `data`, or all of it if `final`. Returns how many
        bytes were used; there is a draft only if they end between two records."""


class Lines:
    """One record a line."""

    def __init__(self, name: str, reader: RecordReader) -> None:
        self.name = name
        self.reader = reader
        self.limit = reader.settings.max_record_bytes
        self.count = 0
        self._discarding = False

    def cut(self, data: bytes, final: bool) -> tuple[int, Draft | None]:
        place = numbered(f"{self.name}:", self.count)
        if self._discarding:
            end = data.find(b"\n") + 1
            if not end and not final:
                return len(data), None
            self._discarding = False
            self.count += 1
            return end or len(data), Draft(place, faults=[(0, TOO_LARGE)])
        whole = data + b"\n" if final and data and not data.endswith(b"\n") else data
        used, draft = self._read(whole, final, place)
        if not used and len(data) > self.limit:
            self._discarding = True
            return len(data), None
        return min(used, len(data)), draft

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        ends = line_ends(data)
        if not len(ends):
            return 0, None
        self.count += len(ends)
        used = int(ends[-1]) + 1
        return used, self.reader.read_lines(data, ends, place)


class Events(Lines):
    """Server-sent events, read as the `{"event", "payload"}` records of Mastodon's WebSocket."""

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        lines = data.split(b"\n")[:-1]
        records = [b""] * len(lines)
        event, whole = None, 0
        for index, line in enumerate(lines):
            field, _, value = line.strip().partition(b":")
            if field == b"event":
                event = value.strip()
            elif field == b"data":
                name = (event or b"message").decode(errors="replace")
                records[index] = msgspec.json.encode({"event": name, "payload": msgspec.Raw(value)})
                event = None
            elif field not in (b"", b"id", b"retry"):
                records[index] = line
            if event is None or final:
                whole = index + 1
        if not whole:
            return 0, None
        self.count += whole
        joined = b"\n".join([*records[:whole], b""])
        used = sum(map(len, lines[:whole])) + whole
        return used, self.reader.read_lines(joined, line_ends(joined), place)


class Delimited(Lines):
    """The rows of a table, below its header."""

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


class Documents:
    """Objects in an array or one after another, however they are spread over lines."""

    def __init__(self, name: str, reader: RecordReader) -> None:
        self.name = name
        self.reader = reader
        self.count = 0
        # While an oversized object is discarded: text that leaves a scan in the same state.
        self._open = b""

    def cut(self, data: bytes, final: bool) -> tuple[int, Draft | None]:
        place = numbered(f"{self.name}, record ", self.count)
        text = self._open + data
        starts, ends, state = find_objects(text)
        if self._open and (len(ends) or final):
            used = int(ends[0]) - len(self._open) if len(ends) else len(data)
            self._open = b""
            self.count += 1
            return used, Draft(place, faults=[(0, TOO_LARGE)])
        if not len(ends) and not (final and data):
            if self._open or len(data) > self.reader.settings.max_record_bytes:
                self._open = state or b"{"
                return len(data), None
            return 0, None
        records, used = [], 0
        for start, end in zip(starts.tolist(), ends.tolist(), strict=False):
            records += [text[used:start].strip(BETWEEN), text[start:end]]
            used = end
        if final:
            records.append(text[used:].strip(BETWEEN))
            used = len(text)
        records = list(filter(None, records))
        self.count += len(records)
        return used, self.reader.read_records(records, place)


def find_objects(text: bytes) -> tuple[Ints, Ints, bytes]:
    """Where the outermost objects start and end, and what is still open after them."""
    unescaped = ESCAPES.sub(b"__", text)
    octets = np.frombuffer(unescaped, np.uint8)
    quotes = np.flatnonzero(octets == QUOTE)
    braces = np.flatnonzero((octets == OPEN) | (octets == CLOSE))
    braces = braces[np.searchsorted(quotes, braces) % 2 == 0]
    steps = np.where(octets[braces] == OPEN, 1, -1)
    depths = np.cumsum(steps)
    depths -= np.minimum(np.minimum.accumulate(depths), 0)  # a stray } closes nothing
    before = np.concatenate(([0], depths))
    state = (
        b"{" * min(int(before[-1]), DEEPEST)
        + b'"' * (len(quotes) % 2)
        + b"\\" * unescaped.endswith(b"\\")
    )
    starts = braces[(before[:-1] == 0) & (depths == 1)]
    return starts, braces[(before[:-1] == 1) & (depths == 0)] + 1, state


def is_json(head: bytes, name: str) -> bool:
    endings = set(PurePath(name.lower()).suffixes[-2:])
    if head.lstrip().startswith(b"{") or ARRAY.match(head) or not head.strip():
        return True
    if endings & {".csv", ".tsv"}:
        return False
    return bool(endings & {".jsonl", ".ndjson", ".json"} or JSON_LINE.search(head))


def _is_one_a_line(head: bytes) -> bool:
    """Most of the lines decide, so that one faulty line cannot."""
    across, between = (len(breaks.findall(head)) for breaks in (ACROSS_LINES, BETWEEN_LINES))
    return across <= between and not ARRAY.match(head)


def choose_framer(head: bytes, name: str, reader: RecordReader) -> tuple[Framer, int]:
    """The way to cut this file into records, and where the first one begins."""
    refuse_binary(head, name)
    start = len(BOM) if head.startswith(BOM) else 0
    head = head[start:]
    require_text(head[:4], name)
    settings = reader.settings
    refuse_garbled(head, name, settings.encoding)
    if EVENT.match(head):
        return Events(name, reader), start
    if is_json(head, name):
        return (Lines if _is_one_a_line(head) else Documents)(name, reader), start
    require_text(head, name)
    header = find_header(head, name, lambda names: match_layout(names, settings))
    return Delimited(name, reader, header, match_layout(header.names, settings)), start + header.end
