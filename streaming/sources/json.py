"""JSON records of any known format, as lines of a file or as separate messages.

There are two routes. Records of no platform, if there are many, become columns all at once. Any
other record is decoded on its own by msgspec. A record reads the same by either.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.batches import POSTS, PostBatch
from ...schemas.settings.input import InputSettings
from . import cells
from .columns import CHOOSABLE, Mapped, MissingColumnsError, match_layout
from .formats import FORMATS
from .formats.base import Fields, Format, Found
from .formats.layouts import LAYOUTS, PLAIN
from .formats.plain import GAP
from .json_columns import Leaves, Places
from .json_faults import UNREADABLE, empty_as_null, mended, why_not_json, why_not_of
from .validate import REQUIRED, TOO_LARGE, Draft, Place

Object = dict[str, Any]
Shapes = dict[tuple[str, ...], list[Any]]  # by their keys: each record's number, and then itself
Record = Callable[[int], bytes]  # by its number

FEW = 50  # records, which are sooner decoded one by one
SAMPLE_RECORDS, SAMPLE_BYTES = 16, 100_000
DEEPEST = 6  # keys above a list of posts
TABLE_FORMATS = {"auto", *(layout.name for layout in LAYOUTS)}
PLAIN_MARKS, PLAIN_KEYS = set(REQUIRED), {*POSTS.names, "notice", "target"}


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
        if self._are_rows(filled.__getitem__, len(filled)):
            bounds = np.fromiter(accumulate(map(len, filled), initial=0), np.int64)
            left = self._read_rows(draft, b"".join(filled), bounds[:-1], bounds[1:])
            rest = ((number, filled[number]) for number in left.tolist())
        if blank := self._read_each(draft, rest):
            draft.receipt.passed["skipped", "empty record"] += blank
        return draft

    def read_spans(self, data: bytes, starts: Ints, ends: Ints, place: Place) -> Draft:
        """The records that lie between these offsets. Blank ones are not records."""

        def record(number: int) -> bytes:
            return data[starts[number] : ends[number]]

        draft, rest = Draft(place, record), np.arange(len(ends))
        if self._are_rows(record, len(ends)):
            rest = self._read_rows(draft, data, starts, ends)
        self._read_each(draft, _cut_out(data, starts, ends, rest))
        return draft

    def _are_rows(self, record: Record, count: int) -> bool:
        """Whether they are many, and the first that looks like a post is of no platform."""
        if count > FEW and self.settings.format in TABLE_FORMATS:
            for sample in map(record, range(SAMPLE_RECORDS)):
                with suppress(*UNREADABLE):
                    fields = msgspec.json.decode(sample) if len(sample) < SAMPLE_BYTES else None
                    if isinstance(fields, dict) and "notice" not in fields:
                        return not self._format_of(fields)
        return False

    def _read_rows(self, draft: Draft, data: bytes, starts: Ints, ends: Ints) -> Ints:
        """Read at once the records that are a table's rows. Returns the numbers of the others."""
        leaves = Leaves(data, starts, ends, self.settings.max_record_bytes)
        left = np.ones(len(ends), np.bool_)
        for mapped, places in self._tables(leaves):
            table, numbers = leaves.table(places, _may_be_lists(mapped))
            mapped.add(draft, table, numbers)
            left[numbers] = False
        return np.flatnonzero(left)

    def _tables(self, leaves: Leaves) -> Iterable[tuple[Mapped, Places]]:
        tables: dict[object, tuple[Mapped, Places]] = {}
        for shape, fields, names in leaves.examples():
            with suppress(MissingColumnsError):
                if self._format_of(fields):
                    continue
                mapped = self._match(list(self._as_row(fields)))
                if not names.keys() >= {*mapped.sources.values()}:
                    continue
                # Among our own columns, an absent one is as good as a null: one table will do.
                ours = mapped.layout is PLAIN and not (mapped.assumed or "kind" in mapped.sources)
                ours &= all(name == theirs for name, theirs in mapped.sources.items())
                key = ours or (mapped.layout.name, *mapped.sources.items())
                joint, places = tables.setdefault(key, (mapped._replace(sources={}), {}))
                joint.sources.update(mapped.sources)
                places[shape] = {name: names[name] for name in mapped.sources.values()}
        return tables.values()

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
            return found.reject(why_not_json(record, error))
        if not isinstance(fields, dict):
            return found.reject("not a JSON object")
        format = self._format_of(fields)
        if posts := self._unwrapped(fields, format):
            for post in posts:
                self._read_one(msgspec.json.encode(post), found, shapes, draft)
        elif format:
            for mend in (bytes, empty_as_null):
                with suppress(*UNREADABLE):
                    format.read(_decoder(format.record).decode(mend(record)), found)
                    draft.formats[format.name] = {}
                    if format.envelope:  # one with further keys may be a post, so it gets a look
                        format = format._replace(record=_only(format.record, frozenset(fields)))
                    self._usual = self._usual if format.alone else format
                    return None
            found.reject(why_not_of(format.record, fields))
        elif self.settings.format in TABLE_FORMATS:
            try:
                self._match(list(fields := self._as_row(fields)))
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
            posts = self._posts_in(fields, 0)
            inner = (self._format_of(post) for post in posts if isinstance(post, dict))
            wraps = format.marks == "data" and all(one in (None, format) for one in inner)
            return [*self._posts_in(fields, 0)] if wraps else []
        if self._lacks(fields) < 2:
            return []
        return [*self._posts_in(fields, 0)] or [*self._posts_in(fields, 1)]  # to say what they lack

    def _posts_in(self, fields: Object, lacking: int, depth: int = 0) -> Iterator[Any]:
        for value in fields.values() if depth < DEEPEST else ():
            items = value if isinstance(value, list) else [value]
            objects = [item for item in items if isinstance(item, dict)]
            if any(self._lacks(item) <= lacking for item in objects):
                yield from items
            else:
                for item in objects:
                    yield from self._posts_in(item, lacking, depth + 1)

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

    def _as_row(self, fields: Object) -> Object:
        if self._is_plain(fields):
            return {name: value for name, value in fields.items() if name in PLAIN_KEYS}
        return _dotted(fields)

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
                    return None if self._only_resembles(format, fields) else format
        return None

    def _only_resembles(self, format: Format, fields: Object) -> bool:
        """Whether it is somebody's own post, which happens to have the keys of an envelope."""
        if format.envelope and self.settings.format == "auto":
            within = tuple(f"{mark}." for mark in format.marks.split())
            with suppress(MissingColumnsError):
                self._match([name for name in _dotted(fields) if not name.startswith(within)])
                return True
        return False


def _cut_out(data: bytes, starts: Ints, ends: Ints, numbers: Ints) -> Iterator[tuple[int, bytes]]:
    """These records with their numbers, each cut out only when it is wanted."""
    spans = map(slice, starts[numbers].tolist(), ends[numbers].tolist())
    return zip(numbers.tolist(), map(data.__getitem__, spans), strict=True)


def _may_be_lists(mapped: Mapped) -> set[str]:
    return {*mapped.sources.values()} - {mapped.sources.get(name) for name in REQUIRED}


def _dotted(fields: Object) -> Object:
    """Nested keys get names such as `user.name`."""
    flat = fields.copy()
    nested = [(key, flat.pop(key)) for key, value in fields.items() if type(value) is dict]
    for key, inner in nested:
        flat |= {f"{key}.{name}": value for name, value in _dotted(inner).items()}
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


@functools.lru_cache
def _only(record: type[Fields], keys: frozenset[str]) -> type[Any]:
    """The same type, but it refuses a record that has keys beyond its own and these."""
    own = {field.encode_name for field in msgspec.structs.fields(record)}
    others = filter(str.isidentifier, keys - own)  # msgspec refuses some names
    names = {f"other_{number}": key for number, key in enumerate(others)}
    ignored = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    return msgspec.defstruct(
        record.__name__, ignored, bases=(record,), rename=names, forbid_unknown_fields=True
    )


@functools.lru_cache
def _decoder(record: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record)
