"""The party-guided fit: politicians stand at their party's position while terms are weighed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints
from .scale import UNIT, WEIGHT_SD, Residuals, Scale, in_units

if TYPE_CHECKING:  # a run uses this module too, and starts sooner without SciPy
    from scipy.sparse import csr_array

SHARPENING = 1.5
PRIOR = 3.0  # a standard normal prior, against posts whose design effect is about 3
REACH = 8.0
FOLDS = 10
AMPLE_TERMS = 200  # a politician with so many has half the say of one with endless posts


def term_weights(counts: "csr_array", positions: Floats, languages: Array, least: int) -> Floats:
    """θ for a politicians × terms table; NaN for a term with fewer than `least` users.

    A term is weighed against others of its language, so the language itself leans nowhere.

    >>> from scipy.sparse import csr_array
    >>> counts, positions = csr_array([[9.0, 5, 0], [0, 5, 9]]), np.array([-1.0, 1.0])
    >>> np.sign(term_weights(counts, positions, np.zeros(3), least=1)).tolist()
    [-1.0, 0.0, 1.0]
    """
    # Ten politicians who say a thing once tell more than one who says it ten times.
    damped = counts.copy()
    damped.data = 1 + np.log(damped.data)
    places, place_of = np.unique(positions, return_inverse=True)
    weights, known = np.full(len(languages), np.nan), (counts > 0).sum(axis=0) >= least
    for language in np.unique(languages[known]):
        table = damped[:, (own := known & (languages == language))]
        sizes = np.bincount(place_of, table.sum(axis=1)).astype(np.float64)
        heard = sizes > 0
        weights[own] = weigh(
            sizes[heard], places[heard], table.sum(axis=0), table.T @ positions, Shrinkage()
        )
    return weights


def term_popularity(counts: "csr_array", positions: Floats, weights: Floats) -> Floats:
    """p, from plain counts, as scores are."""
    places, place_of = np.unique(positions, return_inverse=True)
    lengths, totals = counts.sum(axis=1), counts.sum(axis=0)
    peak = np.abs(places).max() * np.abs(weights)
    rates = np.exp(np.multiply.outer(places, weights) - peak)
    volume = activity = np.bincount(place_of, lengths)
    for _ in range(30):  # iterative proportional fitting
        popularity = totals / (activity @ rates)
        activity = volume / (rates @ popularity)
    logs: Floats = np.log(popularity) - peak
    return logs


class Shrinkage(NamedTuple):
    prior: float = WEIGHT_SD**-2  # the precision of a weight's normal prior
    power: float = SHARPENING


def weigh(
    sizes: Floats, places: Floats, uses: Floats, position_sums: Floats, by: Shrinkage
) -> Floats:
    """θ, from how much is said at each place, and each term's uses and the sum of their places."""
    speakers = Scale.tabulate(np.log(sizes), places, 4 * REACH, knots=257)
    weights, _ = speakers.maximise(uses, position_sums, by.prior)
    # A slight tilt is mostly subject matter or habit, and a strong one is mostly politics.
    return in_units(np.sign(weights) * np.abs(weights) ** by.power) / UNIT


def folds_of(positions: Floats, count: int) -> Ints:
    """Folds that each hold their share of every party."""
    folds = np.empty(len(positions), np.int64)
    folds[np.argsort(positions, kind="stable")] = np.arange(len(positions)) % count
    return folds


def harmonised(
    weights: Floats, languages: Array, sums: Callable[[Floats], Array], positions: Floats
) -> Floats:
    """A table of weights in which a position has the same mean weight in every language.

    `sums` gives each left-out politician's terms and weight by such a table, NaN being unknown.
    Each language is stretched and moved until its line through those is the first's. One whose
    line does not rise tells nothing, and becomes NaN.
    """
    if not languages.any():
        return weights
    result, first = np.full_like(weights, np.nan), None
    for language in np.unique(languages):
        own = languages == language
        terms, weight = sums(np.where(own[:, None], weights, np.nan))
        heard = (terms > 0) & ~np.isnan(positions)
        if len(set(positions[heard])) < 2:
            continue
        trust = np.sqrt(terms[heard] / (terms[heard] + AMPLE_TERMS))
        line = np.polyfit(positions[heard], weight[heard] / terms[heard], 1, w=trust).round(6)
        if line[0] > 0:
            first = line if first is None else first
            result[own] = (weights[own] - line[1]) * first[0] / line[0] + first[1]
    return result


def fold_weights(
    counts: "csr_array", positions: Floats, languages: Array, min_authors: int
) -> tuple[Floats, Ints]:
    """A column of θ without each fold and then one with all, and each politician's fold."""
    folds = folds_of(positions, min(FOLDS, len(positions)))
    inside = (folds != fold for fold in range(folds.max() + 1))
    columns = [
        term_weights(counts[rows], positions[rows], languages, min_authors) for rows in inside
    ]
    weights = np.column_stack([*columns, term_weights(counts, positions, languages, 1)])

    def sums(table: Floats) -> Array:
        parts = counts @ (~np.isnan(table) * 1.0), counts @ np.nan_to_num(table)
        return np.array(parts)[:, np.arange(len(folds)), folds]

    weights = harmonised(weights, languages, sums, positions)
    return np.rint(weights * UNIT) / UNIT, folds  # rounded, so that sums of them are exact


@dataclass(frozen=True)
class Guided:
    """A fit, and what the guides look like to lexicons that were fitted without them."""

    weights: Floats
    left_out: Floats  # NaN for one who shares no term with the others
    residuals: Residuals
    middle: float  # the mean weight at which the sides meet
    posts: tuple[Floats, Floats]  # the terms and weight of each


def fit_guided(
    by_post: "csr_array",
    authors: Array,
    counts: "csr_array",
    positions: Floats,
    languages: Array,
    min_authors: int,
) -> Guided:
    """Cross-validate too: score each fold by a lexicon from the others."""
    weights, folds = fold_weights(counts, positions, languages, min_authors)
    inside = [folds != fold for fold in range(folds.max() + 1)]
    best, parts = np.full(len(positions), np.nan), []
    terms, weight = np.zeros((2, len(authors)))
    for rows, column in zip(inside, weights.T, strict=False):
        if not (known := ~np.isnan(column)).any():
            continue
        popularity = term_popularity(counts[rows][:, known], positions[rows], column[known])
        scale = Scale.tabulate(popularity, column[known], REACH, knots=65)
        outside = np.flatnonzero(~rows[authors])
        terms[outside], weight[outside] = (by_post[outside] @ np.c_[known, np.nan_to_num(column)]).T
        found, residuals = Residuals.scored(
            scale, PRIOR, authors[outside], terms[outside], weight[outside]
        )
        placed = np.flatnonzero(~np.isnan(found))
        best[placed] = found[placed]
        parts.append(residuals)
    used = terms > 0
    middle = middle_post(weight[used] / terms[used], authors[used], positions)
    return Guided(weights[:, -1], best, Residuals.joined(parts), middle, (terms, weight))


def middle_post(rates: Floats, authors: Array, positions: Floats) -> float:
    """The mean weight that splits posts in half when both sides weigh the same: a smooth median.

    Whole politicians leave a wide gap between the sides, in which most citizens stand, and they
    cannot say where in it zero is. Single posts fill the gap.
    """
    from scipy.optimize import brentq

    places = positions[authors]
    say = np.abs(places) / np.sqrt(np.bincount(authors)[authors])
    sides = np.bincount(places > 0, say, 2)
    if not (sides.all() and np.ptp(rates)):
        return 0.0
    say, width = say / sides[(places > 0) * 1], rates.std() / 4
    middle = brentq(lambda at: say @ np.tanh((rates - at) / width), rates.min(), rates.max())
    # Rounded, so that the last bits of a sum, which follow the posts' order, cannot move the scale.
    return round(float(middle), 5)


def hidden_parties(counts: "csr_array", party: Array, positions: Floats, languages: Array) -> float:
    """Pearson's r of the parties' positions with where each falls when it is hidden whole.

    Any order passes when members are hidden one by one, since their colleagues share their words.
    """
    found = []
    for name in np.unique(party):
        others, own = counts[party != name], counts[party == name]
        weights = term_weights(others, positions[party != name], languages, least=2)
        terms = np.maximum(own @ (~np.isnan(weights) * 1.0), 1)
        found.append((positions[party == name][0], np.median(own @ np.nan_to_num(weights) / terms)))
    given, rates = np.array(found).T
    return round(float(np.corrcoef(given, rates)[0, 1]), 3) if np.ptp(rates) else 0.0
