"""The parties' order, and how well a set of positions keeps to it."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ...schemas.arrays import Array, Bools, Floats
from ...schemas.errors import FitError, SettingsError
from ...schemas.settings.ideology import IdeologySettings
from ..labels import label_key

Order = str | Sequence[str] | Mapping[str, float]


def party_positions(order: Order, known: Sequence[str]) -> dict[str, float]:
    """Each listed party's position, under its spelling in `known`.

    >>> party_positions("left, mid, right", ["Left", "Mid", "Other", "Right"])
    {'Left': 0.0, 'Mid': 1.0, 'Right': 2.0}
    """
    spellings = {label_key(name): name for name in known}
    positions: dict[str, float] = {}
    for name, position in _entries(order):
        party = spellings.get(label_key(name))
        if party is None:
            raise SettingsError(
                f"No politician belongs to {name!r}. Give --order some of these parties: "
                f"{', '.join(map(repr, known[:20])) or 'none is listed'}."
            )
        if party in positions:
            raise SettingsError(f"--order names {party!r} twice. Name each party once.")
        positions[party] = position
    values = list(positions.values())
    if len(set(values)) < 2:
        raise SettingsError("An axis needs two ends. Give --order at least two parties, apart.")
    if values != sorted(values):
        raise SettingsError("The positions in --order fall. List the parties from left to right.")
    return positions


def _entries(order: Order) -> list[tuple[str, float]]:
    if isinstance(order, Mapping):
        order = [f"{name}={position}" for name, position in order.items()]
    listed = order.split(",") if isinstance(order, str) else order
    entries = [entry.partition("=") for entry in listed if entry.strip()]
    if not any(equals for _, equals, _ in entries):
        return [(name.strip(), float(place)) for place, (name, _, _) in enumerate(entries)]
    try:
        parsed = [(name.strip(), float(position)) for name, _, position in entries]
        if all(math.isfinite(position) for _, position in parsed):
            return parsed
    except ValueError:
        pass
    raise SettingsError("Give every party in --order a number, as in Left=-3,Right=1, or none.")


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


def large_parties(party: Array, counted: Bools, size: int) -> Bools:
    """Whether each politician's party has that many counted members."""
    _, numbers = np.unique(party, return_inverse=True)
    large: Bools = np.bincount(numbers, counted)[numbers] >= size
    return large


def require_separation(
    evidence: str, positions: Floats, parties: Floats, settings: IdeologySettings, remedy: str
) -> None:
    found = agreement(positions, parties)
    if found < settings.min_agreement:
        raise FitError(
            f"The politicians' {evidence} do not separate the parties: {found:.0%} of pairs fall "
            f"in their parties' order, where chance is 50% and ideology.min_agreement is "
            f"{settings.min_agreement:.0%}. {remedy}"
        )
