"""The people whom a model is checked against, and how well each method places them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..models.accounts import account_keys
from ..models.compiled.hashing import KeyTable
from ..models.ideology import summary, validation
from ..models.ideology.counting import Corpus
from ..models.ideology.order import agreement
from ..models.ideology.validation import correlation
from ..models.labels import label_key, spelt_alike
from ..models.model import Model
from ..models.text import Analyzer
from ..schemas.arrays import Array, Bools, Floats, Indices
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.sources import read_table
from .fit_inputs import by_id_or_handle

NO_VALUE = {"", "na", "n/a", "n.a", "#n/a", "nan", "null", "none", "missing", "-", "–", "—", "?"}


class Row(NamedTuple):
    """A line of the paper's table 1. `auc` and `own_side` need party labels."""

    group: str
    method: str
    people: int
    r: float | None
    auc: float | None
    own_side: float | None


class People:
    """Those who have a reference, numbered in the order of its table."""

    def __init__(
        self,
        source: Any,
        file: str,
        column: str | None,
        labels: Mapping[str, str],
        model: Model,
        settings: Settings,
    ) -> None:
        self._model = model
        choices = (column,) if column else ("reference", "party")
        table = read_table(source, ("author",), tuple({*choices, "group"}), settings.input)
        name = next((name for name in choices if table[name].null_count < len(table)), None)
        if name is None:
            raise InputError(
                f"The reference has no values under {' or '.join(map(repr, choices))}. Name its "
                "column of positions or parties with --column."
            )
        cells = [
            None if label_key(cell or "") in NO_VALUE else cell for cell in table[name].to_pylist()
        ]
        values, self._labelled = self._positions(table["author"], cells, name, labels)
        usable = ~np.isnan(values) & np.asarray(table["author"].is_valid())
        if not usable.any():
            raise InputError(f"No row of the reference has both an author and a {name!r}.")
        self.described = f"the column {name!r} of {file}"
        reasons = (
            "no author" if known else "no value" if cell is None else repr(cell[:40])
            for cell, known, used in zip(cells, ~np.isnan(values), usable, strict=True)
            if not used
        )
        self.passed_over = Counter(reasons)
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
        groups = np.array(spelt_alike(table["group"].fill_null("").to_pylist()), object)
        self._groups: dict[str, Bools] = {"all": np.ones(self.size, np.bool_)} | {
            group: np.isin(np.arange(self.size), numbers[groups == group])
            for group in sorted(set(groups) - {""})
        }

    def _positions(
        self,
        authors: pa.ChunkedArray,
        cells: list[str | None],
        name: str,
        labels: Mapping[str, str],
    ) -> tuple[Floats, bool]:
        """The column as numbers, and whether it holds parties. Other parties are NaN."""
        order = self._model.roster.order
        if name != "reference":
            meant = self._parties({cell for cell in cells if cell}, labels)
            positions = np.array([order.get(meant.get(cell or "", ""), np.nan) for cell in cells])
            if not np.isnan(positions).all():
                return positions, True
        numbers = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            try:
                numbers[row] = float((cell or "nan").replace("−", "-").replace(",", "."))
            except ValueError:
                listed = ", ".join(sorted(order, key=order.__getitem__))
                raise InputError(
                    f"The reference gives {authors[row].as_py()!r} {cell!r:.40} under "
                    f"{name!r}. Write numbers such as -0.5, or these parties: {listed}."
                ) from None
        return np.where(np.isfinite(numbers), numbers, np.nan), False

    def _parties(self, written: set[str], labels: Mapping[str, str]) -> dict[str, str]:
        """The model's party for each label; empty for none. A near miss is never guessed at."""
        roster = self._model.roster
        parties = {label_key(party): party for party in roster.party if party} | {"": ""}
        if wrong := [party for party in labels.values() if label_key(party) not in parties]:
            raise InputError(f"--label: the model has no party {wrong[0]!r}.")
        parties |= {label_key(label): parties[label_key(party)] for label, party in labels.items()}
        for label in sorted(written):
            key = label_key(label)
            for party in roster.order if key not in parties else ():
                if key.startswith(label_key(party)) or label_key(party).startswith(key):
                    raise InputError(
                        f"The reference says {label!r}, and the model has {party!r}. If they are "
                        f"one party, give --label '{label}={party}'; if not, --label '{label}='."
                    )
        return {label: parties.get(label_key(label), "") for label in written}

    def _keys(self, accounts: pa.Array | pa.ChunkedArray) -> Array:
        return account_keys(self._model.roster.canonical(accounts))

    def find(self, accounts: pa.Array | pa.ChunkedArray) -> Indices:
        return self._numbers.find(self._keys(accounts))

    def authors(self, posts: pa.Table) -> Indices:
        return by_id_or_handle(self.find, posts["author"], posts["handle"])

    def corpus(self, posts: pa.Table) -> Corpus:
        authors = self.authors(posts)
        posts = posts.filter(authors >= 0)
        tokens = Analyzer(self._model.text).analyze(posts["text"], posts["lang"])
        return Corpus(tokens, authors[authors >= 0], self.size)

    def _sides(self) -> Floats:
        """For labels: the side of each person's party, as the fit report has it."""
        roster = self._model.roster
        placed = roster.left_out if self._model.lexicon else roster.network
        sides = dict(zip(roster.party_position, summary.sides(roster, placed), strict=True))
        return np.array([sides.get(position, np.nan) for position in self.reference])

    def compare(self, estimates: dict[str, Floats]) -> list[Row]:
        sides = self._sides()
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
