"""How often each word was used, as a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..schemas.arrays import numbers
from ..schemas.errors import SettingsError
from ..streaming.export import write_table
from ..streaming.results.periods import Bounds, Moment
from ..streaming.results.words import read_words
from ..streaming.store.words import CELL
from .control import reading
from .destinations import check_table_destination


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
