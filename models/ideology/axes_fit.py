"""Fit the party estimates and further axes of a `Spectrum`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from ...schemas.arrays import Array, Floats, Ints
from ...schemas.errors import FitError
from ..compiled.hashing import GOLDEN_RATIO
from .axes import (
    FOLDS,
    KNOTS,
    UNIT,
    Axis,
    Features,
    PartyOdds,
    Spectrum,
    decisive,
    party_groups,
    party_weights,
)
from .counting import Corpus
from .lexicon import Lexicon
from .roster import Roster
from .usage import Usage, tally
from .wordfish import correspondence, standardise

FEWEST_MEMBERS = 2  # so that one can be left out
SAMPLES_PER_SIZE = 24  # of each politician's posts
OWN_SLOPE_PRIOR, CROSS_PRIOR, RIDGE = 0.75, 3.0, 0.1  # precisions
FEW_MISTAKES = 5


class Guide(NamedTuple):
    """What the user says of an axis."""

    order: Mapping[str, float]
    poles: tuple[str, str]


def fit_parties(
    corpus: Corpus, lexicon: Lexicon, usage: Usage, roster: Roster, guides: Mapping[str, Guide]
) -> Spectrum | None:
    """`None` with fewer than three parties: left and right then say it all."""
    party = np.array(roster.party, object)
    ordered = sorted(roster.order, key=roster.order.__getitem__)
    names = [name for name in ordered if (roster.guides & (party == name)).sum() >= FEWEST_MEMBERS]
    if len(names) < 3:
        if guides:
            raise FitError(
                f"--axis needs three parties in --order that each have {FEWEST_MEMBERS} "
                "politicians with posts. Two parties differ along only one axis."
            )
        return None
    groups, rows = party_groups(roster, names)
    said = [(usage.bags, np.arange(len(roster)))]
    counts = tally(said, groups, (rows, usage.size))
    tables = party_weights(counts, len(names), lexicon.term_languages, usage.min_authors)
    weights = np.ascontiguousarray(tables[-1][:, 1:])
    spectrum = Spectrum(lexicon.keys, lexicon.longest, lexicon.once_per_post, weights)

    # Each guide's posts are read by weights that have not seen them, and others' by the last.
    by_post, _ = corpus.count(lexicon.vocabulary)
    folds = np.where(groups < 0, FOLDS, groups // len(names))[corpus.authors]
    evidence = np.zeros((len(folds), spectrum.width), np.int64)
    for fold, table in enumerate(tables):
        evidence[folds == fold] = by_post[folds == fold] @ table
    samples = _Samples(corpus, evidence, groups >= 0)
    parties = _party_odds(samples, groups % len(names), tuple(names))
    axes = []
    for name, (order, poles) in guides.items():
        given = np.array([order.get(member, np.nan) for member in party]) + samples.unplaced
        if np.isnan(given[groups >= 0]).all() or not np.nanstd(given[groups >= 0]):
            raise FitError(f"--axis {name} needs posts from both of its ends.")
        centre, spread = np.nanmean(given), np.nanstd(given)
        scaled = {member: float((x - centre) / spread) for member, x in order.items()}
        axes.append(_axis(samples, name, poles, scaled, (given - centre) / spread, parties))
    return replace(spectrum, parties=parties, axes=tuple(axes))


def fit_dimensions(
    corpus: Corpus, lexicon: Lexicon, roster: Roster, names: Sequence[str]
) -> Spectrum:
    """Unguided: the strongest dimensions of the counts that the first axis leaves unexplained."""
    by_post, counts = corpus.count(lexicon.vocabulary)
    damped, first = counts[roster.guides], standardise(roster.ideology[roster.guides])
    damped.data = 1 + np.log(damped.data)
    found = correspondence(damped, len(names) + 1)
    found -= found.mean(axis=0)
    likeness = np.abs(first @ found) / np.maximum(np.linalg.norm(found, axis=0), 1e-9)
    positions = first[:, None]
    for dimension in np.delete(found, likeness.argmax(), axis=1).T:
        rest = dimension - positions @ (dimension @ positions) / len(dimension)
        if rest.std() < 1e-6:
            raise FitError("The politicians' words have too few dimensions. Lower --dimensions.")
        rest *= np.sign(rest[np.abs(rest).argmax()])  # the sign is arbitrary, but must repeat
        positions = np.column_stack((positions, standardise(rest).round(6)))

    # A term leans as its users do on average. Each end of each dimension is a column.
    uses = damped.sum(axis=0)
    leanings = damped.T @ positions / uses[:, None]
    leanings -= uses @ leanings / uses.sum()
    ends = np.maximum(np.hstack((leanings, -leanings)), 0)
    weights = np.rint(ends / (uses @ ends / uses.sum()) * UNIT).astype(np.int32)
    evidence = by_post @ np.column_stack((np.ones(len(weights)), weights))
    samples = _Samples(corpus, evidence.astype(np.int64), roster.guides)
    targets = np.full((len(names), len(roster)), np.nan)
    targets[:, roster.guides] = positions[:, 1:].T
    axes = (
        _axis(samples, name, ("low", "high"), {}, target, None)
        for name, target in zip(names, targets, strict=True)
    )
    return Spectrum(lexicon.keys, lexicon.longest, lexicon.once_per_post, weights, tuple(axes))


class _Samples:
    """Guides' posts in lots of 1, 3, 9, ... and all, as a stream has people of every size."""

    def __init__(self, corpus: Corpus, evidence: Ints, guides: Array) -> None:
        totals = np.zeros((corpus.size, evidence.shape[1]), np.int64)
        np.add.at(totals, corpus.authors, evidence)
        self.politicians = Features.of(totals)
        self.unplaced = np.where(totals[:, 0] > 0, 0.0, np.nan)

        # Shuffled by their contents, so that the order in which they were given cannot matter.
        kept = np.flatnonzero(guides[corpus.authors] & (evidence[:, 0] > 0))
        shuffle = evidence[kept].sum(axis=1).view(np.uint64) * GOLDEN_RATIO
        kept = kept[np.lexsort((shuffle, corpus.authors[kept]))]
        authors, rows = corpus.authors[kept].astype(np.int64), np.arange(len(kept))
        ranks = rows - np.searchsorted(authors, authors)
        sums, owners, shares, size = [], [], [], 1
        while size < 3 * (ranks.max(initial=0) + 1):
            used = rows[
                (ranks // size < SAMPLES_PER_SIZE) & (size < 3 * np.bincount(authors)[authors])
            ]
            lots, lot_of = np.unique(
                authors[used] * SAMPLES_PER_SIZE + ranks[used] // size, return_inverse=True
            )
            adding = csr_array(
                (np.ones(len(used), np.int64), (lot_of, used)), (len(lots), len(kept))
            )
            sums.append(adding @ evidence[kept])
            owners.append(lots // SAMPLES_PER_SIZE)
            shares.append(1 / np.bincount(owners[-1])[owners[-1]])  # one vote at each size
            size *= 3
        if not sums:
            raise FitError(
                "There is too little text to fit: politicians share no terms. Give more."
            )
        self.features = Features.of(np.vstack(sums))
        self.owners, self.shares = np.concatenate(owners), np.concatenate(shares)

    def at_knots(self, shares: Floats, values: Floats) -> Floats:
        """The weighted mean of the values near each knot, or near the closest that has samples."""
        near = self.features.near_knots * shares[:, None]
        mass = near.sum(axis=0)
        sampled = np.flatnonzero(mass >= mass.max() / 5)
        chosen = sampled[np.abs(np.subtract.outer(range(len(KNOTS)), sampled)).argmin(axis=1)]
        means: Floats = (near[:, chosen] / np.maximum(mass[chosen], 1e-300)).T @ values
        return means


def _party_odds(samples: _Samples, party: Array, names: tuple[str, ...]) -> PartyOdds:
    count, truth = len(names), np.eye(len(names))[party[samples.owners]]
    # Seats say something of a party's following, but not much.
    sizes = np.maximum(samples.shares @ truth, 1e-9)
    prior = np.sqrt(sizes) / np.sqrt(sizes).sum()
    shares = samples.shares * (truth @ (prior / sizes)) * sizes.sum()

    # Each party's odds rise with its own column at a shared slope, from which they may stray.
    design, own = samples.features.design, np.eye(count)
    precision = np.full((design.shape[1], count), CROSS_PRIOR)
    precision[:count] *= 10
    precision[count : 2 * count][own > 0], precision[2 * count :] = OWN_SLOPE_PRIOR, RIDGE

    def unpacked(flat: Floats) -> Floats:
        shared = np.vstack((flat[0] * own, flat[1] * own, np.zeros((2, count))))
        return shared + flat[2:].reshape(precision.shape)

    def loss(flat: Floats) -> tuple[float, Floats]:
        logs = log_softmax(design @ unpacked(flat) + np.log(prior), axis=1)
        slope = design.T @ ((np.exp(logs) - truth) * shares[:, None])
        penalty = np.append([0.01, 0.01], precision) * flat
        gradient = np.append([np.trace(slope), np.trace(slope[count:])], slope)
        return -shares @ (logs * truth).sum(axis=1) + penalty @ flat / 2, gradient + penalty

    best = minimize(loss, np.zeros(2 + precision.size), jac=True, method="L-BFGS-B", tol=1e-7).x
    odds = PartyOdds(names, unpacked(best), np.log(prior), np.zeros(0), np.zeros(0))

    # At each knot, a row for each party: the probabilities that its members are given on average.
    found = decisive(odds.probabilities(samples.features))
    mixing = np.stack([samples.at_knots(shares * members, found) for members in truth.T], axis=1)
    kept = np.maximum((np.trace(mixing, axis1=1, axis2=2) - 1) / (count - 1), 0.01)[:, None, None]
    # With few mistakes to go by, assume that they fall on all parties alike.
    members = np.bincount(party[np.unique(samples.owners)], minlength=count)
    mistakes = members * (1 - np.diagonal(mixing, axis1=1, axis2=2))
    doubt = (FEW_MISTAKES / (FEW_MISTAKES + mistakes))[:, :, None]
    mixing += doubt * (kept * own + (1 - kept) * prior - mixing)
    left_out = odds.probabilities(samples.politicians) + samples.unplaced[:, None]
    return replace(odds, unmixing=kept * np.linalg.pinv(mixing), left_out=left_out)


def _axis(
    samples: _Samples,
    name: str,
    poles: tuple[str, str],
    order: dict[str, float],
    positions: Floats,
    parties: PartyOdds | None,
) -> Axis:
    """All columns are weighed together, so that one axis's words do not pass for another's."""
    truth, design = positions[samples.owners], samples.features.design
    shares, truth = samples.shares * ~np.isnan(truth), np.nan_to_num(truth)
    weighted = design.T * shares
    curvature = weighted @ design + RIDGE * np.eye(len(weighted))
    line = np.linalg.solve(curvature, weighted @ truth).astype(np.float64)
    axis = Axis(name, poles, order, line, *np.zeros((4, 0)))
    found = axis.place(samples.features, parties)
    moments = np.column_stack(((found - truth) ** 2, found * truth, truth**2, found, truth))
    error, both, square, mean, true_mean = samples.at_knots(shares, moments).T
    slope = (both - mean * true_mean) / np.maximum(square - true_mean**2, 1e-9)
    return replace(
        axis,
        errors=np.sqrt(error),
        reliability=slope.clip(0.01, 1),
        left_out=axis.place(samples.politicians, parties) + samples.unplaced,
        left_out_se=samples.politicians.near_knots @ np.sqrt(error) + samples.unplaced,
    )
