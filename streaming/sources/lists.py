"""The lists that people save by hand, such as politicians and seeds."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import cells, decoding
from .columns import Columns, MissingColumnsError
from .csv import find_header, read_rows
from .decoding import PARQUET, require_text
from .framing import HEAD_BYTES, find_records, is_json
from .json_faults import BOM, mended
from .tables import as_table, open_parquet
from .validate import ROUNDED, ROUNDED_REMEDY, is_zero_filled

SYNONYMS = {
    "author": "screen_name username handle twitter_handle twitter_username twitter bluesky account "
    "did user_id twitter_id profile_url url",
    "party": "party_name affiliation partei parti partido",
}
ACCOUNT_COLUMNS = {"author", "id", "handle", "follower", "followed"}
IN_THOUSANDS = r"^\d{1,3}([,.\pZ]\d{3})+$"  # an id that a spreadsheet formatted as a number


def read_table(
    path: Any,
    required: Sequence[str],
    optional: Sequence[str] = (),
    settings: InputSettings | None = None,
) -> pa.Table:
    """These columns of a CSV, JSON or Parquet file, or of a table in memory, as trimmed strings.

    An empty cell or `NA` is null, as is an absent optional column. A faulty row is an error.

    >>> read_table([{"Author": " ann ", "Party": "Green"}], ["author", "party"]).to_pylist()
    [{'author': 'ann', 'party': 'Green'}]
    """
    settings = settings or InputSettings()
    match = partial(_match, required=required, optional=optional, renamed=settings.columns)
    if isinstance(path, str | os.PathLike):
        name = os.fspath(path)
        table = _from_file(name, match, settings)
    else:
        name, table = "The table", _in_memory(path)
    try:
        sources = match(table.column_names)
        columns = {ours: _cells(table, sources.get(ours), ours) for ours in (*required, *optional)}
    except MissingColumnsError as error:
        raise error.about(name, table.column_names) from None
    except pa.ArrowException:
        raise InputError(f"{name} has lists or objects where text is expected.") from None
    for ours in ACCOUNT_COLUMNS & columns.keys():
        if _is_rounded(columns[ours]):
            raise InputError(f"{name}: the {ours} {ROUNDED_REMEDY}.")
    empty = header = np.ones(len(table), bool)  # joining two files repeats the header
    for ours, theirs in sources.items():
        empty = empty & columns[ours].is_null().to_numpy(False)
        header = header & pc.equal(columns[ours], theirs).fill_null(False).to_numpy(False)
    return pa.table(columns).filter(~(empty | header))


def has_columns(names: Sequence[str], *required: str) -> bool:
    """Whether `read_table` would find these in a header."""
    with suppress(MissingColumnsError):
        return bool(_match(names, required, (), {}))
    return False


def _match(
    names: Sequence[str], required: Sequence[str], optional: Sequence[str], renamed: dict[str, str]
) -> dict[str, str]:
    header, wanted = Columns(names), (*required, *optional)
    own = set(map(cells.column_key, wanted))
    sources = {}
    for ours in wanted:
        # One --columns serves the posts too: their author=name does not mean a politician's name.
        theirs = renamed.get(ours, ours)
        spellings = (ours, theirs) if cells.column_key(theirs) in own else (theirs, ours)
        others = [one for one in SYNONYMS.get(ours, "").split() if one not in required]
        if found := header.find(*spellings, *others * (ours not in renamed)):
            sources[ours] = found
    if missing := [name for name in required if name not in sources]:
        raise MissingColumnsError(
            f"no {' or '.join(missing)} column; its header needs {','.join(required)}, "
            f"or name yours with --columns {missing[0]}=NAME",
            len(missing),
        )
    return sources


def _cells(table: pa.Table, theirs: str | None, ours: str) -> pa.Array:
    if theirs is None:
        return pa.nulls(len(table), pa.string())
    missing = [""] if ours == "party" else cells.MISSING  # several parties are called NA
    column = cells.tidied(table[theirs].combine_chunks(), missing)
    if ours in ACCOUNT_COLUMNS and cells.holds_any(column, b",. \xa0\xaf"):
        grouped = pc.match_substring_regex(column, IN_THOUSANDS).fill_null(False)
        digits = pc.replace_substring_regex(column.filter(grouped), r"\D", "")
        column = pc.replace_with_mask(column, grouped, digits)
    return column


def _is_rounded(accounts: pa.Array) -> bool:
    if cells.holds_any(accounts, b"+.,") and pc.match_substring_regex(accounts, ROUNDED).true_count:
        return True
    return is_zero_filled(accounts[:1000])


def _in_memory(data: Any) -> pa.Table:
    if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
        return cells.flattened(as_table(data))
    rows = list(data)
    if not all(isinstance(row, dict) for row in rows):
        raise InputError("Each row of a table must be a dict of its cells.")
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [
        pa.array([cells.json_text(row.get(name)) for row in rows], "string") for name in names
    ]
    return pa.table(columns, [*map(str, names)])


def _from_file(
    name: str, match: Callable[[Sequence[str]], dict[str, str]], settings: InputSettings
) -> pa.Table:
    try:
        data = Path(name).read_bytes()
        if data.startswith(PARQUET):
            with open_parquet(Path(name)) as file:
                return cells.flattened(file.read())
        data = b"".join(decoding.decoded(iter([data]), settings.encoding, name)).removeprefix(BOM)
    except FileNotFoundError:
        raise InputError(f"There is no file {name}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    except decoding.CutOffError:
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
    data = mended(data).replace(b"\n" + BOM, b"\n")
    rows = []
    for start, end in zip(*find_records(data, final=True), strict=True):
        try:
            rows.append(msgspec.json.decode(data[start:end], type=dict[str, Any]))
        except (ValueError, RecursionError):
            line = data.count(b"\n", 0, start) + 1
            raise InputError(f"{name}:{line} is not JSON objects.") from None
    return rows
