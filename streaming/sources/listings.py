"""The lists that people save by hand, such as politicians and seeds."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import cells, streams
from .columnar import as_table, open_parquet
from .delimited import find_header, require_text
from .drafts import ROUNDED, ROUNDED_REMEDY
from .inspection import is_zero_filled
from .layouts import Columns, MissingColumnsError
from .records import BOM
from .rows import read_rows
from .sniffing import DOCUMENT, HEAD_BYTES, PARQUET, is_json, refuse_binary

ACCOUNT_COLUMNS = {"author", "id", "handle", "follower", "followed"}


def read_table(
    path: Any,
    required: Sequence[str],
    optional: Sequence[str] = (),
    settings: InputSettings | None = None,
) -> pa.Table:
    """These columns of a CSV, JSON or Parquet file, or of a table in memory, as trimmed strings.

    An empty cell is null, and so is all of an absent optional column. A faulty row is an error.

    >>> read_table([{"Author": " ann ", "Party": "Green"}], ["author", "party"]).to_pylist()
    [{'author': 'ann', 'party': 'Green'}]
    """
    settings = settings or InputSettings()

    def match(names: Sequence[str]) -> dict[str, str]:
        return _match(names, required, optional, settings)

    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    table = _in_memory(path) if name is None else _from_file(name, match, settings)
    name = name or "The table"
    try:
        sources = match(table.column_names)
        columns = {
            ours: cells.tidied(table[sources[ours]].combine_chunks())
            if ours in sources
            else pa.nulls(len(table), pa.string())
            for ours in (*required, *optional)
        }
    except MissingColumnsError as error:
        listed = ", ".join(table.column_names[:12]) or "none"
        raise InputError(f"{name} has {error}. Its columns are {listed}.") from None
    except pa.ArrowException:
        raise InputError(f"{name} has lists or objects where text is expected.") from None
    for ours in ACCOUNT_COLUMNS & columns.keys():
        rounded = cells.holds_any(columns[ours], b"+.,") and (
            pc.any(pc.match_substring_regex(columns[ours], ROUNDED)).as_py()
        )
        if rounded or is_zero_filled(columns[ours][:1000]):
            raise InputError(f"{name}: the {ours} {ROUNDED_REMEDY}.")
    # Joining two files repeats the header.
    empty = repeated = np.ones(len(table), bool)
    for ours, theirs in sources.items():
        empty = empty & columns[ours].is_null().to_numpy(False)
        repeated = repeated & pc.equal(columns[ours], theirs).fill_null(False).to_numpy(False)
    return pa.table(columns).filter(~(empty | repeated))


def _match(
    names: Sequence[str], required: Sequence[str], optional: Sequence[str], settings: InputSettings
) -> dict[str, str]:
    header = Columns(names)
    # One --columns serves the posts too, so here our own name also counts.
    sources = {
        ours: found
        for ours in (*required, *optional)
        if (found := header.find(settings.columns.get(ours, ours), ours))
    }
    if missing := [name for name in required if name not in sources]:
        raise MissingColumnsError(
            f"no {' or '.join(missing)} column; its header needs {','.join(required)}"
        )
    return sources


def _in_memory(data: Any) -> pa.Table:
    if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
        return cells.flattened(as_table(data))
    rows = list(data)
    if not all(isinstance(row, dict) for row in rows):
        raise InputError("Each row of a table must be a dict of its cells.")
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table(
        {
            str(name): pa.array([cells.json_text(row.get(name)) for row in rows], pa.string())
            for name in names
        }
    )


def _from_file(
    name: str, match: Callable[[Sequence[str]], dict[str, str]], settings: InputSettings
) -> pa.Table:
    try:
        data = Path(name).read_bytes()
        if data.startswith(PARQUET):
            with open_parquet(Path(name)) as file:
                return cells.flattened(file.read())
        refuse_binary(data, name)
        pieces = streams.decompressed(iter([data]), name)
        data = b"".join(streams.in_utf8(pieces, settings.encoding, name)).removeprefix(BOM)
    except FileNotFoundError:
        raise InputError(f"There is no file {name}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    except streams.CutOffError:
        raise InputError(f"{name} is cut off. Copy or download it again.") from None
    if not data.strip():
        raise InputError(f"{name} is empty.")
    require_text(data, name)
    if is_json(data[:HEAD_BYTES], name):
        return _in_memory(_json_rows(data, name))
    header = find_header(data[:HEAD_BYTES], name, match)
    wanted = list(dict.fromkeys(match(header.names).values()))
    body = data[header.end :].removesuffix(b"\n") + b"\n"
    rows = read_rows(body, header, wanted, True, settings.max_record_bytes)
    for line, reason in rows.faults:
        raise InputError(f"{name}:{header.lines + line + 1}: {reason}.")
    return rows.table


def _json_rows(data: bytes, name: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    decode = msgspec.json.Decoder(dict[str, Any] | list[dict[str, Any]]).decode
    for number, text in enumerate([data] if DOCUMENT.match(data) else data.split(b"\n"), 1):
        try:
            found = decode(text.removeprefix(BOM)) if text.strip() else []
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}:{number} is not a JSON object ({error}).") from None
        rows += found if isinstance(found, list) else [found]
    return rows
