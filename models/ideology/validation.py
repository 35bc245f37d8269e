"""The measures and baselines of the paper's section 4.3."""

import math
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from ...schemas.errors import FitError
from .counting import Corpus
from .lexicon import Lexicon
from .terms import Vocabulary
from .wordfish import wordfish

SHARES = np.arange(101) / 100  # the values of λ that are tried
FOLDS = 10


def correlation(estimates: Floats, reference: Floats) -> float | None:
    """Pearson's r among those who have both; `None` where it is not defined."""
    both = ~np.isnan(estimates + reference)
    if both.sum() < 3 or not (np.ptp(estimates[both]) and np.ptp(reference[both])):
        return None
    return float(np.corrcoef(estimates[both], reference[both])[0, 1])


def right_side(estimates: Floats, sides: Floats) -> float | None:
    """How often an estimate has the sign of `sides`, averaged over left and right."""
    known = ~np.isnan(estimates)
    left, right = estimates[known & (sides < 0)], estimates[known & (sides > 0)]
    if not (len(left) and len(right)):
        return None
    return float(((left < 0).mean() + (right > 0).mean()) / 2)


class BlendChoice(NamedTuple):
    network_share: float  # λ: the mean of the folds' choices
    curve: Floats  # r at each of SHARES: the paper's figure 2
    blended: Floats  # each person's blend, with a λ that was chosen without them


def choose_blend(text: Floats, network: Floats, reference: Floats) -> BlendChoice | None:
    """Cross-validate λ among those who have all three; `None` if they are too few."""
    people = np.flatnonzero(~np.isnan(text + network + reference))
    if len(people) < 2 * FOLDS or correlation(text[people], reference[people]) is None:
        return None

    def curve(rows: Array) -> Floats:
        blends = np.outer(SHARES, network[rows]) + np.outer(1 - SHARES, text[rows])
        return np.array([correlation(blend, reference[rows]) or 0.0 for blend in blends])

    blended, choices = np.full(len(text), np.nan), []
    for fold in np.array_split(np.random.default_rng(0).permutation(people), FOLDS):
        share = SHARES[curve(np.setdiff1d(people, fold)).argmax()]
        blended[fold] = share * network[fold] + (1 - share) * text[fold]
        choices.append(share)
    return BlendChoice(round(float(np.mean(choices)), 2), curve(people), blended)


def wordfish_all(corpus: Corpus, lexicon: Lexicon, min_share: float) -> Floats:
    """Plain Wordfish on terms found in the authors' own posts, as they were for politicians."""
    lengths = sorted({term.count(" ") + 1 for term in lexicon.terms})
    min_authors = max(2, math.ceil(min_share * np.count_nonzero(corpus.sums())))
    keys, *_ = corpus.shared_terms(lengths, min_authors)
    return _baseline(corpus, Vocabulary(keys, max(lengths), lexicon.once_per_post))


def wordfish_political(corpus: Corpus, lexicon: Lexicon) -> Floats:
    """Plain Wordfish on the lexicon's terms, without its weights."""
    return _baseline(corpus, lexicon.vocabulary)


def _baseline(corpus: Corpus, vocabulary: Vocabulary) -> Floats:
    """Positions of arbitrary sign, or NaN for whoever cannot be placed."""
    _, counts = corpus.count(vocabulary)
    counts = counts[:, (counts > 0).sum(axis=0) >= 2]
    placed = counts.sum(axis=1) > 0
    positions = np.full(corpus.size, np.nan)
    try:
        if placed.sum() >= 3:
            positions[placed] = wordfish(counts[placed], tolerance=1e-4).positions
    except FitError:  # a baseline that finds nothing is a result
        pass
    return positions


def baselines(
    corpus: Corpus, text: Floats, reference: Floats, lexicon: Lexicon, sample: int, share: float
) -> dict[str, Floats]:
    """Both Wordfish baselines, on at most `sample` of the people whom `text` places."""
    candidates = np.flatnonzero(~np.isnan(text) & (corpus.sums() > 0))
    chosen = np.isin(
        np.arange(len(text)), np.random.default_rng(0).permutation(candidates)[:sample]
    )
    corpus = corpus.of(chosen)
    found = {
        "Wordfish-all": wordfish_all(corpus, lexicon, share),
        "Wordfish-political": wordfish_political(corpus, lexicon),
    }
    # Unguided axes have no left, so each is turned the way that suits it.
    for positions in found.values():
        positions *= math.copysign(1, correlation(positions, reference) or 1)
    if (chosen == ~np.isnan(text)).all():
        return found
    return {"dynamic lexicon, baselines' sample": np.where(chosen, text, np.nan)} | found
