"""Where JSON records begin and end in a stream of bytes."""

import re
from typing import Protocol

import msgspec
import numpy as np

from ...schemas.arrays import Ints
from .bulk import line_ends
from .drafts import TOO_LARGE, Draft, Place, numbered
from .records import RecordReader

QUOTE, OPEN, CLOSE = b'"{}'
DEEPEST = 100_000
BETWEEN = b"[], \t\r\n"
ESCAPES = re.compile(rb'\\[\\"]')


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
        starts, ends, state = _objects(text)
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


def _objects(text: bytes) -> tuple[Ints, Ints, bytes]:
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
