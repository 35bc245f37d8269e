"""Check a model against reference positions or party labels, as the paper's section 4 does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.ideology import validation
from ..models.ideology.counting import Corpus
from ..models.ideology.network_fit import link_table
from ..models.ideology.validation import BlendChoice
from ..models.labels import label_key
from ..models.model import Model
from ..models.text.mentions import REPOSTED, Named
from ..schemas.arrays import Floats
from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.sources import read_table
from .fit_inputs import by_id_or_handle, given, read_follows, read_texts
from .references import People, Row
from .validating_areas import AreaValidation, validate_areas

_OF_PEOPLE = {"reference", "party"}
_COLUMNS = pa.schema(
    zip(Row._fields, [pa.string()] * 2 + [pa.int64()] + [pa.float64()] * 3, strict=True)
)


@dataclass(frozen=True)
class Validation:
    model: Model
    rows: list[Row]
    blend: BlendChoice | None  # None unless enough people have both estimates
    notes: list[str]
    settings: dict[str, object]  # what it takes to repeat it, beside the model and the inputs

    def table(self) -> pa.Table:
        """The paper's table 1, without the measures that this reference does not allow."""
        table = pa.Table.from_pylist([row._asdict() for row in self.rows], _COLUMNS)
        empty = [name for name in ("auc", "own_side") if table[name].null_count == len(table)]
        return table.drop_columns(empty)

    def blended_model(self) -> Model:
        """The model with the cross-validated λ. Nothing else is learned from the reference."""
        if self.blend is None:
            raise InputError("λ needs 20 people with both estimates. Give more posts or --follows.")
        return replace(self.model, network_share=self.blend.network_share)

    def write_report(self, path: Path | str) -> None:
        """The table and the paper's figures 1 and 2, as one self-contained HTML page."""
        from .reporting.model_pages import write_validation_page

        write_validation_page(
            self.model, self.table(), self.blend, self.notes, self.settings, Path(path)
        )


def validate(
    model: Model | Path | str,
    reference: Any,
    posts: Any = None,
    *,
    follows: Any = None,
    column: str | None = None,
    labels: Mapping[str, str] | None = None,
    axis: str | None = None,
    sample: int = 1000,
    settings: Settings | None = None,
) -> Validation | AreaValidation:
    """Compare the dynamic lexicon, both Wordfish baselines, the network and the blend.

    As in a run, citizens count with `min_terms` terms or `min_links` links, and a repost of a
    politician is a link. Politicians of the model are judged by their left-out positions, so they
    need no posts except for the baselines.

    Args:
        reference: `author`, and a `reference` position or a `party`. People in each value of an
            optional `group` column get rows of their own as well. With `text` and `topic`
            instead, the policy areas are checked.
        posts: The posts of those people.
        follows: `follower, followed`.
        column: The column to compare with, if it has another name.
        labels: The model's party for each label that spells it otherwise, or "" to leave it out.
        axis: A further axis to check, in place of left and right.
        sample: The most people on whom the Wordfish baselines run; 0 skips them.
    """
    settings = settings or Settings()
    model = model if isinstance(model, Model) else Model.load(model)
    wanted = dict.fromkeys(["author", "reference", "party", "group", "text", column or "topic"])
    listed = read_table(reference, (), list(wanted), settings.input)
    if _is_of_posts(listed, column):
        if given(posts) or follows is not None:
            raise InputError("A reference of text,topic holds its own posts. Give no others.")
        coded = pa.table({"text": listed["text"], "topic": listed[column or "topic"]})
        return validate_areas(model, coded, settings)
    file = Path(reference).name if isinstance(reference, str | Path) else "a table"
    fitted, model = model, model if axis is None else _along(model, axis)
    people = People(listed, file, column, labels or {}, model, settings)
    table = read_texts(posts, settings) if given(posts) else None
    corpus = None if table is None else people.corpus(table)
    text = _by_words(model, people, corpus, settings, axis)
    network = _by_links(model, people, table, follows, settings)
    if np.isnan(text).all() and np.isnan(network).all():
        raise InputError(
            f"None of the {people.size:,} people in the reference can be placed. Give their posts "
            "or --follows, under the same names."
        )

    estimates = {"dynamic lexicon": text}
    if corpus is not None and model.lexicon is not None and sample and axis is None:
        recipe = settings.updated(ideology={"method": model.method}).ideology.recipe
        estimates |= validation.baselines(
            corpus, text, people.reference, model.lexicon, sample, recipe.min_politician_share
        )
    estimates["network"] = network
    if blend := _blend(text, network, people) if axis is None else None:
        both = ~np.isnan(blend.blended)
        for name in ("dynamic lexicon", "network"):
            if (~np.isnan(estimates[name]) != both).any():
                estimates[f"{name}, people in the blend"] = np.where(both, estimates[name], np.nan)
        estimates["blend"] = blend.blended
    notes = [*_notes(model, people, blend, settings)]
    used = settings.ideology.model_dump(include={"min_terms", "min_links"})
    used |= {"reference": people.described, "labels": labels, "axis": axis, "sample": sample}
    return Validation(fitted, people.compare(estimates), blend, notes, used)


def _along(model: Model, name: str) -> Model:
    """The model with this axis as its only further one, and in the place of left and right."""
    words = [axis for axis in model.axes if axis.name.lower() == name.lower()]
    links = [axis for axis in model.network_axes if axis.name.lower() == name.lower()]
    if not words and not links:
        names = [axis.name for axis in model.axes] or [axis.name for axis in model.network_axes]
        raise InputError(
            f"The model has no axis {name!r}. It has: {', '.join(names) or 'no other'}."
        )
    roster, unplaced = model.roster, np.full(len(model.roster), np.nan)
    left_out, network = (
        words[0].left_out if words else unplaced,
        links[0].positions if links else unplaced,
    )
    order = (words and words[0].order) or roster.medians(left_out if words else network)
    return replace(
        model,
        roster=replace(roster, order=order, left_out=left_out, network=network),
        spectrum=model.spectrum and replace(model.spectrum, axes=tuple(words)),
        network=links[0].network if links else None,
    )


def _is_of_posts(reference: pa.Table, column: str | None) -> bool:
    """Rather than of people. A table of posts may name their authors too."""
    filled = {name for name in reference.column_names if pc.count(reference[name]).as_py()}
    if not {"author", "text"} & filled:
        raise InputError("The reference needs an author column, or else text and topic.")
    if column:
        return "text" in filled and ("author" not in filled or label_key(column) == "topic")
    return "author" not in filled or ({"text", "topic"} <= filled and not filled & _OF_PEOPLE)


def _by_words(
    model: Model, people: People, corpus: Corpus | None, settings: Settings, axis: str | None
) -> Floats:
    positions = np.full(people.size, np.nan)
    if corpus is not None and model.lexicon:
        terms, positions, _ = model.lexicon.place(corpus.tokens, corpus.authors, corpus.size)
        if axis is not None and model.spectrum:
            positions = model.spectrum.place(corpus.tokens, corpus.authors, corpus.size).positions[
                :, 0
            ]
        positions[terms < settings.ideology.min_terms] = np.nan
    return np.where(people.politician >= 0, model.roster.left_out[people.politician], positions)


def _by_links(
    model: Model, people: People, posts: pa.Table | None, follows: Any, settings: Settings
) -> Floats:
    roster = model.roster
    if model.network is None:
        if follows is not None:
            raise InputError("The model has no network. Fit it with --follows, or drop them here.")
        return np.full(people.size, np.nan)
    pairs = [np.empty((2, 0), np.int32)]  # a person above the politician whom they link to
    if follows is not None:
        followers, followed = read_follows(follows, roster, settings)
        pairs.append(np.stack((people.find(followers), followed)))
    if posts is not None:
        reposted = by_id_or_handle(roster.find, posts["repost_of"], posts["repost_of_handle"])
        in_text = Named.of(posts["text"], roster.find).first(REPOSTED, len(posts))
        reposted = np.where(reposted < 0, in_text, reposted)
        pairs.append(np.stack((people.authors(posts), reposted)))
    links = np.hstack(pairs)
    person, politician = links[:, (links >= 0).all(axis=0)]
    table = link_table(person, politician, (people.size, len(roster)))
    found, positions, _ = model.network.place(table)
    positions[found < settings.ideology.min_links] = np.nan
    return np.where(people.politician >= 0, roster.network[people.politician], positions)


def _blend(text: Floats, network: Floats, people: People) -> BlendChoice | None:
    """On citizens if there are enough: a politician's many followers say more than their links."""
    citizens = np.where(people.politician < 0, people.reference, np.nan)
    return validation.choose_blend(text, network, citizens) or validation.choose_blend(
        text, network, people.reference
    )


def _notes(
    model: Model, people: People, blend: BlendChoice | None, settings: Settings
) -> Iterator[str]:
    if people.passed_over:
        reasons = ", ".join(f"{n:,} with {why}" for why, n in people.passed_over.most_common(8))
        yield f"Rows of the reference that were left out: {reasons}."
    yield (
        f"{people.size:,} people have a reference, in {people.described}. Citizens count with "
        f"{settings.ideology.min_terms} terms or {settings.ideology.min_links} links; "
        "politicians are judged by their left-out positions."
    )
    if blend:
        politicians = people.politician[~np.isnan(blend.blended)] >= 0
        who = "people" if politicians.any() else "citizens"
        yield (
            f"Cross-validation on {len(politicians):,} {who} chooses λ = "
            f"{blend.network_share:.2f}; the model has {model.network_share:.2f}. Each is blended "
            "with a λ chosen without them."
        )
        if politicians.any():
            yield (
                f"{politicians.sum():,} of them are politicians, who are placed by their many "
                "followers. That λ may be too high for citizens, who have few links."
            )
