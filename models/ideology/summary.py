"""What a fit found: the figures behind its report, in the terminal and on the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Floats, Ints
from .axes import Axis, Spectrum
from .lexicon import Lexicon
from .order import agreement, in_the_centre
from .roster import Roster
from .validation import correlation, right_side

WELL_APART = 2 / 3  # standard deviations; near neighbours change places by less
LEAST_SUPPORT = 0.4


def findings(
    roster: Roster, lexicon: Lexicon | None, spectrum: Spectrum | None = None
) -> list[str]:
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
    if spectrum:
        lines += _beyond_left_and_right(roster, spectrum)
    if linked := np.count_nonzero(~np.isnan(roster.network)):
        lines.append(f"Follows place {linked:,} politicians: {_kept(roster, roster.network)}.")
    if (r := correlation(roster.left_out, roster.network)) is not None:
        lines.append(f"Words and follows agree at r = {r:.2f}.")
    return lines


def _beyond_left_and_right(roster: Roster, spectrum: Spectrum) -> Iterator[str]:
    if odds := spectrum.parties:
        own = np.array([odds.names.index(p) if p in odds.names else -1 for p in roster.party])
        known = (own >= 0) & ~np.isnan(odds.left_out[:, 0])
        hits = (odds.left_out[known].argmax(axis=1) == own[known]).mean()
        yield f"{hits:.1%} sound most like their own party, of {len(odds.names)}."
        if few := sorted(roster.order.keys() - set(odds.names)):
            yield f"No one is said to sound like {', '.join(few)}: too few members have posts."
    for axis in spectrum.axes:
        parties = replace(roster, order=axis.order).party_position
        if (r := correlation(axis.left_out, parties)) is not None:
            yield f"On {axis.name}, they agree with their parties' positions at r = {r:.2f}."


def contradictions(roster: Roster) -> list[str]:
    """Where the politicians' words, or else their followers, do not bear out the order."""
    by_words = not np.isnan(roster.left_out).all()
    spread = np.nanstd(roster.left_out if by_words else roster.network)
    found = {party.name: party.position for party in roster.parties()}
    # Each inverted pair: how far, the party that was put on the left, and the other.
    inverted = [
        (found[left] - found[right], left, right)
        for left, right in permutations(found, 2)
        if roster.order[left] < roster.order[right]
        and found[left] - found[right] > WELL_APART * spread
    ]
    evidence, warnings = "words" if by_words else "followers", []
    if inverted:
        _, left, right = max(inverted)
        warnings.append(
            f"The politicians' {evidence} contradict --order: they put {left} well to the right "
            f"of {right}. Check the order."
        )
    if roster.hidden_parties is not None and roster.hidden_parties < LEAST_SUPPORT:
        warnings.append(
            "The politicians' words contradict --order: a party that is hidden from the fit does "
            f"not fall near its place (r = {roster.hidden_parties:.2f}). Check the order."
        )
    return warnings


def sides(roster: Roster, positions: Floats) -> Floats:
    """How far each politician's party is, in the given order, from the mean of those placed.

    It is 0 for a party of the centre, which has no side to be on.
    """
    parties = roster.party_position
    placed = parties[~np.isnan(positions)]
    return np.where(in_the_centre(parties, placed), 0.0, parties - np.nanmean(placed))


def _kept(roster: Roster, positions: Floats) -> str:
    parties, leanings = roster.party_position, sides(roster, positions)
    own_side = right_side(positions, leanings) or 0.0
    who = " outside the centre" * bool((leanings == 0).any())
    weighted = " (weighted by the parties' distance)" * (len(set(roster.order.values())) > 2)
    return (
        f"{own_side:.1%}{who} fall on their party's side of zero, and "
        f"{agreement(positions, parties):.1%} of pairs in their parties' order{weighted}"
    )


def party_table(roster: Roster, axes: Sequence[Axis] = ()) -> pa.Table:
    """Each party's size and median positions. Parties outside the order come last."""
    party = np.array([name or "" for name in roster.party], object)
    names = sorted(set(party), key=lambda name: (roster.order.get(name, np.inf), name))
    table = pa.table(
        {
            "party": [name or "(none)" for name in names],
            "politicians": [np.count_nonzero(party == name) for name in names],
        }
    )
    columns = {name: getattr(roster, name) for name in ("ideology", "left_out", "network")}
    for column, positions in (columns | {axis.name: axis.left_out for axis in axes}).items():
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
