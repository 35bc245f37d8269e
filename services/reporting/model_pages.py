"""The fit report and the validation report, each as one self-contained HTML page."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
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
from ...schemas.settings.ideology import IdeologySettings
from . import plots
from .pages import render, write_page
from .svg import COLOURS, LEFT, RIGHT

PLOTTED_TERMS = 2500
LISTED_TERMS = 25
LISTED_CROSSERS = 30
PANEL_WIDTH, PANEL_ROWS = 380, 36
FIT_SETTINGS = {"method", "min_party_size", "min_followers", "min_agreement", "network_share"}
_COOL = (LEFT, COLOURS[5], COLOURS[2], COLOURS[7])
_WARM = (RIGHT, COLOURS[3], COLOURS[4], COLOURS[6])
_SIDES = {"Left": -1, "Right": 1}


def write_fit_page(model: Model, settings: IdeologySettings, path: Path) -> None:
    """Every plot shows politicians as a lexicon that has not read them does."""
    roster, lexicon = model.roster, model.lexicon
    positions, se = (roster.left_out, roster.se) if lexicon else (roster.network, roster.network_se)
    members, colours = _members(roster, positions, se), _colours(roster)
    overview = [member._replace(name=party) for party in members for member in members[party]]
    ends = [min(member.low for member in overview), max(member.high for member in overview)]
    panel = partial(plots.interval_panel, PANEL_WIDTH, title="", colours=colours, including=ends)
    page = render(
        "fit.html",
        title="Fit report",
        model=model,
        settings=settings.model_dump(include=FIT_SETTINGS)
        | settings.recipe._asdict()
        | {"order": _spelt_order(roster.order)}
        | {f"axis {axis.name}": _spelt_order(axis.order) for axis in model.axes if axis.order}
        | model.text.model_dump(exclude={"stop_words"}),
        findings=summary.findings(roster, lexicon, model.spectrum),
        warnings=summary.contradictions(roster),
        parties=summary.party_table(roster, model.axes).to_pylist(),
        overview=plots.intervals(overview, "Position", colours=colours),
        axis_columns=[(axis.name, axis.name) for axis in model.axes],
        maps=[*_maps(model)],
        confusions=_confusions(model),
        members=[
            (party, start, panel(estimates[start : start + PANEL_ROWS]))
            for party, estimates in members.items()
            for start in range(0, len(estimates), PANEL_ROWS)
        ],
        crossers=_crossers(roster)[:LISTED_CROSSERS] if lexicon else [],
        tower=_tower(lexicon) if lexicon else None,
        terms={name: _terms(lexicon, side) for name, side in _SIDES.items()} if lexicon else {},
        **_figure_one(roster),
    )
    write_page(page, path)


def _spelt_order(order: dict[str, float]) -> str:
    return ",".join(f"{party}={order[party]:.6g}" for party in sorted(order, key=order.__getitem__))


def _maps(model: Model) -> Iterator[tuple[str, Markup]]:
    """Each further axis against the first, with each party's name at its median member."""
    roster = model.roster
    for axis in model.axes:
        title = f"{axis.name}: {axis.poles[0]} below, {axis.poles[1]} above"
        plot = _politicians(roster, roster.left_out, axis.left_out, "Left to right", title, True)
        yield f"{axis.name}, by words", plot
    for name, positions in ((axis.name, axis.positions) for axis in model.network_axes):
        plot = _politicians(roster, roster.network, positions, "Left to right", name, True)
        yield f"{name}, by followers", plot


def _confusions(model: Model) -> Markup | None:
    if not (odds := model.spectrum and model.spectrum.parties):
        return None
    party, placed = np.array(model.roster.party, object), ~np.isnan(odds.left_out[:, 0])
    likeliest = np.eye(len(odds.names))[np.nan_to_num(odds.left_out).argmax(axis=1)]
    members = (likeliest[placed & (party == name)] for name in odds.names)
    shares = [(rows.sum(axis=0) / max(len(rows), 1)).tolist() for rows in members]
    return plots.heat_map(odds.names, odds.names, shares, "Likeliest party", kind="percent", most=1)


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
    labels = [*map(roster.label, range(len(roster)))]
    twins = Counter(labels)  # namesakes must not share a row
    names = [f"{name} ({at + 1})" if twins[name] > 1 else name for at, name in enumerate(labels)]
    members: dict[str, list[plots.Estimate]] = {
        name: [] for name in summary.party_table(roster)["party"].to_pylist()
    }
    for at in np.argsort(positions)[: np.count_nonzero(~np.isnan(positions))]:
        x, margin, party = float(positions[at]), 1.96 * float(se[at]), _party(roster, at)
        members[party].append(plots.Estimate(names[at], x, x - margin, x + margin, party))
    return {party: estimates for party, estimates in members.items() if estimates}


def _politicians(
    roster: Roster, x: Floats, y: Floats, x_title: str, y_title: str, with_parties: bool = False
) -> Markup:
    points = [
        plots.Point(float(x[at]), float(y[at]), roster.label(at), _party(roster, at))
        for at in np.argsort(roster.party_position, kind="stable")
    ]
    if with_parties:
        across, up = roster.medians(x + 0 * y), roster.medians(y + 0 * x)  # of those with both
        points += [plots.Point(across[name], up[name], name, name, True) for name in across]
    return plots.scatter(points, x_title, y_title, colours=_colours(roster))


def _figure_one(roster: Roster) -> dict[str, object]:
    r = correlation(roster.network, roster.left_out)
    plot = _politicians(roster, roster.network, roster.left_out, "By followers", "By words")
    return {"both_r": r, "both": None if r is None else plot}


def _crossers(roster: Roster) -> list[dict[str, object]]:
    """Politicians whose words put them on the other side, the furthest first."""
    lean = roster.left_out * np.sign(summary.sides(roster, roster.left_out))
    rows = roster.table().append_column("posts", pa.array(roster.posts))
    rows = rows.append_column("label", pa.array(map(roster.label, range(len(roster))), pa.string()))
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
