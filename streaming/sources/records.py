"""JSON records of any known format, as lines of a file or as separate messages."""

import codecs
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from ...schemas.arrays import Ints
from ...schemas.batches import PostBatch
from ...schemas.settings.input import InputSettings
from . import bulk
from .bulk import line_ends
from .drafts import NOT_TEXT, TOO_LARGE, Draft, Place
from .flat import FlatRecords
from .formats import FORMATS
from .formats.base import Fields, Format, Found
from .formats.plain import GAP, PLAIN
from .formats.tables import LAYOUTS

BOM = b"\xef\xbb\xbf"
FEW, MANY = 48, 2_000  # how many messages make Arrow's reader beat the slow and the quick way
SAMPLE_RECORDS, SAMPLE_BYTES = 16, 100_000
UNREADABLE = (ValueError, RecursionError)
# An escaped backslash, a surrogate pair, or half of one.
SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
# A string, or a float that is no number.
NOT_NUMBERS = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
TABLE_FORMATS = {"auto", *(layout.name for layout in LAYOUTS)}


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
    """Posts that are alike are read at once, and any other record on its own."""

    def __init__(self, settings: InputSettings, source: str = "") -> None:
        self.settings = settings
        self.source = source
        self.undelivered: int | None = None
        self._usual = PLAIN

    def read_records(self, records: Sequence[bytes | None], place: Place) -> Draft:
        filled = [record or b"" for record in records]
        draft = Draft(place, filled.__getitem__)
        flat = FlatRecords(draft, self.settings)
        sample = self._sample(filled[:SAMPLE_RECORDS], flat)
        if sample and len(records) < MANY and flat.read_messages(filled, sample):
            return draft
        rest: Iterable[tuple[int, bytes]] = enumerate(filled)
        if sample and len(records) >= FEW:
            data = b"\n".join([*filled, b""])
            if len(ends := line_ends(data)) == len(records):
                rest = _lines(data, ends, self._read_alike(data, ends, sample, flat))
        if blank := self._read_each(draft, rest, flat):
            draft.receipt.passed["skipped", "empty record"] += blank
        return draft

    def read_lines(self, data: bytes, ends: Ints, place: Place) -> Draft:
        """`ends` holds the offset of each line's newline. Blank lines are not records."""

        def line(index: int) -> bytes:
            return data[ends[index - 1] + 1 if index else 0 : ends[index]]

        draft = Draft(place, line)
        flat = FlatRecords(draft, self.settings)
        rest = np.arange(len(ends))
        if sample := self._sample(map(line, rest[:SAMPLE_RECORDS].tolist()), flat):
            rest = self._read_alike(data, ends, sample, flat)
        self._read_each(draft, _lines(data, ends, rest), flat)
        return draft

    def _sample(self, records: Iterable[bytes], flat: FlatRecords) -> dict[str, Any] | None:
        """The first record that looks like a post, unless it is a platform's."""
        if self.settings.format in TABLE_FORMATS:
            for record in records:
                with suppress(*UNREADABLE):
                    small = len(record) <= min(SAMPLE_BYTES, self.settings.max_record_bytes)
                    fields = msgspec.json.decode(record) if small else None
                    if isinstance(fields, dict) and "notice" not in fields:
                        return None if self._format_of(fields, flat) else fields
        return None

    def _read_alike(
        self, data: bytes, ends: Ints, sample: dict[str, Any], flat: FlatRecords
    ) -> Ints:
        """Returns the lines that are left."""
        objects, numbers = bulk.object_lines(data, ends, self.settings.max_record_bytes)
        read = flat.read_alike(objects, numbers, sample) if len(numbers) else None
        return np.delete(np.arange(len(ends)), [] if read is None else read)

    def _read_each(
        self, draft: Draft, records: Iterable[tuple[int, bytes]], flat: FlatRecords
    ) -> int:
        """Read numbered records. Returns how many of them were blank."""
        found = Found(self.source, self.undelivered, self.settings.public_only)
        limit, blank = self.settings.max_record_bytes, 0
        # Records come in runs, so the last one's format is tried first.
        decode, read = _decoder(self._usual.record).decode, self._usual.read
        for number, record in records:
            found.record = number
            if len(record) > limit:
                found.reject(TOO_LARGE)
                continue
            try:
                read(decode(record), found)
            except UNREADABLE:
                if not record or record.isspace():
                    blank += 1
                elif (format := self._read_one(record, found, flat)) and not format.alone:
                    self._usual = format
                    decode, read = _decoder(format.record).decode, format.read
        self._read_plain(draft, found, flat)
        flat.flush()
        found.add_to(draft)
        self.undelivered = found.undelivered
        return blank

    def _read_plain(self, draft: Draft, found: Found, flat: FlatRecords) -> None:
        """The plain posts that were set aside can often still be read at once."""
        records = filter(None, map(draft.content, found.plain))
        lines = [record.strip().replace(b"\n", b" ") for record in records]
        sample = self._sample(lines[:1], flat) if len(lines) >= FEW else None
        if sample and flat.is_plain(sample):
            read = flat.read_alike(b"\n".join(lines), np.array(found.plain), sample)
            if read is not None:
                return
        for number, line in zip(found.plain, lines, strict=True):
            found.record = number
            self._read_one(line, found, flat)

    def _read_one(self, record: bytes, found: Found, flat: FlatRecords) -> Format | None:
        """Recognise and read a record. Returns its format, if it has one."""
        record = mended(record)
        try:
            fields = msgspec.json.decode(record)
            if not isinstance(fields, dict):
                found.reject("not a JSON object")
            elif format := self._format_of(fields, flat):
                format.read(_decoder(format.record).decode(record), found)
                return format
            elif self.settings.format in TABLE_FORMATS:
                flat.add(found.record, fields)
                return PLAIN if flat.is_plain(fields) else None
            else:
                found.reject(f"not a record of the format {self.settings.format}; check --format")
        except UNREADABLE as error:
            found.reject(_reason(record, error))
        return None

    def _format_of(self, fields: dict[str, Any], flat: FlatRecords) -> Format | None:
        if not flat.is_plain(fields):
            keys = fields.keys() - {"__twarc"}
            for format in _formats(self.settings.format, bool(self.settings.columns)):
                if format.fits(keys):
                    return format
        return None


def _lines(data: bytes, ends: Ints, numbers: Ints) -> Iterator[tuple[int, bytes]]:
    """These lines with their numbers, each cut out only when it is wanted."""
    starts = np.where(numbers > 0, ends[numbers - 1] + 1, 0)
    spans = map(slice, starts.tolist(), ends[numbers].tolist())
    return zip(numbers.tolist(), map(data.__getitem__, spans), strict=True)


@functools.cache
def _formats(name: str, renamed: bool) -> list[Format]:
    return [
        format
        for format in FORMATS
        if format.name == name or format is GAP or (name == "auto" and not renamed)
    ]


@functools.cache
def _decoder(record: type[Fields]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record)


def mended(record: bytes) -> bytes:
    """Without what programs often write although JSON forbids it."""
    if b"\\ud" in record or b"\\uD" in record:  # half a pair is left where a text was clipped
        record = SURROGATES.sub(lambda match: match[1] or rb"\ufffd", record)
    if b"NaN" in record or b"Infinity" in record:
        record = NOT_NUMBERS.sub(lambda match: match[1] or b"null", record)
    return record.removeprefix(BOM).rstrip().removesuffix(b",")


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
