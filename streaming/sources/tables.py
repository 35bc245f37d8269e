"""Parquet files, and data that is already in memory."""

import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .cells import flattened
from .columns import MissingColumnsError, match_layout
from .decoding import PIECE_BYTES
from .json import RecordReader
from .parts import (
    BATCH_POSTS,
    HEARTBEAT_SECONDS,
    Reading,
    Rereadable,
    first_cursor,
    printable,
    stored_cursors,
)
from .validate import Draft, numbered, refuse_if_hopeless, settled

FIRST_ROWS, SAMPLE_ROWS = 256, 2_000


class Table(Rereadable):
    """An Arrow table. It has no position: read twice, its posts are duplicates."""

    def __init__(self, table: pa.Table, settings: InputSettings) -> None:
        self._table = flattened(table)
        self._open("the table", self._table.column_names, len(table), settings)

    def _open(self, name: str, columns: list[str], rows: int, settings: InputSettings) -> None:
        self.name, self._rows, self._done, self._settings = name, rows, 0, settings
        try:
            self._mapped = match_layout(columns, settings)
        except MissingColumnsError as error:
            raise error.about(name, columns) from None
        drafts = (draft for draft, _ in self._drafts(0, FIRST_ROWS))
        if first := next(drafts, None):
            self._settings, self.formats = settled(first, drafts, name, settings), first.formats
            refuse_if_hopeless(first, self._settings)

    def _pieces(self, size: int, columns: list[str]) -> Iterator[pa.Table]:
        table = self._table.select(columns)
        return (table.slice(start, size) for start in range(0, self._rows, size))

    def _drafts(self, start: int, size: int) -> Iterator[tuple[Draft, int]]:
        end = 0
        for piece in self._pieces(size, list(dict.fromkeys(self._mapped.sources.values()))):
            end += len(piece)
            if end > start:
                rows = np.arange(max(start, end - len(piece)), end)
                draft = Draft(numbered(f"{self.name}, row ", 0))
                self._mapped.add(draft, piece.slice(len(piece) - len(rows)), rows)
                yield draft, end

    def sample_times(self, positions: Mapping[str, str]) -> Iterator[Ints]:
        sources, draft = self._mapped.sources, Draft(str)
        if timed := list({sources[name] for name in ("created_at", "clock") if name in sources}):
            step = self._rows // SAMPLE_ROWS + 1
            pieces = [piece[::step] for piece in self._pieces(BATCH_POSTS, timed)]
            if pieces and (rows := pa.concat_tables(pieces)):
                blanks = dict.fromkeys(sources.values(), pa.nulls(len(rows), pa.string()))
                rows = pa.table(blanks | {name: rows[name] for name in timed})
                self._mapped.add(draft, rows, np.arange(len(rows)))
        yield draft.times(self._settings)

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        for draft, end in self._drafts(0, _batch_rows(among)):
            self._done = end
            yield draft.finish(self._settings)

    def progress(self) -> tuple[int, int | None]:
        return self._done, self._rows


class ParquetFile(Table):
    def __init__(self, path: Path, settings: InputSettings) -> None:
        self.path, self.key = path, printable(path.resolve())
        self._given = settings
        stat = path.stat()
        self._size, self._inode = stat.st_size, stat.st_ino
        with open_parquet(path) as file:
            self._schema, rows = file.schema_arrow, file.metadata.num_rows
        columns = flattened(pa.Table.from_batches([], self._schema)).column_names
        self._open(printable(path), columns, rows, settings)

    def _pieces(self, size: int, columns: list[str]) -> Iterator[pa.Table]:
        with open_parquet(self.path) as file:
            for batch in file.iter_batches(size, columns=columns, use_threads=False):
                batch.validate(full=True)
                yield flattened(pa.Table.from_batches([batch]))

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        cursor = first_cursor(self._given, self._inode)
        # Parquet cannot be appended to, so the checksum covers the whole file.
        with open_parquet(self.path), self.path.open("rb", buffering=0) as file:
            for piece in iter(functools.partial(file.read, PIECE_BYTES), b""):
                cursor.advance(piece)
        stored = stored_cursors(positions, self.key, cursor.inode)
        self._done = next((old.offset for old in stored if old.checksum == cursor.checksum), 0)
        if self._done < self._rows:
            for draft, cursor.offset in self._drafts(self._done, _batch_rows(among)):
                self._done = cursor.offset
                draft.receipt.positions[self.key] = cursor.encode()
                yield draft.finish(self._settings)

    def progress(self) -> tuple[int, int | None]:
        return self._size * self._done // max(self._rows, 1), self._size


class Records:
    """Dicts or Pydantic posts, in any shape that a JSON record may have."""

    live = False

    def __init__(self, records: Iterable[Any], settings: InputSettings) -> None:
        self._records, self._settings, self._done = records, settings, 0

    def read(self, positions: Mapping[str, str]) -> Reading:
        reader = RecordReader(self._settings)
        records = iter(self._records)
        self._done = 0
        while piece := list(_encoded(records)):
            place = numbered("record ", self._done)
            self._done += len(piece)
            yield reader.read_records(piece, place).finish(self._settings)

    def progress(self) -> tuple[int, int | None]:
        return self._done, len(self._records) if isinstance(self._records, Sized) else None


def _batch_rows(among: int) -> int:
    return max(BATCH_POSTS // among, min(FIRST_ROWS, BATCH_POSTS))


def _encoded(records: Iterator[Any]) -> Iterator[bytes]:
    """A batch of them, or as many as a slow generator makes in a moment."""
    encode = msgspec.json.Encoder(enc_hook=_simplified).encode
    deadline = time.monotonic() + HEARTBEAT_SECONDS
    for record in itertools.islice(records, BATCH_POSTS):
        try:
            yield record if isinstance(record, bytes) else encode(record)
        except (TypeError, ValueError, RecursionError):
            yield b"?"  # to be rejected in its place
        if time.monotonic() > deadline:
            return


def _simplified(value: Any) -> Any:
    """Pydantic models, NumPy values and pandas times as the types that JSON has."""
    for method in ("model_dump", "isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return None


def as_table(data: Any) -> pa.Table:
    """An Arrow table from a data frame or anything else with Arrow's stream interface."""
    try:
        if type(data).__module__.startswith("pandas"):
            named = set(data.index.names) - {None, *data.columns}
            frame = data.reset_index(list(named)) if named else data
            return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        return data if isinstance(data, pa.Table) else pa.table(data)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"The table cannot be read: {error}. Give each column one type.") from None


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError(f"{printable(path)} is damaged Parquet. Copy or write it again.") from None
