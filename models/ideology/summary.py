"""What a fit found: the figures behind its report, in the terminal and on the page."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Floats, Ints
from .lexicon import Lexicon
from .order import agreement
from .roster import Roster
from .validation import correlation, right_side

CENTRE = 0.25  # in standard deviations of the politicians' parties


def findings(roster: Roster, lexicon: Lexicon | None) -> list[str]:
    """A few sentences on the fit's size and on how well it keeps to the parties."""
    lines = []
    if lexicon is not None:
        placed = np.count_nonzero(~np.isnan(roster.ideology))
        lines.append(
            f"{len(lexicon.terms):,} terms, learned from {roster.posts[roster.guides].sum():,} "
            f"posts by {roster.guides.sum():,} politicians, place {placed:,} of the "
            f"{len(roster):,} listed."
        )
        lines.append(f"With their party hidden from the fit, {_kept(roster, roster.left_out)}.")
    if linked := np.count_nonzero(~np.isnan(roster.network)):
        lines.append(f"Follows place {linked:,} politicians: {_kept(roster, roster.network)}.")
    if (r := correlation(roster.left_out, roster.network)) is not None:
        lines.append(f"Words and follows agree at r = {r:.2f}.")
    return lines


def sides(roster: Roster, positions: Floats) -> Floats:
    """How far each politician's party is, in the given order, from the mean of those placed.

    It is 0 for a party of the centre, which has no side to be on.
    """
    parties = roster.party_position
    placed = parties[~np.isnan(positions)]
    offsets = parties - np.nanmean(placed)
    inner = (parties > np.nanmin(placed)) & (parties < np.nanmax(placed))
    return np.where(inner & (np.abs(offsets) < CENTRE * np.nanstd(placed)), 0.0, offsets)


def _kept(roster: Roster, positions: Floats) -> str:
    parties, leanings = roster.party_position, sides(roster, positions)
    own_side = right_side(positions, leanings) or 0.0
    who = " outside the centre" * bool((leanings == 0).any())
    weighted = " (weighted by the parties' distance)" * (len(set(roster.order.values())) > 2)
    return (
        f"{own_side:.1%}{who} fall on their party's side of zero, and "
        f"{agreement(positions, parties):.1%} of pairs in their parties' order{weighted}"
    )


def party_table(roster: Roster) -> pa.Table:
    """Each party's size and median positions. Parties outside the order come last."""
    party = np.array([name or "" for name in roster.party], object)
    names = sorted(set(party), key=lambda name: (roster.order.get(name, np.inf), name))
    table = pa.table(
        {
            "party": [name or "(none)" for name in names],
            "politicians": [np.count_nonzero(party == name) for name in names],
        }
    )
    for column in ("ideology", "left_out", "network"):
        positions = getattr(roster, column)
        placed = ~np.isnan(positions)
        if placed.any():
            members = (positions[placed & (party == name)] for name in names)
            medians = [round(np.median(x), 2) if len(x) else None for x in members]
            table = table.append_column(column, pa.array(medians, pa.float64()))
    return table


def partisan_terms(lexicon: Lexicon, side: int, count: int) -> Ints:
    """The terms that most set the left (-1) or the right (1) apart: one-sided, and much used."""
    leaning = np.maximum(side * lexicon.weights, 0)
    logs = lexicon.popularity + side * lexicon.weights
    strength = leaning * np.exp(logs - logs.max())
    return np.argsort(-strength, kind="stable")[: min(count, np.count_nonzero(strength))]
