"""Check a model against reference positions or party labels, as the paper's section 4 does."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..models.hashing import KeyTable
from ..models.ideology import validation
from ..models.ideology.counting import Corpus
from ..models.ideology.network_fit import link_table
from ..models.ideology.order import agreement, party_key
from ..models.ideology.roster import account_keys
from ..models.ideology.validation import BlendChoice, correlation
from ..models.model import Model
from ..models.text import Analyzer
from ..schemas.arrays import Array, Bools, Floats, Indices
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.sources import read_posts, read_table
from .fitting import given, read_follows

_MISSING = {"NA", "N/A", "#N/A", "NULL"}


class Row(NamedTuple):
    """A line of the paper's table 1. `auc` and `right_side` need party labels."""

    group: str
    method: str
    people: int
    r: float | None
    auc: float | None
    right_side: float | None


@dataclass(frozen=True)
class Validation:
    model: Model
    rows: list[Row]
    blend: BlendChoice | None  # None unless enough people have both estimates
    notes: list[str]

    def table(self, digits: int | None = None) -> pa.Table:
        """The paper's table 1, without the measures that this reference does not allow."""
        columns = dict(zip(Row._fields, zip(*self.rows, strict=True), strict=True))
        for name in ("r", "auc", "right_side"):
            values = tuple(round(x, digits) if digits and x else x for x in columns.pop(name))
            if name == "r" or any(value is not None for value in values):
                columns[name] = pa.array(values, pa.float64())
        return pa.table(columns)

    def blended_model(self) -> Model:
        """The model with the cross-validated λ. Nothing else is learned from the reference."""
        if self.blend is None:
            raise InputError("λ needs 20 people with both estimates. Give more posts or --follows.")
        return replace(self.model, network_share=self.blend.network_share)

    def write_report(self, path: Path | str) -> None:
        """The table and the paper's figures 1 and 2, as one self-contained HTML page."""
        from .ideology_pages import write_validation_page

        write_validation_page(self.model, self.table(3), self.blend, self.notes, Path(path))


def validate(
    model: Model | Path | str,
    reference: Any,
    posts: Any = None,
    *,
    follows: Any = None,
    column: str | None = None,
    sample: int = 1000,
    settings: Settings | None = None,
) -> Validation:
    """Compare the dynamic lexicon, both Wordfish baselines, the network and the blend.

    Citizens count with `min_terms` terms or `min_links` links. Politicians of the model are judged
    by their left-out positions, so they need no posts except for the baselines.

    Args:
        reference: `author`, and a `reference` position or a `party`. People in each value of an
            optional `group` column get rows of their own as well.
        posts: The posts of those people.
        follows: `follower, followed`.
        column: The column to compare with, if it has another name.
        sample: The most people on whom the Wordfish baselines run; 0 skips them.
    """
    settings = settings or Settings()
    model = model if isinstance(model, Model) else Model.load(model)
    people = _People(reference, column, model, settings)
    text, network = np.full((2, people.size), np.nan)
    corpus = None
    if given(posts):
        corpus = people.corpus(read_posts(posts, settings.input))
    if corpus is not None and model.lexicon:
        terms, text, _ = model.lexicon.place(corpus.tokens, corpus.authors, corpus.size)
        text[terms < settings.ideology.min_terms] = np.nan
    if follows is not None:
        if model.network is None:
            raise InputError("The model has no network. Fit it with --follows, or drop them here.")
        followers, followed = read_follows(follows, model.roster, settings)
        rows = people.find(followers)
        links = link_table(rows[rows >= 0], followed[rows >= 0], (people.size, len(model.roster)))
        found, network, _ = model.network.place(links)
        network[found < settings.ideology.min_links] = np.nan
    listed = people.politician >= 0
    text[listed] = model.roster.left_out[people.politician[listed]]
    network[listed] = model.roster.network[people.politician[listed]]
    if np.isnan(text).all() and np.isnan(network).all():
        raise InputError(
            f"None of the {people.size:,} people in the reference can be placed. Give their posts "
            "or --follows, under the same names."
        )

    estimates = {"dynamic lexicon": text}
    if corpus is not None and sample:
        estimates |= _baselines(corpus, text, people.reference, model, sample, settings)
    estimates["network"] = network
    blend = validation.choose_blend(text, network, people.reference)
    if blend:
        both = ~np.isnan(blend.blended)
        for name in ("dynamic lexicon", "network"):
            if (~np.isnan(estimates[name]) != both).any():
                estimates[f"{name}, people with both"] = np.where(both, estimates[name], np.nan)
        estimates["blend"] = blend.blended
    notes = [
        f"{people.size:,} people have a reference. Citizens count with "
        f"{settings.ideology.min_terms} terms or {settings.ideology.min_links} links; "
        "politicians are judged by their left-out positions."
    ]
    if blend:
        notes.append(
            f"Cross-validation chooses λ = {blend.network_share:.2f}; the model has "
            f"{model.network_share:.2f}. Each person is blended with a λ chosen without them."
        )
    return Validation(model, people.compare(estimates), blend, notes)


def _baselines(
    corpus: Corpus, text: Floats, reference: Floats, model: Model, sample: int, settings: Settings
) -> dict[str, Floats]:
    if model.lexicon is None:
        return {}
    candidates = np.flatnonzero(~np.isnan(text) & (corpus.sums() > 0))
    chosen = np.isin(
        np.arange(len(text)), np.random.default_rng(0).permutation(candidates)[:sample]
    )
    corpus = corpus.of(chosen)
    share = settings.updated(ideology={"method": model.method}).ideology.recipe.min_politician_share
    baselines = {
        "Wordfish-all": validation.wordfish_all(corpus, model.lexicon, share),
        "Wordfish-political": validation.wordfish_political(corpus, model.lexicon),
    }
    # Unguided axes have no left, so each is turned the way that suits it.
    for positions in baselines.values():
        positions *= math.copysign(1, correlation(positions, reference) or 1)
    if (chosen == ~np.isnan(text)).all():
        return baselines
    return {"dynamic lexicon, baselines' sample": np.where(chosen, text, np.nan)} | baselines


class _People:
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
