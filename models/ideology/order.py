"""The parties' order, and how well a set of positions keeps to it."""

import math
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from ...schemas.arrays import Array, Bools, Floats
from ...schemas.errors import FitError, SettingsError
from ...schemas.settings.ideology import IdeologySettings
from ..labels import label_key
from .scale import WEIGHT_SD

CENTRE = 0.25  # in standard deviations of the politicians' parties

Order = str | Sequence[str] | Mapping[str, float]


def party_positions(
    order: Order, known: Sequence[str], option: str = "--order"
) -> dict[str, float]:
    """Each listed party's position, under its spelling in `known`.

    >>> party_positions("left, mid, right", ["Left", "Mid", "Other", "Right"])
    {'Left': 0.0, 'Mid': 1.0, 'Right': 2.0}
    >>> party_positions("A=B=-1,Law, Order=2", ["A=B", "Law, Order"])
    {'A=B': -1.0, 'Law, Order': 2.0}
    """
    spellings = {label_key(name): name for name in known}
    entries = _entries(order, spellings)
    positions: dict[str, float] = {}
    for place, (name, number) in enumerate(entries):
        party = spellings.get(label_key(name))
        if party is None:
            raise SettingsError(
                f"No politician belongs to {name.strip()!r}. Give {option} some of these parties: "
                f"{', '.join(map(repr, known[:20])) or 'none is listed'}."
            )
        if party in positions:
            raise SettingsError(f"{option} names {party!r} twice. Name each party once.")
        numbered = any(number is not None for _, number in entries)
        positions[party] = _position(number, option) if numbered else float(place)
    values = list(positions.values())
    if len(set(values)) < 2:
        raise SettingsError(f"An axis needs two ends. Give {option} at least two parties, apart.")
    if option == "--order" and values != sorted(values):
        raise SettingsError("The positions in --order fall. List the parties from left to right.")
    return positions


def _entries(order: Order, known: Container[str]) -> list[tuple[str, str | float | None]]:
    """Names and their numbers. A known name is read whole, whatever signs it holds."""
    if isinstance(order, Mapping):
        return [*order.items()]

    def split(entry: str) -> tuple[str, str | None]:
        name, equals, number = entry.rpartition("=")
        return (name, number) if equals and label_key(entry) not in known else (entry, None)

    if not isinstance(order, str):
        return [split(entry) for entry in order if entry.strip()]
    entries: list[tuple[str, str | float | None]] = []
    parts = [part for part in order.split(",") if part.strip()]
    while parts:
        runs = (",".join(parts[:end]) for end in range(len(parts), 0, -1))
        named = (run for run in runs if "," not in (split(run)[1] or ""))
        entry = next((run for run in named if label_key(split(run)[0]) in known), parts[0])
        entries.append(split(entry))
        del parts[: entry.count(",") + 1]
    return entries


def _position(number: str | float | None, option: str) -> float:
    with suppress(ValueError):
        if math.isfinite(position := float("nan" if number is None else number)):
            return position
    raise SettingsError(f"Give every party in {option} a number, as in Left=-3,Right=1, or none.")


def agreement(positions: Floats, parties: Floats) -> float:
    """The share of pairs from different parties that stand in their parties' order.

    A pair counts in proportion to the distance between its parties, and a tie counts as half.
    With two parties this is the area under the ROC curve. Whoever has a NaN is left out.

    >>> agreement(np.array([-1.0, 0.3, 0.2, 1.0]), np.array([0.0, 0.0, 1.0, 1.0]))
    0.75
    """
    known = ~np.isnan(positions + parties)
    members = {x: np.sort(positions[known & (parties == x)]) for x in np.unique(parties[known])}
    ordered = pairs = 0.0
    for (left, lower), (right, upper) in combinations(members.items(), 2):
        below = np.searchsorted(lower, upper, "left") + np.searchsorted(lower, upper, "right")
        ordered += (right - left) * below.sum() / 2
        pairs += (right - left) * len(lower) * len(upper)
    return float(ordered / pairs) if pairs else 0.5


def guiding_places(parties: Floats) -> Floats:
    """Where each guide stands while terms are weighed: mean 0 and standard deviation 1.

    The ends are drawn in, or an extreme party's words would define its whole side.
    """
    drawn_in = np.tanh((parties - parties.mean()) / parties.std())
    places: Floats = ((drawn_in - drawn_in.mean()) / drawn_in.std()).round(9)
    return places


def in_the_centre(parties: Floats, placed: Floats) -> Bools:
    """Whether each of these positions is so near the mean of those `placed` as to have no side."""
    inner = (parties > np.nanmin(placed)) & (parties < np.nanmax(placed))
    central: Bools = inner & (np.abs(parties - np.nanmean(placed)) < CENTRE * np.nanstd(placed))
    return central


def divide(scores: Floats, positions: Floats) -> float:
    """The score at which a politician is as likely to be left as right.

    It is a logistic regression in which each politician counts by their party's distance from
    the centre, so that both sides weigh the same whatever their sizes.
    """
    from scipy.optimize import minimize

    centre, spread = scores.mean(), scores.std()
    scores = (scores - centre) / max(spread, 1e-9)

    def loss(line: Floats) -> float:
        margins = np.sign(positions) * (line[0] + line[1] * scores)
        return float(np.abs(positions) @ np.logaddexp(0, -margins) + (line[1] / WEIGHT_SD) ** 2 / 2)

    intercept, slope = minimize(loss, [0.0, 1.0]).x
    # Rounded, so that the order of the input cannot move the scale.
    return round(float(centre - spread * intercept / slope if slope > 0 else centre), 3)


def large_parties(party: Array, counted: Bools, size: int) -> Bools:
    """Whether each politician's party has that many counted members."""
    _, numbers = np.unique(party, return_inverse=True)
    large: Bools = np.bincount(numbers, counted)[numbers] >= size
    return large


def require_separation(
    evidence: str, positions: Floats, parties: Floats, settings: IdeologySettings, remedy: str
) -> None:
    found = agreement(positions, parties)
    if found < settings.min_agreement and not np.isnan(parties).all():
        raise FitError(
            f"The politicians' {evidence} do not separate the parties: {found:.0%} of pairs fall "
            f"in their parties' order, where chance is 50% and ideology.min_agreement is "
            f"{settings.min_agreement:.0%}. {remedy}"
        )
