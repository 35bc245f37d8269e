"""Check a model against reference positions or party labels, as the paper's section 4 does."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..models.ideology import validation
from ..models.ideology.network_fit import link_table
from ..models.ideology.validation import BlendChoice
from ..models.model import Model
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.sources import read_posts
from .fit_inputs import given, read_follows
from .references import People, Row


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
    people = People(reference, column, model, settings)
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
    if corpus is not None and model.lexicon is not None and sample:
        recipe = settings.updated(ideology={"method": model.method}).ideology.recipe
        estimates |= validation.baselines(
            corpus, text, people.reference, model.lexicon, sample, recipe.min_politician_share
        )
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
