"""A new edition of the lexicon, from the model and a set of posts. No label is used.

1. Politicians' terms are weighed anew, from their counts in the model and their later posts.
2. Citizens whom those weights place with confidence then teach the words that they use.
3. The two sets of weights are mixed, and put on the model's scale by left-out politicians.
4. Halves of citizens' posts check each other, which shows where zero is and how sure a score is.

People fall into folds, and each fold is scored by weights that the others taught. Citizens are
always chosen by the politicians' weights: an edition that chose its own teachers would drift.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from .axes import Spectrum
from .groups import Poles
from .guided import Shrinkage
from .halves import MIN_SIDE, Halves
from .lexicon import Lexicon
from .roster import Roster
from .scale import UNIT
from .teachers import FOLDS, Guides, Lesson, Public, politicians_folds
from .terms import UNKNOWN, in_table
from .usage import Sample, Usage

# Sharper than in a fit, since a stream's slight tilts are still more often habit.
BOLD, CAUTIOUS = Shrinkage(power=2.0), Shrinkage(prior=4.0, power=2.0)
CLEARLY_STEADIER = 0.05
COMPARED_POSTS, CHECKED_POSTS = 30_000, 200_000  # enough to compare lexicons, and to find zero
LISTED_TERMS = 10


@dataclass(frozen=True)
class Edition:
    """`lexicon` has learned from everyone, and so is for scoring people outside the stream."""

    lexicon: Lexicon
    held_out: Array  # int32 units or `UNKNOWN`: terms × citizens' folds, then politicians' folds
    citizens: int  # who taught it
    agreement: float  # of left-out politicians with their parties' order
    spectrum: Spectrum | None = None  # if politicians have posted since the model's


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
    """`None` if the posts teach nothing, or only what places people worse than the model does."""
    guides, public = Guides(lexicon, usage, roster, politicians), Public(citizens)
    usual = _halves(
        public, lexicon, in_table(lexicon.weights[:, None]), COMPARED_POSTS
    ).steadiness()
    for edition in _candidates(lexicon, Poles.of(lexicon, roster), guides, public):
        halves = _halves(public, edition.lexicon, edition.held_out, COMPARED_POSTS)
        if halves.steadiness() >= usual - CLEARLY_STEADIER:
            renewed = guides.spectrum(spectrum) if spectrum and guides.have_posted else None
            return replace(edition, spectrum=renewed)
    return None


def _candidates(model: Lexicon, poles: Poles, guides: Guides, public: Public) -> Iterator[Edition]:
    """What everyone teaches, then what the politicians alone do, if it keeps them in order."""
    if (chosen := _anchor(guides, public)) is None:
        return
    anchor, shrinkage = chosen
    sides = public.halves(guides.vocabulary, in_table(anchor[:, -1:]), 0.0).confident()
    if min((sides < 0).sum(), (sides > 0).sum()) >= MIN_SIDE:
        lesson = Lesson(public.posts, sides, guides, shrinkage)
        mixed = guides.aligned(lesson.mixed(anchor), poles.rates, lesson.languages)
        if mixed is not None and (found := guides.check(mixed)) is not None:
            edition = Edition(*_tables(model, lesson, mixed), int(np.count_nonzero(sides)), found)
            yield from _calibrated(edition, public)
    own = guides.aligned(anchor, poles.rates, guides.languages) if guides.have_posted else None
    if own is not None and (found := guides.check(own)) is not None:
        every_fold = own[:, [-1] * FOLDS + [*range(FOLDS + 1)]]
        yield Edition(*_tables(model, guides, every_fold), 0, found)


def _anchor(guides: Guides, public: Public) -> tuple[Floats, Shrinkage] | None:
    """The politicians' weights, with their sides at -1 and 1.

    A word that three of them happened to use can sway every citizen who takes it up. That shows in
    citizens' halves, and rare words are then trusted less.
    """
    best, steadiest = None, -np.inf
    for shrinkage in (BOLD, CAUTIOUS):
        weights = guides.weights(guides.counts, shrinkage)
        if (anchor := guides.aligned(weights, np.array([-1.0, 1.0]), guides.languages)) is not None:
            halves = public.halves(guides.vocabulary, in_table(anchor[:, -1:]), 0.0, COMPARED_POSTS)
            if (steadiness := halves.steadiness()) > steadiest + CLEARLY_STEADIER:
                best, steadiest = (anchor, shrinkage), steadiness
    return best


def _halves(public: Public, lexicon: Lexicon, table: Array, most: int) -> Halves:
    return public.halves(lexicon.vocabulary, table, float(lexicon.rate_at(np.zeros(1))[0]), most)


def _tables(model: Lexicon, teachers: Guides | Lesson, weights: Floats) -> tuple[Lexicon, Array]:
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


def _calibrated(edition: Edition, public: Public) -> Iterator[Edition]:
    """Nothing if the citizens' own posts do not bear it out, so that they taught only noise."""
    lexicon, held_out = edition.lexicon, edition.held_out
    if found := _halves(public, lexicon, held_out, CHECKED_POSTS).calibration(lexicon):
        weights = lexicon.weights - found.shift / UNIT
        yield replace(
            edition,
            lexicon=replace(lexicon, weights=weights, sharpness=found.sharpness, doubt=found.doubt),
            held_out=np.where(held_out == UNKNOWN, UNKNOWN, held_out - found.shift),
        )
