"""Whole inputs as one table: the posts to fit on, and the lists that people save by hand."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.batches import Reject
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import cells, streams
from .columnar import as_table, open_parquet
from .delimited import find_header, require_text
from .drafts import NO_NOTICES, NO_POSTS, ROUNDED, ROUNDED_REMEDY
from .inspection import is_zero_filled
from .layouts import Columns, MissingColumnsError
from .locations import open_source
from .records import BOM
from .rows import read_rows
from .sniffing import DOCUMENT, HEAD_BYTES, PARQUET, is_json, refuse_binary

log = logging.getLogger(__name__)
ACCOUNT_COLUMNS = {"author", "id", "handle", "follower", "followed"}


def read_posts(locations: Any, settings: InputSettings | None = None) -> pa.Table:
    """Each post once, in its latest version, without those that a notice deletes.

    Rejected records are logged as a warning, and counted in the schema's `rejected` metadata.
    """
    settings = settings or InputSettings()
    if "max_text_characters" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_text_characters": settings.max_record_bytes})
    source = open_source(locations, settings)
    if source.live:
        raise InputError("A live source never ends. Save its posts to a file, and name that.")
    posts, notices = [NO_POSTS], [NO_NOTICES]
    reasons: Counter[str] = Counter()
    examples: dict[str, Reject] = {}
    for batch in source.batches({}):
        posts.append(batch.posts)
        notices.append(batch.notices)
        for reject in batch.receipt.rejects:
            reasons[reject.reason] += 1
            examples.setdefault(reject.reason, reject)
    table = _current(pa.concat_tables(posts), pa.concat_tables(notices))
    problems = "; ".join(
        f"{count:,} rejected, first at {examples[reason].place}: {reason}"
        for reason, count in reasons.most_common(3)
    )
    if not len(table):
        raise InputError(f"No post could be read ({problems or 'check the files and filters'}).")
    if problems:
        log.warning("Some records were left out: %s.", problems)
    return table.replace_schema_metadata({"rejected": str(reasons.total())})


def _current(posts: pa.Table, notices: pa.Table) -> pa.Table:
    def keys(table: pa.Table, name: str) -> pa.Array:
        platform = table["platform"].fill_null("")
        return pc.binary_join_element_wise(platform, table[name], "\0").combine_chunks()

    for kind, name in (("delete", "id"), ("delete_account", "author")):
        if len(gone := notices.filter(pc.equal(notices["kind"], kind))):
            posts = posts.filter(pc.invert(pc.is_in(keys(posts, name), keys(gone, name))))
    ids = keys(posts, "id").dictionary_encode()
    if len(ids.dictionary) == len(posts):
        return posts
    latest_first = np.argsort(-posts["revision"].fill_null(0).to_numpy(), kind="stable")
    _, first = np.unique(ids.indices.to_numpy()[latest_first], return_index=True)
    return posts.take(np.sort(latest_first[first]))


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
