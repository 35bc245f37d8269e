"""What kind of text a file holds, and where its records begin and end."""

import functools
import re
from pathlib import PurePath

import msgspec
import numpy as np

from ...models.compiled.kernels import bare
from ...schemas.arrays import Bytes, Ints
from .columns import Mapped, match_layout
from .csv import Header, find_header, read_rows
from .decoding import line_ends, require_text
from .json import RecordReader
from .json_faults import BOM
from .validate import TOO_LARGE, Draft, Place, numbered

QUOTE, BACKSLASH, COMMA, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, COLON = b'"\\,{}[]:'
SPACE = ord(" ")
DEEP = 60  # brackets; each has a bit of one number
SEAM_BYTES = 500  # kept while a record is discarded, since the next may begin in them
SPANS = 1 << 14  # found in one call of the kernel
LIST_INSIDE = re.compile(rb'"\s*:\s*\[\s*(?=\{)')
NEXT_OBJECT = re.compile(rb'[,}\n]\s*+(?=\{\s*")')
HEAD_BYTES = 1 << 16  # by which the kind of a file is told
JSON_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)
ARRAY = re.compile(rb"\s*\[\s*(?:[{\]]|$)")
BETWEEN_LINES = re.compile(rb'\}[ \t\r,]*\n\s*\{"')
# A line that ends inside an object, or two objects that share a line.
ACROSS_LINES = re.compile(rb'(?:[{\[]|[^}],)[ \t\r]*\n|\}\r*\{"')
SCRIPT = re.compile(rb"(?:var |const )?[\w.]+ = (?=[\[{])")  # JSON as a program's variable
EVENT = re.compile(rb"(?:\s*:[^\n]*\n)*\s*event:")


class Framer:
    """Cuts a stream into records: by default, one a line."""

    BEFORE_NUMBER, BOUNDARY = ":", re.compile(b"\n")

    def __init__(self, name: str, reader: RecordReader) -> None:
        self.name, self.reader, self.limit = name, reader, reader.settings.max_record_bytes
        self.count = 0  # lines or records so far
        self._discarding = False

    def cut(self, data: bytes, final: bool) -> tuple[int, Draft | None]:
        """Read the whole records at the start of `data`, or all of it if `final`. Returns how many
        bytes were used; there is a draft only if they end between two records."""
        place = numbered(f"{self.name}{self.BEFORE_NUMBER}", self.count)
        if self._discarding:
            if not (following := self.BOUNDARY.search(data)) and not final:
                return max(len(data) - SEAM_BYTES, 0), None
            self._discarding, self.count = False, self.count + 1
            end = following.end() if following else len(data)
            return end, Draft(place, faults=[(0, TOO_LARGE)])
        whole = data + b"\n" if final and data and not data.endswith(b"\n") else data
        used, draft = self._read(whole, final, place)
        self._discarding = not used and len(data) > self.limit
        return len(data) - SEAM_BYTES if self._discarding else min(used, len(data)), draft

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        if not len(ends := line_ends(data)):
            return 0, None
        self.count += len(ends)
        return int(ends[-1]) + 1, self._read_lines(data, ends, place)

    def _read_lines(self, data: bytes, ends: Ints, place: Place) -> Draft:
        return self.reader.read_spans(data, np.append(0, ends[:-1] + 1), ends, place)


class Events(Framer):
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
        return used, self._read_lines(joined, line_ends(joined), place)


class Delimited(Framer):
    """The rows of a table, below its header."""

    def __init__(self, name: str, reader: RecordReader, header: Header, mapped: Mapped) -> None:
        super().__init__(name, reader)
        self.header, self.mapped, self.count = header, mapped, header.lines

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


class Documents(Framer):
    """Objects in an array or one after another, however they are spread over lines."""

    BEFORE_NUMBER, BOUNDARY = ", record ", NEXT_OBJECT

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        starts, ends = find_records(data, final)
        if (ends[0] - starts[0] if ends else len(data)) > self.limit:
            # An export too large to hold, with its posts in a list: go inside.
            if inside := LIST_INSIDE.search(data, 0, min(self.limit, HEAD_BYTES)):
                return inside.end(), None
        elif large := np.flatnonzero(np.subtract(ends, starts) > self.limit).tolist():
            ends = ends[: large[0]]
        self.count += len(ends)
        spans = np.array(starts[: len(ends)]), np.array(ends)
        return (ends[-1], self.reader.read_spans(data, *spans, place)) if ends else (0, None)


def find_records(text: bytes, final: bool) -> tuple[list[int], list[int]]:
    """Where the outermost objects, and any rubbish between them, start and end."""
    starts: list[int] = []
    ends: list[int] = []
    octets, found, at = np.frombuffer(text, np.uint8), np.empty((2, SPANS), np.int64), 0
    while at < len(text):
        count, at, fault = _scan(octets, at, found)
        starts += found[0, :count].tolist()
        ends += found[1, :count].tolist()
        if count < SPANS and at < len(text):
            end = _after_broken(text, at, fault) if fault >= 0 else None
            if end or final:
                starts.append(at)
                ends.append(end or len(text))
            at = end or len(text)
    return starts, ends


def _after_broken(text: bytes, start: int, fault: int) -> int | None:
    """Quotes cannot be trusted here. The next record is in no list, or opens as this one did."""
    opening, lists, counted = text[start : start + 100].partition(b":")[0], 0, start
    for following in NEXT_OBJECT.finditer(text, fault):
        end = following.end()
        lists += text.count(b"[", counted, end) - text.count(b"]", counted, end)
        counted = end
        if lists <= 0 or text.startswith(opening, end):
            return end
    return None


@bare
def _scan(text: Bytes, at: int, spans: Ints) -> tuple[int, int, int]:
    """Returns how many spans it found, where the rest begins, and the place of a fault, or -1."""
    count = depth = 0
    lists = 0  # a bit for each of the first DEEP open brackets: whether it is a list's
    start = before = -1  # of this span, and of the last string or sign
    while at < len(text) and count < spans.shape[1]:
        byte = text[np.uint64(at)]
        if byte <= SPACE:
            pass
        elif depth == 0:
            if byte == OPEN and start >= 0:
                spans[0, count], spans[1, count] = start, at
                count, start = count + 1, -1
                continue
            if start < 0 and byte not in (COMMA, CLOSE, OPEN_LIST, CLOSE_LIST):
                start = at
            depth, lists, before = int(byte == OPEN), 0, at
        else:
            last = text[before]
            if last == QUOTE and byte not in (COLON, COMMA, CLOSE, CLOSE_LIST):
                return count, start, before
            if byte == OPEN and last == COMMA and lists & 1 == 0 and depth <= DEEP:
                return count, start, before
            before = at
            if byte == QUOTE:
                at += 1
                while at < len(text) and text[np.uint64(at)] != QUOTE:
                    while at + 2 < len(text) and text[np.uint64(at)] not in (QUOTE, BACKSLASH):
                        at += 1
                    at += int(text[at] != QUOTE) + int(text[at] == BACKSLASH)
            elif byte in (OPEN, OPEN_LIST):
                lists = lists << 1 | (byte == OPEN_LIST) if depth < DEEP else lists
                depth += 1
            elif byte in (CLOSE, CLOSE_LIST):
                if lists & 1 != (byte == CLOSE_LIST) and depth <= DEEP:
                    return count, start, at
                lists >>= depth <= DEEP
                depth -= 1
                if depth == 0:
                    spans[0, count], spans[1, count] = start, at + 1
                    count, start = count + 1, -1
        at += 1
    return count, at if start < 0 else start, -1


def is_json(head: bytes, name: str) -> bool:
    endings = set(PurePath(name.lower()).suffixes[-2:])
    if head.lstrip().startswith(b"{") or ARRAY.match(head) or not head.strip():
        return True
    if endings & {".csv", ".tsv"}:
        return False
    return bool(endings & {".jsonl", ".ndjson", ".json"} or JSON_LINE.search(head))


def _is_one_a_line(head: bytes, name: str) -> bool:
    """Most of the lines decide, so that one faulty line cannot."""
    across, between = (len(breaks.findall(head)) for breaks in (ACROSS_LINES, BETWEEN_LINES))
    endless = len(head) > HEAD_BYTES - 100 and b"\n" not in head and name.endswith(".json")
    return across <= between and not ARRAY.match(head) and not endless


def choose_framer(head: bytes, name: str, reader: RecordReader) -> tuple[Framer, int]:
    """The way to cut this file into records, and where the first one begins."""
    start = len(BOM) if head.startswith(BOM) else 0
    if assignment := SCRIPT.match(head, start):
        start = assignment.end()
    head = head[start:]
    require_text(head[:4], name)
    settings = reader.settings
    if EVENT.match(head):
        return Events(name, reader), start
    if is_json(head, name):
        return (Framer if _is_one_a_line(head, name) else Documents)(name, reader), start
    require_text(head, name)
    header = find_header(head, name, lambda names: match_layout(names, settings))
    return Delimited(name, reader, header, match_layout(header.names, settings)), start + header.end
