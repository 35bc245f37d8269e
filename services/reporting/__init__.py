"""Reports on a run, on a fit and on a validation: tables, and pages that show them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.model import Model
from ...schemas.arrays import numbers
from ...schemas.errors import SettingsError
from ...schemas.settings import Settings
from ...streaming.export import write_table
from ...streaming.results.periods import Bounds, Moment
from ...streaming.results.words import read_words
from ...streaming.store.words import CELL
from ..control import reading
from ..destinations import check_page_ending, check_table_destination
from ..tracking import tracker_words
from .analysis import Report, analyse
from .trackers import largest

__all__ = ["Report", "report", "word_counts"]


def report(
    db: Path | str,
    model: Model | Path | str | None = None,
    *,
    since: Moment = None,
    until: Moment = None,
    balance: bool = True,
    parties: bool | None = None,
    title: str | None = None,
    out: Path | str | None = None,
    tables: Path | str | None = None,
    settings: Settings | None = None,
) -> Report:
    """Compare the corpora of a stopped or live database.

    Args:
        model: The run's model, whose seeds stand as the survey.
        since, until: The period; in UTC unless they have an offset. An end that is not given
            is that of the dates which the corpora share.
        balance: Weigh each audience to its politicians' mix of parties.
        parties: Make each party's politicians a corpus; by default, if there is no other.
        out: The HTML page to write.
        tables: A folder in which to write each table as CSV.
        settings: Where the database's key is, which the trackers' words need.
    """
    check_page_ending(out)
    bounds = Bounds.of(since, until)
    if isinstance(model, Path | str):
        model = Model.load(model)
    with reading(db) as reader:
        found = analyse(reader.ask, reader.rows, model, bounds, balance, parties)
    if found.timeline and (names := [row["tracker"] for row in largest(found.tables["trackers"])]):
        since, until, *_ = found.timeline
        try:
            found.tables["tracker_words"] = tracker_words(
                names, db, settings, since=since, until=until
            )
        except SettingsError as error:
            found.notes.append(f"The trackers' words are left out. {error}")
    if tables is not None:
        try:
            Path(tables).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(
                f"Cannot make {tables}: {error.strerror}. Check --tables."
            ) from None
    if out is not None:
        from .report_page import write_report

        write_report(found, title or "Who talks about what", Path(out))
    if tables is not None:
        for name, table in found.tables.items():
            write_table(table, Path(tables) / f"{name}.csv")
    return found


def word_counts(
    db: Path | str,
    by: Sequence[str] | str = (),
    *,
    since: Moment = None,
    until: Moment = None,
    top: int | None = None,
    out: Path | str | None = None,
) -> pa.Table:
    """How often each word was used, in every whole hour that the period touches.

    Args:
        by: Any of `hour, topic, area, role, party, platform, side`.
        top: Keep only this many words of each group.
        out: A CSV, JSON Lines or Parquet file to write as well.
    """
    by = by.replace(",", " ").split() if isinstance(by, str) else by
    if unknown := set(by) - set(CELL):
        raise SettingsError(f"--by: there is no {min(unknown)!r}. Choose from {', '.join(CELL)}.")
    if out is not None:
        check_table_destination(out, db)
    with reading(db) as reader:
        matrix = read_words(reader.ask, reader.rows, [*dict.fromkeys(by)], Bounds.of(since, until))
    uses = matrix.uses.tocoo()
    alphabetical = numbers(pc.rank(matrix.words)).astype(np.int64)
    order = np.lexsort((alphabetical[uses.col], -uses.data, uses.row))
    if top is not None:
        order = order[np.arange(len(order)) - matrix.uses.indptr[uses.row] < top]
    groups = {name: matrix.cells[name].take(uses.row[order]) for name in matrix.cells.column_names}
    table = pa.table(
        groups | {"word": matrix.words.take(uses.col[order]), "uses": uses.data[order]}
    )
    if out is not None:
        write_table(table, out)
    return table
