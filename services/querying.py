"""Reading results, from a stopped database or a live one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..schemas.errors import SettingsError
from ..streaming.export import write_table
from ..streaming.results.exports import DATABASE_EXPORTS, MODEL_EXPORTS, PERSONAL_EXPORTS
from .control import reading
from .destinations import (
    check_model_destination,
    check_not_a_source,
    check_not_an_input,
    check_table_destination,
)

if TYPE_CHECKING:
    from ..models.model import Model


def query(sql: str, db: Path | str, parameters: Sequence[Any] = ()) -> pa.Table:
    """The result of one SELECT. `parameters` fill its `?` marks."""
    with reading(db) as reader:
        return reader.ask(sql, parameters)


def write_query(
    sql: str, db: Path | str, out: Path | str, parameters: Sequence[Any] = (), *, private: bool
) -> int:
    """Write the result as it comes, and return its number of rows."""
    check_not_a_source(out, db)
    with reading(db) as reader, reader.rows(sql, parameters) as rows:
        check_not_an_input(out, rows.schema.names)
        return write_table(rows, out, private=private)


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
    if table in MODEL_EXPORTS:
        check_table_destination(out, db)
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
    return write_query(sql, db, out, [width] * sql.count("?"), private=table in PERSONAL_EXPORTS)


def _export_model(out: Path | str, db: Path | str | None) -> int:
    from ..streaming.store.editions import model_in_force

    if db is None:
        raise SettingsError("An edition is part of the database. Name it with --db.")
    check_model_destination(out, db)
    with reading(db) as reader:
        model = model_in_force(reader.ask)
    model.save(out)
    return len(model.lexicon.keys) if model.lexicon else 0
