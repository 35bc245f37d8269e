"""The people whom a model is checked against, and how well each method places them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..models.hashing import KeyTable
from ..models.ideology import validation
from ..models.ideology.counting import Corpus
from ..models.ideology.order import agreement, party_key
from ..models.ideology.roster import account_keys
from ..models.ideology.validation import correlation
from ..models.model import Model
from ..models.text import Analyzer
from ..schemas.arrays import Array, Bools, Floats, Indices
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.sources import read_table

_MISSING = {"NA", "N/A", "#N/A", "NULL"}


class Row(NamedTuple):
    """A line of the paper's table 1. `auc` and `right_side` need party labels."""

    group: str
    method: str
    people: int
    r: float | None
    auc: float | None
    right_side: float | None


class People:
    """Those who have a reference, numbered in the order of its table."""

    def __init__(self, source: Any, column: str | None, model: Model, settings: Settings) -> None:
        self._model = model
        choices = (column,) if column else ("reference", "party")
        table = read_table(source, ("author",), tuple({*choices, "group"}), settings.input)
        name = next((name for name in choices if table[name].null_count < len(table)), None)
        if name is None:
            raise InputError(
                f"The reference has no values under {' or '.join(map(repr, choices))}. Name its "
                "column of positions or parties with --column."
            )
        values, self._labelled = self._positions(table[name].to_pylist(), name)
        usable = ~np.isnan(values) & np.asarray(table["author"].is_valid())
        if not usable.any():
            raise InputError(f"No row of the reference has both an author and a {name!r}.")
        table, values = table.filter(usable), values[usable]

        self._numbers = KeyTable()
        numbers = self._numbers.add(self._keys(table["author"]))
        self.size = len(self._numbers)
        self.reference = np.empty(self.size)
        self.reference[numbers] = values
        if (clash := self.reference[numbers] != values).any():
            author = table["author"][int(clash.argmax())].as_py()
            raise InputError(f"The reference gives {author!r} two values. Keep one of the rows.")
        self.politician = np.empty(self.size, np.int32)
        self.politician[numbers] = model.roster.find(table["author"])
        groups = np.array(table["group"].fill_null("").to_pylist(), object)
        self._groups: dict[str, Bools] = {"all": np.ones(self.size, np.bool_)} | {
            group: np.isin(np.arange(self.size), numbers[groups == group])
            for group in sorted(set(groups) - {""})
        }

    def _positions(self, cells: list[str | None], name: str) -> tuple[Floats, bool]:
        """The column as numbers, and whether it holds parties. Other parties are NaN."""
        parties = {party_key(party): x for party, x in self._model.roster.order.items()}
        labels = np.array([parties.get(party_key(cell or ""), np.nan) for cell in cells])
        if name != "reference" and not np.isnan(labels).all():
            return labels, True
        numbers = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            try:
                if cell and cell.upper() not in _MISSING:
                    numbers[row] = float(cell.replace("−", "-"))
            except ValueError:
                listed = ", ".join(self._model.roster.order)
                raise InputError(
                    f"Row {row + 1} of the reference has {cell!r:.40} under {name!r}. Write "
                    f"numbers such as -0.5, or these parties: {listed}."
                ) from None
        return np.where(np.isfinite(numbers), numbers, np.nan), False

    def _keys(self, accounts: pa.Array | pa.ChunkedArray) -> Array:
        return account_keys(self._model.roster.canonical(accounts))

    def find(self, accounts: pa.Array | pa.ChunkedArray) -> Indices:
        return self._numbers.find(self._keys(accounts))

    def corpus(self, posts: pa.Table) -> Corpus:
        authors = self.find(posts["author"])
        authors = np.where(authors >= 0, authors, self.find(posts["handle"]))
        tokens = Analyzer(self._model.text).analyze(posts["text"].filter(authors >= 0))
        return Corpus(tokens, authors[authors >= 0], self.size)

    def compare(self, estimates: dict[str, Floats]) -> list[Row]:
        sides = self.reference - np.nanmean(self._model.roster.party_position)
        rows = []
        for group, members in self._groups.items():
            for method, positions in estimates.items():
                inside = members & ~np.isnan(positions)
                if not inside.any():
                    continue
                placed, reference = positions[inside], self.reference[inside]
                r = correlation(placed, reference)
                labelled = self._labelled and r is not None
                auc = agreement(placed, reference) if labelled else None
                side = validation.right_side(placed, sides[inside]) if labelled else None
                rows.append(Row(group, method, len(placed), r, auc, side))
        return rows
