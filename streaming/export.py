"""Tables as CSV, JSON Lines or Parquet files."""

import csv
import functools
import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..schemas.errors import SettingsError
from ..schemas.files import replacing

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA = r"^(\s*[-=+@]|[\t\r])"
NUMBER = r"^[-+]?\d+(\.\d+)?$"
BATCH_ROWS = 65_536
JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")

_DATE_LENGTH, _WHOLE_LENGTH, _END = len("1970-01-01"), len("1970-01-01T00:00:00"), 99
_ZERO_FRACTIONS = {"s": ".", "ms": ".000", "us": ".000000", "ns": ".000000000"}


def write_table(
    table: pa.Table | pa.RecordBatchReader, path: Path | str, *, private: bool = False
) -> int:
    """Write the kind of file that the ending names, whole or not at all. Returns the row count.

    Only its owner can read a `private` one, as befits rows about people.
    """
    path = Path(path)
    write = WRITERS.get(path.suffix.lower())
    if write is None:
        raise SettingsError(
            f"Cannot tell what to write to {path}. End it in .csv, .jsonl or .parquet."
        )
    rows = 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for batch in table.to_batches(BATCH_ROWS) if isinstance(table, pa.Table) else table:
            rows += len(batch)
            yield batch

    with replacing(path, private=private) as file:
        write(table.schema, counted(), file)
    return rows


def csv_bytes(table: pa.Table) -> bytes:
    """A table as CSV in which no cell is a formula.

    >>> csv_bytes(pa.table({"text": ["=1+1"], "score": [-0.5]}))
    b'text,score\\n"\\'=1+1",-0.5\\n'
    """
    buffer = io.BytesIO()
    _write_csv(table.schema, table.to_batches(BATCH_ROWS), buffer)
    return buffer.getvalue()


def json_lines(table: pa.Table | pa.RecordBatch, nulls: bool = True) -> bytes:
    """One object a line. Without `nulls`, empty fields are left out."""
    columns = {
        name: column
        for name, column in zip(table.schema.names, table.columns, strict=True)
        if nulls or column.null_count < len(column)
    }
    if not columns:
        return b""
    values = [_plain(column).to_pylist() for column in columns.values()]
    row = _row_type(tuple(columns), nulls)
    return JSON.encode_lines(list(map(row, *values)))


@functools.lru_cache(64)
def _row_type(names: tuple[str, ...], nulls: bool) -> Callable[..., object]:
    if any(JSON.encode(name) != f'"{name}"'.encode() for name in names):  # no struct takes these
        return lambda *row: {
            k: v for k, v in zip(names, row, strict=True) if nulls or v is not None
        }
    keys = {f"column{index}": name for index, name in enumerate(names)}
    fields = [(key, Any, None) for key in keys]
    return msgspec.defstruct("Row", fields, rename=keys, omit_defaults=not nulls, gc=False)


def iso_times(times: pa.Array) -> pa.Array:
    """As ISO 8601 text, in UTC. A fraction of zero is left out.

    >>> iso_times(pa.array([0, 1500], pa.timestamp("ms", "CET"))).to_pylist()
    ['1970-01-01T00:00:00Z', '1970-01-01T00:00:01.500Z']
    """
    # Far faster than `strftime`. A slice from `_END` on is empty, so replacing it appends.
    text = times.cast(pa.timestamp(times.type.unit)).cast(pa.string())
    text = pc.binary_replace_slice(text, _DATE_LENGTH, _DATE_LENGTH + 1, "T")
    whole = pc.ends_with(text, _ZERO_FRACTIONS[times.type.unit])
    if pc.any(whole).as_py():
        text = pc.if_else(whole, pc.binary_replace_slice(text, _WHOLE_LENGTH, _END, ""), text)
    return pc.binary_replace_slice(text, _END, _END, "Z") if times.type.tz else text


def _plain(column: pa.Array) -> pa.Array:
    """Times as text, and nothing in place of NaN."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(column), column, None)
    return iso_times(column) if pa.types.is_timestamp(kind) else column


def _cells(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind):
        return _plain(column)
    column = _plain(column)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind) or "binary" in str(kind):
        column = pa.array([_cell(value) for value in column.to_pylist()], pa.string())
    elif "string" not in str(column.type):
        return column
    column = column.cast(pa.string())
    risky = pc.match_substring_regex(column, FORMULA)
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, NUMBER))
    return pc.if_else(risky, pc.binary_replace_slice(column, 0, 0, "'"), column)


def _cell(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return None if value is None else JSON.encode(value).decode()


def _write_csv(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    header = io.StringIO()
    csv.writer(header).writerow(_cells(pa.array(schema.names)).to_pylist())
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False)
    for batch in batches:
        cells = pa.table([_cells(column) for column in batch.columns], schema.names)
        pyarrow.csv.write_csv(cells, file, options)


def _write_json(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    if twice := [name for name in schema.names if schema.names.count(name) > 1]:
        raise SettingsError(f"JSON cannot hold two columns called {twice[0]}. Rename one with AS.")
    file.writelines(map(json_lines, batches))


def _write_parquet(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    from pyarrow import parquet

    try:
        writer = parquet.ParquetWriter(file, schema, compression="zstd")
    except pa.ArrowNotImplementedError as error:
        raise SettingsError(
            f"Parquet cannot hold a column of this result ({error}). Cast it, or write a .csv."
        ) from None
    with writer:
        for batch in batches:
            columns = [
                _plain(column) if pa.types.is_floating(column.type) else column
                for column in batch.columns
            ]
            writer.write_batch(pa.record_batch(columns, schema=schema))


WRITERS: dict[str, Callable[[pa.Schema, Iterable[pa.RecordBatch], IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json,
    ".ndjson": _write_json,
    ".parquet": _write_parquet,
}
