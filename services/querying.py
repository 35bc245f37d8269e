"""Reading results, from a stopped database or a live one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..schemas.errors import SettingsError
from ..streaming.export import write_table
from ..streaming.results.exports import DATABASE_EXPORTS, MODEL_EXPORTS, PERSONAL_EXPORTS
from ..streaming.results.overview import read_sources
from .control import reading
from .destinations import check_model_destination

if TYPE_CHECKING:
    from ..models.model import Model


def query(sql: str, db: Path | str, parameters: Sequence[Any] = ()) -> pa.Table:
    """The result of one SELECT. `parameters` fill its `?` marks."""
    with reading(db) as reader:
        return reader.ask(sql, parameters)


@contextmanager
def rows_of(sql: str, db: Path, parameters: Sequence[Any] = ()) -> Iterator[pa.RecordBatchReader]:
    with reading(db) as reader, reader.rows(sql, parameters) as rows:
        yield rows


def check_table_destination(out: Path | str, db: Path | str | None) -> None:
    """Inputs have the natural names for exports, and the database holds no text to restore them."""
    if not Path(out).is_file():
        return
    sources = read_sources(partial(query, db=db)) if db else []
    if Path(out).suffix.lower() == ".parquet":
        fields = _parquet_fields(Path(out))
    else:
        with Path(out).open("rb") as file:
            line = file.readline(100_000).lower()
        fields = set(re.findall(rb'"(\w+)"\s*:' if line.startswith(b"{") else rb"\w+", line))
    is_result = b"ideology" in fields or fields == {b"author", b"party", b"probability"}
    is_roster = {b"author", b"party"} <= fields and not is_result
    if str(Path(out).resolve()) in sources or is_roster or b"text" in fields:
        raise SettingsError(f"{out} looks like an input, and would be lost. Choose another --out.")


def _parquet_fields(path: Path) -> set[bytes]:
    from pyarrow import parquet

    try:
        return {name.lower().encode() for name in parquet.read_schema(path).names}
    except pa.ArrowInvalid:  # no one's input, then
        return set()


def export(
    table: str,
    out: Path | str,
    *,
    db: Path | str | None = None,
    model: "Model | Path | str | None" = None,
    width: str = "1 hour",
) -> int:
    """Write a table as CSV, JSON Lines or Parquet, and return its number of rows.

    The table `model` is a model file with the edition in force, and its rows are its terms.
    """
    if table == "model":
        return _export_model(out, db)
    check_table_destination(out, db)
    if table in MODEL_EXPORTS:
        if model is None:
            raise SettingsError(f"The {table} are part of the model. Name it with --model.")
        from ..models.model import Model

        model = model if isinstance(model, Model) else Model.load(model)
        return write_table(
            model.terms_table() if table == "terms" else model.politicians_table(), out
        )
    if table not in DATABASE_EXPORTS:
        known = ", ".join([*MODEL_EXPORTS, *DATABASE_EXPORTS, "model"])
        raise SettingsError(f"There is no table {table!r} to export. Choose one of: {known}.")
    if db is None:
        raise SettingsError(f"The {table} table is part of the database. Name it with --db.")
    sql = DATABASE_EXPORTS[table]
    with rows_of(sql, Path(db), [width] * sql.count("?")) as rows:
        return write_table(rows, out, private=table in PERSONAL_EXPORTS)


def _export_model(out: Path | str, db: Path | str | None) -> int:
    from ..streaming.store.editions import model_in_force

    if db is None:
        raise SettingsError("An edition is part of the database. Name it with --db.")
    check_model_destination(out, db)
    with reading(db) as reader:
        model = model_in_force(reader.ask)
    model.save(out)
    return len(model.lexicon.keys) if model.lexicon else 0
