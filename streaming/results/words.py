"""How often each word was used."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.text.languages import fillers
from ...schemas.arrays import Array, Keys, numbers
from ..store.breakdowns import BREAKDOWNS
from ..store.words import merged, unpacked
from .periods import Bounds
from .sql import Ask

if TYPE_CHECKING:
    from scipy import sparse

Stream = Callable[[str], AbstractContextManager[pa.RecordBatchReader]]  # an `Ask`, in batches
Subject = TypeVar("Subject")

# `whole` is the one group of a count that is broken down by nothing.
_COUNTS = """
    SELECT 0 AS whole, words.* REPLACE (coalesce(topics.current, -1) AS topic)
    FROM internal.words LEFT JOIN internal.topics USING (topic)
    WHERE internal.within(hour, {since}, {until})
"""
_HOURS = "SELECT hour, topic, area, side, uses FROM internal.words WHERE epoch_us(hour) IN {hours}"
_NAMES = BREAKDOWNS | {"side": "FROM (VALUES (-1, 'left'), (1, 'right')) AS sides(number, side)"}
_SPELLINGS = """
    SELECT {by}, word FROM internal.vocabulary WHERE {by} IN (SELECT unnest('{wanted}'::UBIGINT[]))
"""


@dataclass(frozen=True)
class WordMatrix:
    """`uses` has a row for each of `cells`, and a column for each stem."""

    cells: pa.Table
    keys: Keys  # in ascending order
    words: pa.Array  # a readable word for each stem
    uses: "sparse.csr_array"


def read_words(ask: Ask, stream: Stream, by: Sequence[str], bounds: Bounds) -> WordMatrix:
    """In every whole hour that the bounds touch."""
    from scipy import sparse  # slow to import, and a run never needs it

    columns = [*by] or ["whole"]
    with stream(bounds.widened(timedelta(hours=1)).fill(_COUNTS)) as batches:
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
    vocabulary = ask("SELECT number, key, word FROM internal.vocabulary ORDER BY number")
    # In format 1, a stem that fell out of use and came back has several numbers.
    keys, first, stems = np.unique(numbers(vocabulary["key"]), True, True)
    rows = pc.index_in(entries["number"], vocabulary["number"].cast(pa.uint32()))
    entries = entries.filter(rows.is_valid())  # the others are too rare to have a word
    places = numbers(entries["row"]), stems[numbers(rows.drop_null())]
    uses = sparse.csr_array((numbers(entries["uses"]), places), (len(sums), len(keys)), np.int64)
    words = vocabulary["word"].combine_chunks().take(first)
    return WordMatrix(_named(sums.select(by), ask), keys, words, uses)


def hourly_uses(ask: Ask, hours: Sequence[int]) -> pa.Table:
    """The stored counts of the hours that begin at these microseconds, still packed."""
    return ask(_HOURS.format(hours=[*hours]))


def spelt(ask: Ask, terms: Mapping[Subject, Array], by: str) -> dict[Subject, list[str]]:
    """Readable words for stems, `by` their key or their number. Rare words have none."""
    wanted = {stem for stems in terms.values() for stem in stems.tolist()}
    if not wanted:
        return {}
    found = ask(_SPELLINGS.format(by=by, wanted=[*wanted]))
    words = dict(zip(*found.to_pydict().values(), strict=True))
    return {key: [*filter(None, map(words.get, stems.tolist()))] for key, stems in terms.items()}


def read_fillers(ask: Ask) -> frozenset[str]:
    """The words of the run's languages that say nothing of a subject."""
    return fillers(ask("SELECT internal.fact('text') ->> 'language'")[0][0].as_py())


def _named(cells: pa.Table, ask: Ask) -> pa.Table:
    columns = {}
    for name in cells.column_names:
        if name not in _NAMES:
            columns[name] = cells[name]
            continue
        names = ask(_NAMES[name])
        places = pc.index_in(cells[name].cast(pa.int64()), names[0].cast(pa.int64()))
        shown = names.column_names if name == "topic" else [name]
        columns |= {column: names[column].take(places) for column in shown}
    return pa.table(columns)
