"""Fit a lexicon to politicians' posts, by either method, and place the politicians with it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...schemas.arrays import Array, Bools, Floats, Keys
from ...schemas.errors import FitError
from ...schemas.settings.ideology import IdeologySettings
from . import guided
from .counting import Corpus
from .lexicon import Lexicon
from .order import agreement, large_parties, require_separation
from .scale import UNIT, Residuals, Scale, in_units
from .terms import Vocabulary
from .usage import Usage
from .wordfish import ALL_ALIKE, standardise, wordfish

FEWEST_TERMS = 10


@dataclass(frozen=True)
class TextFit:
    """Each array has an entry per politician, NaN for one who cannot be placed."""

    lexicon: Lexicon
    ideology: Floats
    se: Floats
    left_out: Floats  # the position that they get when their party is not known
    guides: Bools  # who shaped the axis
    usage: Usage | None = None


@dataclass(frozen=True)
class _Table:
    """The guides' counts. Authors are numbered among the guides alone."""

    guides: Bools
    keys: Keys
    terms: list[str]
    by_post: csr_array
    authors: Array
    counts: csr_array
    min_authors: int


def fit_text(
    corpus: Corpus, party: Array, party_position: Floats, settings: IdeologySettings
) -> TextFit:
    """`party` names each politician's party; `party_position` is NaN outside the order."""
    if settings.method == "paper":
        table = _guides_table(corpus, np.ones(corpus.size, np.bool_), party, settings)
        fit = _paper(corpus, table, party_position, settings)
        remedy = "Unguided, the strongest axis may not be left and right: drop --method paper."
    else:
        table = _guides_table(corpus, ~np.isnan(party_position), party, settings)
        fit = _guided(corpus, table, party_position, settings)
        remedy = "Check the parties, --order and --language, or give more posts."
    require_separation("words", fit.left_out, party_position, settings, remedy)
    return fit


def _guides_table(
    corpus: Corpus, candidates: Bools, party: Array, settings: IdeologySettings
) -> _Table:
    """Apply the paper's filters: terms first, then politicians, then parties."""
    recipe, once = settings.recipe, settings.method != "paper"
    candidates = candidates & (corpus.sums(corpus.tokens.lengths) > 0)
    # Among very few politicians, a party's words must be learned from one member.
    fewest = 2 if candidates.sum() >= 8 or settings.method == "paper" else 1
    share = recipe.min_politician_share
    min_authors = max(math.ceil(round(share * candidates.sum(), 9)), fewest) if share else 1
    corpus = corpus.of(candidates)
    keys, terms = corpus.shared_terms(recipe.ngrams, min_authors)
    by_post, counts = corpus.count(Vocabulary(keys, max(recipe.ngrams), once))

    found, words = counts.sum(axis=1), corpus.sums(corpus.tokens.lengths)
    guides = (found > 0) & (found >= recipe.min_lexicon_share * words)
    guides &= large_parties(party, guides, settings.min_party_size)
    used = np.flatnonzero(counts[guides].sum(axis=0))
    if len(used) < FEWEST_TERMS or guides.sum() < 2:
        raise FitError(
            f"There is too little text to fit: {guides.sum()} politicians pass the filters, and "
            f"they share {len(used)} terms. Give more posts, or loosen the [ideology] filters."
        )
    posts = guides[corpus.authors]
    return _Table(
        guides,
        keys[used],
        [terms[term] for term in used],
        by_post[posts][:, used],
        (np.cumsum(guides) - 1)[corpus.authors[posts]],
        counts[guides][:, used],
        min_authors,
    )


def _guided(corpus: Corpus, table: _Table, parties: Floats, settings: IdeologySettings) -> TextFit:
    _require_two_a_side(parties[table.guides])
    positions = standardise(parties[table.guides])
    weights, popularity = guided.term_weights(table.counts, positions)
    unseen = guided.leave_out(
        table.by_post, table.authors, table.counts, positions, table.min_authors
    )
    if np.isnan(unseen.positions).all():
        raise FitError("There is too little text to fit: politicians share no terms. Give more.")

    zero = _zero(table, weights, popularity, guided.divide(unseen.positions, positions))
    lexicon = _frozen(table, weights, popularity + zero * weights, guided.PRIOR, settings)
    best, _ = _place(lexicon, corpus)
    left_stretch, right_stretch = _stretches(best[~np.isnan(best)])
    lexicon = replace(
        lexicon,
        clustering=unseen.residuals.clustering(),
        left_stretch=left_stretch,
        right_stretch=right_stretch,
    )
    ideology, se = _place(lexicon, corpus)
    left_out = ideology.copy()
    left_out[table.guides] = lexicon.stretched(unseen.positions - zero)
    counts, lengths = table.counts, np.zeros(corpus.size, np.int64)
    lengths[table.guides] = counts.sum(axis=1)
    usage = Usage(
        offsets=np.append(0, lengths.cumsum()),
        terms=np.repeat(counts.indices, counts.data.astype(np.int64)).astype(np.int32),
        size=len(table.keys),
        lengths=tuple(sorted(set(settings.recipe.ngrams))),
        min_authors=table.min_authors,
        until=corpus.until,
    )
    return TextFit(lexicon, ideology, se, left_out, table.guides, usage)


def _require_two_a_side(positions: Floats) -> None:
    offsets = positions - positions.mean()
    left, right = (offsets < -1e-9).sum(), (offsets > 1e-9).sum()
    if min(left, right) < 2:
        found = f"{left} on the left and {right} on the right" if left else "all of one party"
        raise FitError(
            f"Too few politicians have usable posts: {found}. Give posts by at least two on each "
            "side of --order."
        )


def _zero(table: _Table, weights: Floats, popularity: Floats, divide: float) -> float:
    """Where the sides meet, as far as the scale can still have mean 0 without distortion."""
    rough = Scale.tabulate(popularity, weights, guided.REACH, knots=65)
    best, _ = rough.maximise(table.counts.sum(axis=1), table.counts @ weights, guided.PRIOR)
    slack = np.abs(best - best.mean()).mean() / 2
    return float(np.clip(divide, best.mean() - slack, best.mean() + slack))


def _stretches(best: Floats) -> tuple[float, float]:
    """The factors, one for each side of zero, that give mean 0 and standard deviation 1."""
    left, right = -best[best < -1e-9].sum(), best[best > 1e-9].sum()
    if not (left and right):
        raise FitError(ALL_ALIKE)
    spread = (best / np.where(best < 0, left, right)).std()
    return float(1 / left / spread), float(1 / right / spread)


def _paper(corpus: Corpus, table: _Table, parties: Floats, settings: IdeologySettings) -> TextFit:
    if len(set(parties[table.guides & ~np.isnan(parties)])) < 2:
        raise FitError("At most one party of --order has usable posts. Give posts by two or more.")
    fit = wordfish(table.counts)
    sign = 1.0 if agreement(fit.positions, parties[table.guides]) >= 0.5 else -1.0
    reach = max(guided.REACH, 2 * np.abs(fit.positions).max())
    lexicon = _frozen(table, sign * fit.weights, fit.popularity, fit.prior, settings, reach)
    terms, weight = table.by_post.sum(axis=1), table.by_post @ lexicon.weights
    _, residuals = Residuals.scored(lexicon.scale, lexicon.prior, table.authors, terms, weight)
    lexicon = replace(lexicon, clustering=residuals.clustering())
    ideology, se = _place(lexicon, corpus)
    return TextFit(lexicon, ideology, se, ideology, table.guides)


def _frozen(
    table: _Table,
    weights: Floats,
    popularity: Floats,
    prior: float,
    settings: IdeologySettings,
    reach: float = guided.REACH,
) -> Lexicon:
    weights = in_units(weights) / UNIT
    return Lexicon(
        table.keys,
        table.terms,
        weights,
        popularity,
        longest=max(settings.recipe.ngrams),
        once_per_post=settings.method != "paper",
        scale=Scale.tabulate(popularity, weights, reach),
        prior=prior,
    )


def _place(lexicon: Lexicon, corpus: Corpus) -> tuple[Floats, Floats]:
    return lexicon.place(corpus.tokens, corpus.authors, corpus.size)[1:]
