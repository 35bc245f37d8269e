"""JSON records of any known format, as lines of a file or as separate messages.

There are two routes. Lines that are alike, and of no platform, are read at once by Arrow. Any
other record is decoded on its own by msgspec. A record reads the same by either.
"""

import codecs
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from ...schemas.arrays import Bools, Ints
from ...schemas.batches import POSTS, PostBatch
from ...schemas.settings.input import InputSettings
from . import cells
from .columns import CHOOSABLE, Mapped, MissingColumnsError, match_layout
from .decoding import line_ends
from .formats import FORMATS
from .formats.base import Fields, Format, Found
from .formats.layouts import LAYOUTS, PLAIN
from .formats.plain import GAP
from .validate import NOT_TEXT, REQUIRED, TOO_LARGE, Draft, Place

Object = dict[str, Any]
Data = bytes | memoryview
Shapes = dict[tuple[str, ...], list[Any]]  # by their keys: each record's number, and then itself

BOM = b"\xef\xbb\xbf"
RETURN, OPEN, CLOSE = b"\r{}"
FEW = 500  # messages, which take less time to decode than Arrow's reader takes to start
SAMPLE_RECORDS, SAMPLE_BYTES = 16, 100_000
DEEPEST = 6  # keys above a list of posts
UNREADABLE = (ValueError, RecursionError)
# An escaped backslash, a surrogate pair, or half of one.
SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
STRING = rb'("(?:[^"\\]++|\\.)*+"?)'
EMPTY = re.compile(STRING + rb"|\{\s*\}")
NOT_NUMBERS = re.compile(STRING + rb"|NaN|-?Infinity")
LAST_COMMA = re.compile(rb",(?=\s*[}\]])")
TABLE_FORMATS = {"auto", *(layout.name for layout in LAYOUTS)}
# The types that each of our columns may have in JSON, the usual one first.
TYPES: dict[str, dict[type, pa.DataType]] = {
    name: {str: pa.string(), int: pa.int64()} for name in POSTS.names
} | {
    "created_at": {str: pa.string(), int: pa.int64(), float: pa.float64()},
    "text": {str: pa.string()},
    "revision": {int: pa.int64()},
    "mentions": {list: pa.list_(pa.string())},
    "notice": {str: pa.string()},
}
PLAIN_MARKS, PLAIN_KEYS = set(REQUIRED), {*TYPES, "target"}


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
    """Records of no platform are rows of a table whose columns are their keys."""

    def __init__(self, settings: InputSettings, source: str = "") -> None:
        self.settings, self.source = settings, source
        self.undelivered: int | None = None
        self.included: Any = None  # see `Found`
        self._renamed = not settings.columns.keys().isdisjoint(CHOOSABLE)
        self._usual: Format | None = None  # records come in runs, so the last format is tried first

    def read_records(self, records: Sequence[bytes | None], place: Place) -> Draft:
        filled = [record or b"" for record in records]
        draft = Draft(place, filled.__getitem__)
        rest: Iterable[tuple[int, bytes]] = enumerate(filled)
        if len(records) > FEW and (sample := self._sample(filled[:SAMPLE_RECORDS])):
            data = b"\n".join([*filled, b""])
            if len(ends := line_ends(data)) == len(records):
                rest = _lines(data, ends, self._read_alike(draft, data, ends, sample))
        if blank := self._read_each(draft, rest):
            draft.receipt.passed["skipped", "empty record"] += blank
        return draft

    def read_lines(self, data: bytes, ends: Ints, place: Place) -> Draft:
        """`ends` holds the offset of each line's newline. Blank lines are not records."""

        def line(index: int) -> bytes:
            return data[ends[index - 1] + 1 if index else 0 : ends[index]]

        draft = Draft(place, line)
        rest = np.arange(len(ends))
        if sample := self._sample(map(line, rest[:SAMPLE_RECORDS].tolist())):
            rest = self._read_alike(draft, data, ends, sample)
        self._read_each(draft, _lines(data, ends, rest))
        return draft

    def _sample(self, records: Iterable[bytes]) -> Object | None:
        """The first record that looks like a post, unless it is a platform's."""
        if self.settings.format in TABLE_FORMATS:
            for record in records:
                with suppress(*UNREADABLE):
                    small = len(record) <= min(SAMPLE_BYTES, self.settings.max_record_bytes)
                    fields = msgspec.json.decode(record) if small else None
                    if isinstance(fields, dict) and "notice" not in fields:
                        return None if self._format_of(fields) else fields
        return None

    def _read_alike(self, draft: Draft, data: bytes, ends: Ints, sample: Object) -> Ints:
        """Read the lines that are posts like the sample at once. Returns those that are left."""
        lines = np.arange(len(ends))
        objects, numbers = _object_lines(data, ends, self.settings.max_record_bytes)
        try:
            table, mapped = self._table(objects, sample)
        except (pa.ArrowException, MissingColumnsError):
            return lines
        if len(table) != len(numbers):
            return lines
        needed = [table[mapped.sources[name]] for name in REQUIRED if name in mapped.sources]
        masks = [column.is_null() for column in needed if column.null_count]
        if "notice" in table.column_names and table["notice"].null_count < len(table):
            masks.append(table["notice"].is_valid())
        if masks:
            alike = ~np.any([mask.to_numpy() for mask in masks], axis=0)
            table, numbers = table.filter(alike), numbers[alike]
        mapped.add(draft, table, numbers)
        return np.delete(lines, numbers)

    def _table(self, data: Data, sample: Object) -> tuple[pa.Table, Mapped]:
        if not self._is_plain(sample):
            mapped = self._match(list(_dotted(sample)))
            table = _arrow_table(data, sample, mapped.sources, "infer")
            if "text" not in mapped.sources or self._match(table.column_names) != mapped:
                raise MissingColumnsError
            return table, mapped
        table, ours = None, {name: name for name in TYPES}
        if sample.keys() <= TYPES.keys():  # faster, as no absent column is filled with nulls
            with suppress(pa.ArrowInvalid):
                table = _arrow_table(data, sample, ours, "error")
        if table is None:
            table = _arrow_table(data, {name: sample.get(name) for name in ours}, ours, "ignore")
        return table, Mapped(PLAIN, {name: name for name in table.column_names if name != "notice"})

    def _read_each(self, draft: Draft, records: Iterable[tuple[int, bytes]]) -> int:
        """Read numbered records. Returns how many of them were blank."""
        found = Found(self.source, self.undelivered, self.settings.public_only)
        found.included = self.included
        shapes: Shapes = defaultdict(list)
        limit, blank, usual = self.settings.max_record_bytes, 0, self._usual
        decode = _decoder(usual.record if usual else dict).decode
        for number, record in records:
            found.record = number
            if len(record) > limit:
                found.reject(TOO_LARGE)
                continue
            try:
                if usual:
                    usual.read(decode(record), found)
                    continue
                fields = decode(record)
                fields = _dotted(fields) if record.rfind(b"{") else fields
                if alike := shapes.get(tuple(fields)):  # it needs no second look
                    alike += number, fields
                    continue
            except UNREADABLE:
                pass
            if not record or record.isspace():
                blank += 1
            else:
                self._read_one(record, found, shapes, draft)
                usual = self._usual
                decode = _decoder(usual.record if usual else dict).decode
        for names, rows in shapes.items():
            self._add_rows(draft, names, rows)
        found.add_to(draft)
        self.undelivered = found.undelivered
        return blank

    def _read_one(self, record: bytes, found: Found, shapes: Shapes, draft: Draft) -> None:
        """Recognise a record, and read it."""
        try:
            fields = msgspec.json.decode(record := mended(record))
        except UNREADABLE as error:
            return found.reject(_why_not_json(record, error))
        if not isinstance(fields, dict):
            return found.reject("not a JSON object")
        format = self._format_of(fields)
        if posts := self._unwrapped(fields, format):
            for post in posts:
                self._read_one(msgspec.json.encode(post), found, shapes, draft)
        elif format:
            # R writes {} for an empty list.
            for mend in (bytes, functools.partial(EMPTY.sub, lambda match: match[1] or b"null")):
                with suppress(*UNREADABLE):
                    format.read(_decoder(format.record).decode(mend(record)), found)
                    draft.formats[format.name] = {}
                    self._usual = self._usual if format.alone else format
                    return None
            found.reject(_why_not_of(format.record, fields))
        elif self.settings.format in TABLE_FORMATS:
            if not self._is_plain(fields):
                fields = _dotted(fields)
            elif not fields.keys() <= PLAIN_KEYS:
                fields = {name: value for name, value in fields.items() if name in PLAIN_KEYS}
            try:
                self._match(list(fields))
                shapes[tuple(fields)] += found.record, fields
                self._usual = None
            except MissingColumnsError as error:
                found.reject(str(error))
                draft.refusal = draft.refusal or error.about(draft.place(found.record), [*fields])
        else:
            found.reject(f"not a record of the format {self.settings.format}; check --format")
        return None

    def _unwrapped(self, fields: Object, format: Format | None) -> list[Any]:
        """The posts that a page or an export holds under its keys, if it is no post itself."""
        if format:  # many an API but X's calls them `data`
            posts = self._posts_in(fields, 0) if format.marks == "data" else []
            inner = (self._format_of(post) for post in posts if isinstance(post, dict))
            return posts if all(one in (None, format) for one in inner) else []
        if self._lacks(fields) < 2:
            return []
        return self._posts_in(fields, 0) or self._posts_in(fields, 1)  # to say what they lack

    def _posts_in(self, fields: Object, lacking: int, depth: int = 0) -> list[Any]:
        posts = []
        for value in fields.values() if depth < DEEPEST else ():
            items = value if isinstance(value, list) else [value]
            objects = [item for item in items if isinstance(item, dict)]
            if any(self._lacks(item) <= lacking for item in objects):
                posts += items
            else:
                for item in objects:
                    posts += self._posts_in(item, lacking, depth + 1)
        return posts

    def _lacks(self, fields: Object) -> int:
        """How many fields it lacks to be a post or a notice."""
        try:
            if not self._is_plain(fields) and not self._format_of(fields):
                self._match(list(_dotted(fields)))
        except MissingColumnsError as error:
            return error.count
        return 0

    def _add_rows(self, draft: Draft, names: Sequence[str], rows: list[Any]) -> None:
        numbers, records = rows[::2], rows[1::2]
        mapped = self._match(names)
        columns = {
            name: _column(list(map(itemgetter(name), records)), ours)
            for ours, name in mapped.sources.items()
        }
        mapped.add(draft, pa.table(columns), np.array(numbers))

    def _match(self, names: Sequence[str]) -> Mapped:
        return match_layout(names, self.settings, needs_id=True)

    def _is_plain(self, fields: Object) -> bool:
        """A record with our four names is ours, whatever else it has."""
        return (
            self.settings.format in ("auto", "plain")
            and not self._renamed
            and not isinstance(fields.get("author"), dict)
            and fields.keys() >= PLAIN_MARKS
        )

    def _format_of(self, fields: Object) -> Format | None:
        if not self._is_plain(fields):
            keys = fields.keys() - {"__twarc"}
            for format in _formats(self.settings.format, self._renamed):
                if format.fits(keys) and (not format.proof or format.proof(fields)):
                    return format
        return None


def _lines(data: bytes, ends: Ints, numbers: Ints) -> Iterator[tuple[int, bytes]]:
    """These lines with their numbers, each cut out only when it is wanted."""
    starts = np.where(numbers > 0, ends[numbers - 1] + 1, 0)
    spans = map(slice, starts.tolist(), ends[numbers].tolist())
    return zip(numbers.tolist(), map(data.__getitem__, spans), strict=True)


def _object_lines(data: Data, ends: Ints, limit: int) -> tuple[Data, Ints]:
    """The lines that start and end like an object, and their numbers.

    Arrow does not mind where lines end, but no object can span two of these. So if it finds as
    many rows as there are lines, each row is its line.
    """
    octets = np.frombuffer(data, np.uint8)
    starts = np.concatenate(([0], ends[:-1] + 1))
    last = ends - 1
    last -= (octets[last] == RETURN) & (last > 0)
    sound: Bools = (octets[starts] == OPEN) & (octets[last] == CLOSE) & (ends - starts <= limit)
    numbers = sound.nonzero()[0]
    view = memoryview(data)
    if len(numbers) == len(ends):
        return view[: ends[-1] + 1], numbers
    edges = np.diff(sound, prepend=False, append=False).nonzero()[0]
    runs = zip(starts[edges[::2]].tolist(), (ends[edges[1::2] - 1] + 1).tolist(), strict=True)
    return b"".join([view[start:end] for start, end in runs]), numbers


def _arrow_table(data: Data, sample: Object, sources: dict[str, str], others: str) -> pa.Table:
    """The columns in `sources` are typed as in the sample. Nested ones get dotted names."""
    ours = {theirs: name for name, theirs in sources.items()}

    def typed(fields: Object, prefix: str) -> Iterator[tuple[str, pa.DataType]]:
        for key, value in fields.items():
            if isinstance(value, dict):
                yield key, pa.struct(typed(value, f"{prefix}{key}."))
            elif name := ours.get(prefix + key):
                known = TYPES.get(name, TYPES["created_at"])
                yield key, known.get(type(value)) or next(iter(known.values()))

    table = pyarrow.json.read_json(
        pa.py_buffer(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(typed(sample, "")), unexpected_field_behavior=others
        ),
    )
    return cells.flattened(table)


def _dotted(fields: Object) -> Object:
    """Nested keys get names such as `user.name`."""
    flat = fields.copy()
    for key in [key for key, value in fields.items() if type(value) is dict]:
        flat |= {f"{key}.{name}": value for name, value in _dotted(flat.pop(key)).items()}
    return flat


def _column(values: list[Any], name: str) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except pa.ArrowTypeError:
        return pa.array([_cell(value, name) for value in values], pa.string())


def _cell(value: Any, name: str) -> str | None:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, list) and name == "text" and value:  # runs of plain and marked words
        runs: list[Any] = [run.get("text") if isinstance(run, dict) else run for run in value]
        return "".join(runs) if all(isinstance(run, str) for run in runs) else None
    if isinstance(value, list) and name not in REQUIRED:
        return msgspec.json.encode([item for item in value if item is not None]).decode()
    return cells.json_text(value)


@functools.cache
def _formats(name: str, renamed: bool) -> list[Format]:
    automatic = [one for one in FORMATS if name == "auto" and (one.proof or not renamed)]
    return [one for one in FORMATS if one.name == name or one is GAP or one in automatic]


@functools.cache
def _decoder(record: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record)


def mended(record: bytes) -> bytes:
    """Without what programs often write although JSON forbids it."""
    if b"\\ud" in record or b"\\uD" in record:  # half a pair is left where a text was clipped
        record = SURROGATES.sub(lambda match: match[1] or rb"\ufffd", record)
    if b"NaN" in record or b"Infinity" in record:
        record = NOT_NUMBERS.sub(lambda match: match[1] or b"null", record)
    if LAST_COMMA.search(record):
        record = re.sub(STRING + b"|" + LAST_COMMA.pattern, lambda match: match[1] or b"", record)
    return record.removeprefix(BOM).rstrip().removesuffix(b",")


def _why_not_json(record: bytes, error: Exception) -> str:
    """In words that quote none of the record."""
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    try:
        codecs.utf_8_decode(record)  # lets a last character be cut off
    except UnicodeError:
        return NOT_TEXT
    if record.lstrip().startswith(b"{") and record.count(b"{") > record.count(b"}"):
        return "the record is cut off"
    return "not valid JSON"


def _why_not_of(record: type[Fields], fields: Object) -> str:
    for field in msgspec.structs.fields(record):
        if field.encode_name in fields and field.type is not msgspec.Raw:
            try:
                msgspec.convert(fields[field.encode_name], field.type)
            except UNREADABLE:
                return f"{field.encode_name} is incomplete or of the wrong type"
    return "a field is missing or out of range"
