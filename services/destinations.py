"""Checks on output paths, made before any work so that a slip costs neither time nor a file."""

import csv
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..models import archive
from ..schemas.errors import InputError, SettingsError
from ..schemas.settings.input import InputSettings

LISTS = [("author", "party"), ("author", "reference"), ("handle", "author")]
HEAD_BYTES, LONGEST_LINE = 1 << 16, 1 << 24
# A result's rows have quotes around every text, and its header only where they are needed.
CSV_ROWS = re.compile(rb'(?:"[^"]*+"?|true|false|[-+.:\de,\n]++)*+')


def check_destination(out: Path | str | None, *inputs: Any) -> None:
    """Refuse an output that has no writable folder or that would replace an input."""
    if out is None:
        return
    if not Path(out).parent.is_dir():
        raise SettingsError(f"Cannot write {out}: its folder does not exist. Create it first.")
    if not os.access(Path(out).resolve().parent, os.W_OK):
        raise SettingsError(f"Cannot write {out}: its folder is read-only. Choose another.")
    for paths in inputs:
        for path in paths if isinstance(paths, list | tuple) else [paths]:
            if isinstance(path, str | Path) and Path(path).resolve() == Path(out).resolve():
                raise SettingsError(f"Writing to {out} would replace it. Choose another name.")


def check_model_destination(out: Path | str | None, *inputs: Any) -> None:
    """A model's name has no fixed ending, so only its contents tell it from a database or posts."""
    check_destination(out, *inputs)
    if out is None or not Path(out).is_file():
        return
    if Path(out).stat().st_size and not archive.is_model(Path(out)):
        raise SettingsError(
            f"{out} is not a model, and writing one would replace it. Choose another name, or "
            "delete it first."
        )


def check_table_destination(out: Path | str, db: Path | str | None) -> None:
    """Inputs have the natural names for exports, and the database holds no text to restore them."""
    check_not_a_source(out, db)
    check_not_an_input(out)


def check_not_a_source(out: Path | str, db: Path | str | None) -> None:
    if db and Path(out).is_file():
        from ..streaming.results.overview import read_sources
        from .control import reading

        with reading(db) as reader:
            if str(Path(out).resolve()) in read_sources(reader.ask):
                raise _would_be_lost(out)


def check_not_an_input(out: Path | str, columns: Sequence[str] = ()) -> None:
    """Refuse a file that is no earlier result. One with these `columns` may look like a list."""
    if not (path := Path(out)).is_file() or not path.stat().st_size:
        return
    from ..streaming.sources.lists import has_columns
    from ..streaming.sources.locations import open_file

    names = _written_columns(path)
    if not names or has_columns(names, "text") or has_columns(names, "follower", "followed"):
        raise _would_be_lost(out)
    is_result = "ideology" in names or names in ([*columns], ["author", "party", "probability"])
    if not is_result and any(has_columns(names, *required) for required in LISTS):
        raise _would_be_lost(out)
    with suppress(InputError):
        if getattr(open_file(path, InputSettings(dates="dmy")), "formats", None):
            raise _would_be_lost(out)


def _written_columns(path: Path) -> list[str]:
    """Empty unless the file has the form that `write_table` gives it.

    The readers cannot judge the others: with the right options, they take almost any table.
    """
    import msgspec
    import pyarrow as pa

    from ..streaming.export import csv_bytes
    from ..streaming.sources.decoding import PARQUET
    from ..streaming.sources.tables import open_parquet

    with path.open("rb") as file:
        head = file.read(HEAD_BYTES) + file.readline(LONGEST_LINE)
    with suppress(InputError, ValueError, RecursionError, csv.Error):
        if head.startswith(PARQUET):
            with open_parquet(path) as table:
                about, names = table.metadata, table.schema_arrow.names
            packed = not about.num_row_groups or about.row_group(0).column(0).compression == "ZSTD"
            return [*names] if packed and about.created_by.startswith("parquet-cpp") else []
        if head.startswith(b"{"):
            row = head.partition(b"\n")[0]
            compact = msgspec.json.format(row, indent=-1) == row and b'"text":' not in row
            return [*msgspec.json.decode(row)] if compact else []
        names = next(csv.reader(io.TextIOWrapper(io.BytesIO(head), "utf-8", "replace", "")))
        header = csv_bytes(pa.table([pa.nulls(0)] * len(names), names))
        return names if head.startswith(header) and CSV_ROWS.fullmatch(head, len(header)) else []
    return []


def _would_be_lost(out: Path | str) -> SettingsError:
    return SettingsError(
        f"{out} looks like an input, and would be lost. Choose another --out, or delete it first."
    )


def check_page_ending(out: Path | str | None) -> None:
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"The report is a web page. End {out} in .html.")
