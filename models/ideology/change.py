"""Whether an author's words have moved between periods."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc, stdtr

from ...schemas.arrays import Array, Floats, Ints
from ..comparisons import false_discovery_rates
from ..text.tokens import Tokens
from . import guided
from .lexicon import Lexicon
from .order import guiding_places
from .roster import Roster
from .terms import Vocabulary, in_table
from .usage import Usage

FEWEST_POSTS = 5  # in a period, for it to be tested: a few posts' weights are far from normal


class Changes(NamedTuple):
    """Per author and period; NaN where there are too few posts."""

    change_t: Floats  # against the author's last tested period: positive is to the right
    change_p: Floats
    change_q: Floats  # `change_p` as a false discovery rate over all rows
    varies_p: Floats  # of all the author's periods being alike


@dataclass
class LeftOutEvidence:
    """Each post's terms and weight; for a guide's, by the fit's fold that has not read them."""

    lexicon: Lexicon
    usage: Usage | None
    roster: Roster

    def __call__(self, tokens: Tokens, politicians: Array) -> tuple[Ints, Ints]:
        terms, weight = self.lexicon.evidence(tokens)
        guides = np.append(self.roster.guides, False)[politicians]
        if self.usage and guides.any():
            fitted, table, folds = self._folds
            columns = folds[(np.cumsum(self.roster.guides) - 1)[politicians[guides]]]
            terms[guides], weight[guides] = fitted.total(tokens.filter(guides), table, columns)
        return terms, weight

    @cached_property
    def _folds(self) -> tuple[Vocabulary, Array, Array]:
        lexicon, usage, roster = self.lexicon, self.usage, self.roster
        assert usage
        said = np.ones(len(usage.terms)), usage.terms.copy(), usage.offsets.copy()
        counts = csr_array(said, (len(roster), usage.size))[roster.guides]
        counts.sum_duplicates()
        positions = guiding_places(roster.party_position[roster.guides])
        languages = lexicon.term_languages[: usage.size]
        table, folds = guided.fold_weights(counts, positions, languages, usage.min_authors)
        fitted = Vocabulary(lexicon.keys[: usage.size], lexicon.longest, lexicon.once_per_post)
        return fitted, in_table(table), folds


def changes(cells: Array, authors: Array, terms: Array, weight: Array) -> Changes:
    """Tests of the mean weight of an author's terms, with the post as the unit.

    `cells` has each post's, and `authors` each cell's; cells go by author, and then by time.
    Scores would not do: they are drawn towards zero, so they move with the number of posts.
    """
    count, mass = np.bincount(cells), np.bincount(cells, terms)
    rates = np.bincount(cells, weight) / mass
    squares = np.bincount(cells, (weight - rates[cells] * terms) ** 2)
    found = np.full((len(Changes._fields), len(count)), np.nan)
    rows = np.flatnonzero(count >= FEWEST_POSTS)
    _, who = np.unique(authors[rows], return_inverse=True)
    count, mass, rates, squares = count[rows], mass[rows], rates[rows], squares[rows]

    # An author's posts are taken to scatter alike in all periods.
    periods, freedom = np.bincount(who), np.bincount(who, count - 1)
    scatter = (np.bincount(who, squares) / freedom)[who]
    variance = np.maximum(scatter * count / mass**2, 1.0)  # weights are whole numbers
    later = np.flatnonzero(who[1:] == who[:-1]) + 1
    statistic = (rates[later] - rates[later - 1]) / np.sqrt(variance[later] + variance[later - 1])
    p = 2 * stdtr(freedom[who[later]], -np.abs(statistic))
    found[:3, rows[later]] = statistic, p, false_discovery_rates(p)

    mean = np.bincount(who, rates / variance) / np.bincount(who, 1 / variance)
    between = np.bincount(who, (rates - mean[who]) ** 2 / variance) / np.maximum(periods - 1, 1)
    found[3, rows] = fdtrc(periods - 1, freedom, between)[who]
    return Changes(*found)
