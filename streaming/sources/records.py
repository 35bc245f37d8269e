"""JSON records of any known format, as lines of a file or as separate messages."""

import codecs
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.batches import PostBatch
from ...schemas.settings.input import InputSettings
from . import cells
from .drafts import NOT_TEXT, REQUIRED, TOO_LARGE, Draft
from .formats import FORMATS, plain
from .formats.base import Count, Fields, Format, Found
from .formats.tables import LAYOUTS, PLAIN
from .layouts import Mapped, MissingColumnsError, match_layout

BOM = b"\xef\xbb\xbf"
NEWLINE, OPEN, CLOSE = b"\n{}"
UNREADABLE = (ValueError, RecursionError)
# An escaped backslash, a surrogate pair, or half of one.
SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
TABLE_FORMATS = {layout.name for layout in LAYOUTS}


def parse_records(
    records: Sequence[bytes | None], settings: InputSettings, place: Callable[[int], str]
) -> PostBatch:
    """Read messages that each hold one JSON record. `place(i)` says where the i-th came from.

    >>> post = b'{"id": 1, "author": "ann", "created_at": "2024-11-05", "text": "Vote!"}'
    >>> batch = parse_records([post, b"{"], InputSettings(), "message {}".format)
    >>> batch.posts["text"].to_pylist(), batch.receipt.rejects[0].place
    (['Vote!'], 'message 1')
    """
    return RecordReader(settings).read_records(records, place).finish(settings)


class RecordReader:
    def __init__(self, settings: InputSettings, source: str = "") -> None:
        self.settings = settings
        self.source = source
        self.undelivered: int | None = None
        self._may_be_plain = settings.format in ("auto", "plain") and not settings.columns
        self._formats = [
            (frozenset(format.marks.split()), format)
            for format in FORMATS
            if format.name == settings.format
            or format is plain.GAP
            or (settings.format == "auto" and not settings.columns)
        ]

    def read_records(self, records: Sequence[bytes | None], place: Callable[[int], str]) -> Draft:
        draft = Draft(place, records.__getitem__)
        if records and records[0] and (sample := self._plain_sample(records[0])):
            with suppress(TypeError):  # a tombstone
                data = b"\n".join([*records, b""])  # type: ignore[list-item]
                ends = line_ends(data)
                if len(ends) == len(records) and self._read_plain(draft, data, ends, sample):
                    return draft
        filled = [index for index, record in enumerate(records) if record and not record.isspace()]
        if len(filled) < len(records):
            draft.receipt.passed["skipped", "empty record"] += len(records) - len(filled)
        self._read_mixed(draft, [record or b"" for record in records], filled)
        return draft

    def read_lines(
        self, data: bytes | memoryview, ends: Ints, place: Callable[[int], str]
    ) -> Draft:
        """`ends` holds the offset of each line's newline. Blank lines are not records."""

        def line(index: int) -> bytes:
            return bytes(data[ends[index - 1] + 1 if index else 0 : ends[index]])

        draft = Draft(place, line)
        sample = self._plain_sample(line(0))
        if not (sample and self._read_plain(draft, data, ends, sample)):
            lines = bytes(data).split(b"\n")
            filled = [index for index, text in enumerate(lines) if text and not text.isspace()]
            self._read_mixed(draft, lines, filled)
        return draft

    def _plain_sample(self, record: bytes) -> dict[str, Any] | None:
        if self._may_be_plain and len(record) <= self.settings.max_record_bytes:
            with suppress(*UNREADABLE):
                _decoder(_Plain).decode(record)
                sample: dict[str, Any] = msgspec.json.decode(record)
                return sample
        return None

    def _read_plain(
        self,
        draft: Draft,
        data: bytes | memoryview,
        ends: Ints,
        sample: dict[str, Any],
        records: Ints | None = None,
    ) -> bool:
        """Read lines of plain posts at once. False, with nothing read, if any is amiss."""
        octets = np.frombuffer(data, np.uint8)
        starts = np.concatenate(([0], ends[:-1] + 1))
        last = ends - 1 - (octets[ends - 1] == ord("\r"))
        # Arrow does not mind where lines end. With these bounds, no object can span two.
        if (octets[starts] != OPEN).any() or (octets[last] != CLOSE).any():
            return False
        if (ends - starts).max() > self.settings.max_record_bytes:
            return False
        table = plain.read_lines(data, sample)
        if table is None or len(table) != len(ends):
            return False
        names = [name for name in table.column_names if table[name].null_count < len(table)]
        if "notice" in names or any(table[name].null_count for name in REQUIRED):
            return False
        numbers = np.arange(len(ends)) if records is None else records
        Mapped(PLAIN, {name: name for name in names}).add(draft, table, numbers)
        return True

    def _read_mixed(self, draft: Draft, records: list[bytes], indices: list[int]) -> None:
        """Sort out the plain posts, which are still read at once, and read the rest one by one."""
        found = Found(self.source, self.undelivered, self.settings.public_only)
        sound: list[int] = []
        flat: dict[tuple[str, ...], list[tuple[int, dict[str, Any]]]] = defaultdict(list)
        limit = self.settings.max_record_bytes
        # Records come in runs, so the last one's decoder is tried first.
        usual: Format | None = None
        decode = _decoder(_Plain).decode if self._may_be_plain else None
        for index in indices:
            record, found.record = records[index], index
            if len(record) > limit:
                found.reject(TOO_LARGE)
                continue
            if decode:
                try:
                    fields = decode(record)
                    usual.read(fields, found) if usual else sound.append(index)
                    continue
                except UNREADABLE:
                    pass
            format = self._read_one(record, found, flat)
            if format and not format.alone:
                usual, decode = format, _decoder(format.record).decode
            elif usual and not format and self._may_be_plain:
                usual, decode = None, _decoder(_Plain).decode
        if sound and not self._read_sound(draft, records, sound):
            for found.record in sound:
                self._read_one(records[found.record], found, flat)
        self._read_flat(draft, flat.items())
        found.add_to(draft)
        self.undelivered = found.undelivered

    def _read_sound(self, draft: Draft, records: list[bytes], indices: list[int]) -> bool:
        # In valid JSON, a line break can only be spacing.
        data = b"\n".join(
            [*(records[index].strip().replace(b"\n", b" ") for index in indices), b""]
        )
        sample = self._plain_sample(records[indices[0]])
        return bool(sample) and self._read_plain(
            draft, data, line_ends(data), sample or {}, np.array(indices)
        )

    def _read_one(
        self,
        record: bytes,
        found: Found,
        flat: dict[tuple[str, ...], list[tuple[int, dict[str, Any]]]],
    ) -> Format | None:
        """Recognise and read a record. Returns its format, if it is a platform's."""
        record = record.removeprefix(BOM)
        if b"\\ud" in record or b"\\uD" in record:
            # Half a surrogate pair, left where a text was clipped, stands for no character.
            record = SURROGATES.sub(lambda match: match[1] or rb"\ufffd", record)
        format = None
        try:
            fields = msgspec.json.decode(record)
            if not isinstance(fields, dict):
                found.reject("not a JSON object")
            elif format := self._recognised(fields):
                format.read(_decoder(format.record).decode(record), found)
            elif self.settings.format in TABLE_FORMATS or self.settings.format == "auto":
                fields = _flattened(fields)
                flat[tuple(fields)].append((found.record, fields))
            else:
                found.reject(f"not a record of the format {self.settings.format}; check --format")
        except UNREADABLE as error:
            found.reject(_reason(record, error))
        return format

    def _recognised(self, fields: dict[str, Any]) -> Format | None:
        named = self._may_be_plain and isinstance(fields.get("author"), str | int)
        if named and all(name in fields for name in REQUIRED):
            return None
        keys = fields.keys() - {"__twarc"}
        for marks, format in self._formats:
            if marks == keys if format.alone else marks <= keys:
                return format
        return None

    def _read_flat(
        self,
        draft: Draft,
        groups: Iterable[tuple[tuple[str, ...], list[tuple[int, dict[str, Any]]]]],
    ) -> None:
        """Records of no platform are rows of a table, whose columns are their keys."""
        for names, rows in groups:
            if self._may_be_plain and set(REQUIRED) <= set(names):
                names = tuple(name for name in names if name in plain.TYPES or name == "target")
            try:
                mapped = match_layout(names, self.settings)
            except MissingColumnsError as error:
                draft.faults += [(record, str(error)) for record, _ in rows]
                continue
            rows.sort(key=itemgetter(0))
            columns = {
                name: pa.array([_cell(fields[name], ours) for _, fields in rows], pa.string())
                for ours, name in mapped.sources.items()
            }
            mapped.add(draft, pa.table(columns), np.array([record for record, _ in rows]))


class _Plain(Fields):
    """The records that Arrow can read."""

    id: str | int
    author: str | int
    created_at: str | float
    text: str
    revision: Count | None = None
    mentions: list[str] | None = None
    notice: None = None


@functools.cache
def _decoder(record: type[Fields]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record)


def line_ends(data: bytes | memoryview) -> Ints:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == NEWLINE)


def _flattened(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys get dotted names, such as `user.name`."""
    if dict not in map(type, fields.values()):
        return {prefix + key: value for key, value in fields.items()} if prefix else fields
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _cell(value: Any, name: str) -> str | None:
    if isinstance(value, list) and name in ("mentions", "history"):
        return ",".join(filter(None, map(cells.json_text, value)))
    return cells.json_text(value)


def _reason(record: bytes, error: Exception) -> str:
    """Why a record cannot be read, in words that quote none of it."""
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    try:
        codecs.utf_8_decode(record)  # lets a last character be cut off
    except UnicodeError:
        return NOT_TEXT
    if isinstance(error, msgspec.ValidationError):
        path = re.search(r" - at `\$\.([^`]*)`$", str(error))
        if not path:
            return "a field is missing or out of range"
        return re.sub(r"\[.*?]", "", path[1]) + " is incomplete or of the wrong type"
    if "truncated" in str(error) and record.lstrip().startswith(b"{"):
        return "the record is cut off"
    return "not valid JSON"
