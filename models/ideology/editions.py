"""A new edition of the lexicon, from the model and a set of posts. No label is used.

1. Politicians' terms are weighed anew, from their counts in the model and their later posts.
2. Citizens whom those weights place with confidence then teach the words that they use.
3. The two sets of weights are mixed, and put on the model's scale by left-out politicians.
4. Halves of citizens' posts check each other, which shows where zero is and how sure a score is.

People fall into folds, and each fold is scored by weights that the others taught. Citizens are
always chosen by the politicians' weights: an edition that chose its own teachers would drift.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from ..accounts import LOTS
from ..text.tokens import Tokens
from .axes import Spectrum
from .groups import Poles
from .halves import Halves
from .lexicon import Evidence, Lexicon
from .roster import Roster
from .scale import UNIT
from .teachers import FOLDS, Guides, Public, politicians_folds
from .terms import UNKNOWN, in_table
from .usage import Sample, Usage

CHECKED_POSTS = 200_000
LISTED_TERMS = 10


@dataclass(frozen=True)
class Edition:
    """`lexicon` has learned from everyone, and so is for scoring people outside the stream."""

    lexicon: Lexicon
    held_out: Array  # int32 units or `UNKNOWN`: terms × citizens' folds, then politicians' folds
    citizens: int  # who taught it
    agreement: float  # of left-out politicians with their parties' order
    spectrum: Spectrum | None = None  # if politicians have posted since the model's

    def evidence(self, tokens: Tokens, columns: Array) -> Evidence:
        return Evidence(*self.lexicon.vocabulary.total(tokens, self.held_out, columns))


class Changes(NamedTuple):
    new_terms: int
    to_left: list[str]  # the terms that now pull most further that way, for their use
    to_right: list[str]


def changes(old: Lexicon, new: Lexicon) -> Changes:
    places = old.vocabulary.find(new.keys)
    pulls = [lexicon.weights - lexicon.rate_at(np.zeros(1)) for lexicon in (old, new)]
    moved = (pulls[1] - np.append(pulls[0], 0)[places]) * np.exp(new.popularity / 2)
    order = np.argsort(moved)
    ends = order[:LISTED_TERMS], order[: -LISTED_TERMS - 1 : -1]
    to_left, to_right = ([new.terms[term] for term in end] for end in ends)
    return Changes(int((places < 0).sum()), to_left, to_right)


def columns_for(roster: Roster, politicians: Array, lots: Array) -> Array:
    """For each post, the column of `held_out` whose weights have not read its author."""
    folds = politicians_folds(roster)
    return np.where(politicians < 0, lots % FOLDS, FOLDS + folds[politicians])


def learn(
    lexicon: Lexicon,
    usage: Usage,
    roster: Roster,
    politicians: Sample,
    citizens: Sample,
    spectrum: Spectrum | None = None,
) -> Edition | None:
    """`None` if the posts teach nothing, or only what orders politicians worse than before."""
    guides = Guides(lexicon, usage, roster, politicians)
    edition = _taught(lexicon, Poles.of(lexicon, roster), guides, citizens, usage.lengths)
    if edition and spectrum and guides.have_posted:
        return replace(edition, spectrum=guides.spectrum(spectrum))
    return edition


def _taught(
    model: Lexicon, poles: Poles, guides: Guides, citizens: Sample, lengths: tuple[int, ...]
) -> Edition | None:
    """By everyone if that passes the checks, and otherwise by the politicians alone."""
    anchor = guides.aligned(guides.weights, np.array([-1.0, 1.0]), guides.languages)
    if anchor is None:
        return None
    public = Public(citizens, guides, anchor[:, -1], lengths)
    if public.teachers:
        mixed = guides.aligned(public.mixed(anchor), poles.rates, public.languages)
        if mixed is not None and (found := guides.check(mixed)) is not None:
            edition = Edition(*_tables(model, public, mixed), public.teachers, found)
            if calibrated := _calibrated(edition, public):
                return calibrated
    own = guides.aligned(anchor, poles.rates, guides.languages) if guides.have_posted else None
    if own is None or (found := guides.check(own)) is None:
        return None
    every_fold = own[:, [-1] * FOLDS + [*range(FOLDS + 1)]]
    return Edition(*_tables(model, guides, every_fold), 0, found)


def _tables(model: Lexicon, teachers: Guides | Public, weights: Floats) -> tuple[Lexicon, Array]:
    """The model's curve from sums to scores is kept, so that the sums of all editions add up."""
    known = ~np.isnan(weights[:, -1])
    known[: teachers.fitted] = True  # in their places, as `Usage` numbers them
    weights[:, -1] = np.nan_to_num(weights[:, -1], nan=model.rate_at(np.zeros(1))[0])
    units, uses = in_table(weights[known]), teachers.counts.uses.sum(axis=0)[known] + 1
    lexicon = replace(
        model,
        keys=teachers.vocabulary.keys[known],
        terms=teachers.terms.filter(known).to_pylist(),
        weights=units[:, -1] / UNIT,
        popularity=np.log(uses / uses.sum()),
        languages=None if model.languages is None else teachers.languages[known],
        doubt=None,
    )
    return lexicon, np.ascontiguousarray(units[:, :-1])


def _calibrated(edition: Edition, public: Public) -> Edition | None:
    """`None` if the citizens' own posts do not bear it out, so that they taught only noise."""
    lexicon, few = (
        edition.lexicon,
        public.posts.lots < LOTS * CHECKED_POSTS / len(public.posts.lots),
    )
    posts, zero = public.posts.filter(few), float(lexicon.rate_at(np.zeros(1))[0])
    evidence = posts.each(lambda part, at: edition.evidence(part, posts.lots[at] % FOLDS))
    found = Halves(evidence, posts.authors, public.in_second_half[few], zero).calibration(lexicon)
    if found is None:
        return None
    weights = lexicon.weights - found.shift / UNIT
    return replace(
        edition,
        lexicon=replace(lexicon, weights=weights, sharpness=found.sharpness, doubt=found.doubt),
        held_out=np.where(edition.held_out == UNKNOWN, UNKNOWN, edition.held_out - found.shift),
    )
