"""The fit report and the validation report, each as one self-contained HTML page."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
from markupsafe import Markup

from ...models.ideology import summary
from ...models.ideology.lexicon import Lexicon
from ...models.ideology.roster import Roster
from ...models.ideology.validation import SHARES, BlendChoice, correlation
from ...models.model import Model
from ...schemas.arrays import Floats
from . import plots
from .pages import render, write_page
from .svg import COLOURS, LEFT, RIGHT

PLOTTED_TERMS = 2500
LISTED_TERMS = 25
LISTED_CROSSERS = 30
_COOL = (LEFT, COLOURS[5], COLOURS[2], COLOURS[7])
_WARM = (RIGHT, COLOURS[3], COLOURS[4], COLOURS[6])
_SIDES = {"Left": -1, "Right": 1}


def write_fit_page(model: Model, path: Path) -> None:
    roster, lexicon = model.roster, model.lexicon
    by_text = lexicon is not None
    positions, se = (roster.ideology, roster.se) if by_text else (roster.network, roster.network_se)
    members, colours = _members(roster, positions, se), _colours(roster)
    overview = [member._replace(name=party) for party in members for member in members[party]]
    page = render(
        "fit.html",
        title="Fit report",
        model=model,
        findings=summary.findings(roster, lexicon),
        parties=summary.party_table(roster).to_pylist(),
        overview=plots.intervals(overview, "Position", colours=colours),
        members=[
            (party, len(estimates), plots.intervals(estimates, "Position", colours=colours))
            for party, estimates in members.items()
        ],
        left_out=_politicians(roster, roster.ideology, roster.left_out, "Position", "Left out"),
        crossers=_crossers(roster)[:LISTED_CROSSERS] if lexicon else [],
        tower=_tower(lexicon) if lexicon else None,
        terms={name: _terms(lexicon, side) for name, side in _SIDES.items()} if lexicon else {},
        **_figure_one(roster),
    )
    write_page(page, path)


def write_validation_page(
    model: Model,
    table: pa.Table,
    blend: BlendChoice | None,
    notes: list[str],
    settings: dict[str, object],
    path: Path,
) -> None:
    curve = None
    if blend:
        network_alone = [float(blend.curve[-1])] * len(SHARES)
        lines = [plots.Line("Blend", blend.curve.tolist()), plots.Line("Network", network_alone)]
        curve = plots.lines(SHARES.tolist(), lines, "Correlation", x_title="λ", including=())
    page = render(
        "validation.html",
        title="Validation",
        model=model,
        notes=notes,
        settings=settings,
        rows=table.to_pylist(),
        methods=set(table["method"].to_pylist()),
        curve=curve,
        **_figure_one(model.roster),
    )
    write_page(page, path)


def write_areas_page(
    model: Model, table: pa.Table, confusions: pa.Table, notes: list[str], path: Path
) -> None:
    tables = {"rows": table.to_pylist(), "confusions": confusions.to_pylist()}
    write_page(render("areas.html", title="Policy areas", model=model, notes=notes, **tables), path)


def _colours(roster: Roster) -> dict[str, str]:
    """Cool on the left and warm on the right, from the ends inward."""
    parties = sorted(roster.order, key=roster.order.__getitem__)
    half = len(parties) // 2
    left = dict(zip(parties[:half], cycle(_COOL)))
    right = dict(zip(reversed(parties[half:]), cycle(_WARM)))
    return {party: (left | right)[party] for party in parties}


def _party(roster: Roster, politician: int) -> str:
    return roster.party[politician] or "(none)"


def _members(roster: Roster, positions: Floats, se: Floats) -> dict[str, list[plots.Estimate]]:
    """Each party's placed members from left to right, with their 95% intervals."""
    members: dict[str, list[plots.Estimate]] = {
        name: [] for name in summary.party_table(roster)["party"].to_pylist()
    }
    for at in np.argsort(positions)[: np.count_nonzero(~np.isnan(positions))]:
        x, margin, party = float(positions[at]), 1.96 * float(se[at]), _party(roster, at)
        members[party].append(plots.Estimate(roster.authors[at], x, x - margin, x + margin, party))
    return {party: estimates for party, estimates in members.items() if estimates}


def _politicians(roster: Roster, x: Floats, y: Floats, x_title: str, y_title: str) -> Markup:
    points = [
        plots.Point(float(x[at]), float(y[at]), roster.authors[at], _party(roster, at))
        for at in np.argsort(roster.party_position, kind="stable")
    ]
    return plots.scatter(points, x_title, y_title, colours=_colours(roster))


def _figure_one(roster: Roster) -> dict[str, object]:
    r = correlation(roster.network, roster.left_out)
    plot = _politicians(roster, roster.network, roster.left_out, "By followers", "By words")
    return {"both_r": r, "both": None if r is None else plot}


def _crossers(roster: Roster) -> list[dict[str, object]]:
    """Politicians whose words put them on the other side, the furthest first."""
    lean = roster.left_out * np.sign(summary.sides(roster, roster.left_out))
    rows = roster.table().append_column("posts", pa.array(roster.posts))
    crossers: list[dict[str, object]] = rows.take(np.argsort(lean)[: (lean < 0).sum()]).to_pylist()
    return crossers


def _terms(lexicon: Lexicon, side: int) -> list[dict[str, object]]:
    return [
        {"term": lexicon.terms[term], "weight": float(lexicon.weights[term])}
        for term in summary.partisan_terms(lexicon, side, LISTED_TERMS)
    ]


def _tower(lexicon: Lexicon) -> Markup:
    """Weight against popularity: the most partisan and most used terms, and a sample of all."""
    partisan = [summary.partisan_terms(lexicon, side, LISTED_TERMS) for side in _SIDES.values()]
    named = np.concatenate([np.argsort(-lexicon.popularity)[:8], *partisan]).tolist()
    sample = np.random.default_rng(0).permutation(len(lexicon.terms))[:PLOTTED_TERMS].tolist()
    points = [
        plots.Point(
            float(lexicon.weights[term]),
            float(lexicon.popularity[term]),
            lexicon.terms[term],
            "Left" if lexicon.weights[term] < 0 else "Right",
            labelled=term in named,
        )
        for term in dict.fromkeys(named + sample)
    ]
    colours = {"Left": LEFT, "Right": RIGHT}
    return plots.scatter(points, "Weight θ", "Popularity p", colours=colours, height=520)
