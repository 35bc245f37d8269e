"""Reading the stored word counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ...schemas.arrays import Keys, numbers
from ...schemas.errors import SettingsError
from ...schemas.times import HOUR
from ...streaming.export import write_table
from ...streaming.store.words import CELL, merged, unpacked
from ..querying import check_table_destination, query, rows_of
from .period import Moment, Period

# `whole` is the one group of a count that is broken down by nothing.
_COUNTS = """
    SELECT 0 AS whole, words.* REPLACE (coalesce(topics.current, -1) AS topic)
    FROM internal.words LEFT JOIN internal.topics USING (topic)
    WHERE internal.within(hour, ?, ?)
"""
_NAMES = {
    "topic": "SELECT topic, topic_label FROM internal.named_topics",
    "role": "SELECT range, internal.role_name(range) AS role FROM range(3)",
    "party": "SELECT party AS number, name AS party FROM internal.parties",
    "platform": "SELECT platform AS number, name AS platform FROM internal.platforms",
    "side": "FROM (VALUES (-1, 'left'), (1, 'right')) AS sides(number, side)",
}


@dataclass(frozen=True)
class WordMatrix:
    """`uses` has a row for each of `cells`, and a column for each stem."""

    cells: pa.Table
    keys: Keys  # in ascending order
    words: pa.Array  # a readable word for each stem
    uses: sparse.csr_array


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
        by: Any of `hour, topic, role, party, platform, side`.
        top: Keep only this many words of each group.
        out: A CSV, JSON Lines or Parquet file to write as well.
    """
    by = by.replace(",", " ").split() if isinstance(by, str) else by
    if unknown := set(by) - set(CELL):
        raise SettingsError(f"--by: there is no {min(unknown)!r}. Choose from {', '.join(CELL)}.")
    if out is not None:
        check_table_destination(out, db)
    matrix = read_words(Path(db), [*dict.fromkeys(by)], Period.of(since, until))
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


def read_words(db: Path, by: Sequence[str], period: Period) -> WordMatrix:
    columns = [*by] or ["whole"]
    with rows_of(_COUNTS, db, period.widened(HOUR)) as batches:
        sums = pa.Table.from_batches([], batches.schema).select([*columns, "uses"])
        sums = sums.set_column(len(columns), "uses", sums["uses"].cast(pa.large_binary()))
        for batch in batches:
            more = pa.Table.from_batches([batch]).select(sums.column_names).cast(sums.schema)
            sums = merged(pa.concat_tables([sums, more]), columns)
    sums = sums.sort_by([(name, "ascending") for name in columns])
    entries = unpacked(
        pa.table({"row": np.arange(len(sums), dtype=np.int32), "uses": sums["uses"]})
    )

    # Read after the counts, so that on a live database it has all their words.
    vocabulary = query("SELECT number, key, word FROM internal.vocabulary ORDER BY number", db)
    # A stem that fell out of use and came back has several numbers.
    keys, first, stems = np.unique(numbers(vocabulary["key"]), True, True)
    stem_of = np.zeros(numbers(vocabulary["number"]).max(initial=0) + 1, np.int32)
    stem_of[numbers(vocabulary["number"])] = stems
    places = numbers(entries["row"]), stem_of[numbers(entries["number"])]
    uses = sparse.csr_array((numbers(entries["uses"]), places), (len(sums), len(keys)), np.int64)
    words = vocabulary["word"].combine_chunks().take(first)
    return WordMatrix(_named(sums.select(by), db), keys, words, uses)


def _named(cells: pa.Table, db: Path) -> pa.Table:
    columns = {}
    for name in cells.column_names:
        if name not in _NAMES:
            columns[name] = cells[name]
            continue
        names = query(_NAMES[name], db)
        places = pc.index_in(cells[name].cast(pa.int64()), names[0].cast(pa.int64()))
        shown = names.column_names if name == "topic" else [name]
        columns |= {column: names[column].take(places) for column in shown}
    return pa.table(columns)
