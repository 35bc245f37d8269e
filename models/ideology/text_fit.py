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
from .groups import sharpness
from .lexicon import Lexicon
from .order import (
    agreement,
    divide,
    guiding_places,
    in_the_centre,
    large_parties,
    require_separation,
)
from .scale import UNIT, Residuals, Scale, in_units
from .terms import Vocabulary
from .usage import Usage
from .wordfish import stretches, within_reach, wordfish

FEWEST_TERMS = 10
CHECKED_PARTIES, CHECKED_GUIDES = 5, 100  # with fewer, true orders fail the check as well


@dataclass(frozen=True)
class TextFit:
    """Each array has an entry per politician, NaN for one who cannot be placed."""

    lexicon: Lexicon
    ideology: Floats
    se: Floats
    left_out: Floats  # the position that they get when their party is not known
    guides: Bools  # who shaped the axis
    usage: Usage | None = None
    hidden_parties: float | None = None


@dataclass(frozen=True)
class _Table:
    """The guides' counts. Authors are numbered among the guides alone."""

    guides: Bools
    keys: Keys
    terms: list[str]
    languages: Array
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
        fit = _guided(corpus, table, party, party_position, settings)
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
    keys, terms, languages = corpus.shared_terms(recipe.ngrams, min_authors)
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
        languages[used],
        by_post[posts][:, used],
        (np.cumsum(guides) - 1)[corpus.authors[posts]],
        counts[guides][:, used],
        min_authors,
    )


def _guided(
    corpus: Corpus, table: _Table, party: Array, parties: Floats, settings: IdeologySettings
) -> TextFit:
    _require_two_a_side(parties[table.guides])
    positions = guiding_places(given := parties[table.guides])
    fit = guided.fit_guided(
        table.by_post, table.authors, table.counts, positions, table.languages, table.min_authors
    )
    if np.isnan(weights := fit.weights).any():
        raise FitError(
            f"The posts in language number {table.languages[np.isnan(weights)][0] + 1} of "
            "--language do not separate the sides. Give more by both sides, or leave it out."
        )
    if np.isnan(fit.left_out).all():
        raise FitError("There is too little text to fit: politicians share no terms. Give more.")

    popularity = guided.term_popularity(table.counts, positions, weights)
    zero = _zero(table, fit, popularity, positions, any(in_the_centre(given, given)))
    lexicon = _frozen(table, weights, popularity + zero * weights, guided.PRIOR, settings)
    best, _ = _place(lexicon, corpus)
    left_stretch, right_stretch = stretches(best[~np.isnan(best)])
    lexicon = replace(
        lexicon,
        clustering=fit.residuals.clustering(),
        left_stretch=left_stretch,
        right_stretch=right_stretch,
    )
    terms, weight = fit.posts
    tests = terms >= max(np.median(terms), 1)  # as citizens, too, count only with some evidence
    sums = terms[tests], weight[tests] * UNIT, np.ones(tests.sum())
    lexicon = replace(
        lexicon, sharpness=sharpness(lexicon, sums, positions[table.authors[tests]] > 0)
    )
    ideology, se = _place(lexicon, corpus)
    left_out = ideology.copy()
    left_out[table.guides] = lexicon.stretched(fit.left_out - zero)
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
    party, hidden = party[table.guides], None
    if len(set(positions)) >= CHECKED_PARTIES and len(party) >= CHECKED_GUIDES:
        hidden = guided.hidden_parties(counts, party, positions, table.languages)
    return TextFit(lexicon, ideology, se, left_out, table.guides, usage, hidden)


def _require_two_a_side(positions: Floats) -> None:
    offsets = positions - positions.mean()
    left, right = (offsets < -1e-9).sum(), (offsets > 1e-9).sum()
    if min(left, right) < 2:
        found = f"{left} on the left and {right} on the right" if left else "all of one party"
        raise FitError(
            f"Too few politicians have usable posts: {found}. Give posts by at least two on each "
            "side of --order."
        )


def _zero(
    table: _Table, fit: guided.Guided, popularity: Floats, positions: Floats, has_centre: bool
) -> float:
    """Where the sides meet: by single posts, unless a centre party fills the gap between them."""
    rough = Scale.tabulate(popularity, fit.weights, guided.REACH, knots=65)
    best, _ = rough.maximise(table.counts.sum(axis=1), table.counts @ fit.weights, guided.PRIOR)
    if has_centre:
        placed = ~np.isnan(fit.left_out)
        return within_reach(divide(fit.left_out[placed], positions[placed]), best)
    return within_reach(float(np.interp(fit.middle, rough.mean, rough.grid)), best)


def _paper(corpus: Corpus, table: _Table, parties: Floats, settings: IdeologySettings) -> TextFit:
    if table.languages.any():
        raise FitError("Unguided, the strongest axis would be the language. Drop --method paper.")
    if not np.isnan(parties).all() and len(set(parties[table.guides & ~np.isnan(parties)])) < 2:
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
        languages=table.languages if table.languages.any() else None,
    )


def _place(lexicon: Lexicon, corpus: Corpus) -> tuple[Floats, Floats]:
    return lexicon.place(corpus.tokens, corpus.authors, corpus.size)[1:]
