"""A new edition of the lexicon, from the model and a set of posts. No label is used.

1. Politicians' terms are weighed anew, from their counts in the model and their later posts.
2. Citizens whom those weights place with confidence then teach the words that they use.
3. The two sets of weights are mixed, and put on the model's scale by left-out politicians.
4. Halves of citizens' posts check each other, which shows where zero is and how sure a score is.

People fall into folds, and each fold is scored by weights that the others taught. Citizens are
always chosen by the politicians' weights: an edition that chose its own teachers would drift.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Bools, Floats, Ints, Keys
from ..compiled.hashing import GOLDEN_RATIO, KeyTable
from ..text.copies import Fingerprints, shared
from ..text.tokens import Bags, Tokens
from . import guided
from .axes import Spectrum, party_groups
from .groups import Poles, balanced_logit, typical
from .lexicon import Evidence, Lexicon
from .order import agreement
from .roster import Roster
from .scale import UNIT, in_units
from .terms import UNKNOWN, Vocabulary, add_up, in_table
from .usage import Tally, Usage, common_terms, tally

FOLDS = 5
LOTS = 250  # a hash of the name gives each citizen a lot, and with it a fold
SHARPENING = 2.0  # more than in a fit: a stream's slight tilts are still more often habit
POLITICIANS_SHARE = 0.3  # of a weight; the rest is the citizens'
MIN_PEOPLE = 5  # who must use a term, so that no edition holds anyone's private words
MIN_POSTS = 2  # of their own, for a citizen to teach
MIN_SIDE = 30  # confident citizens on each side, for citizens to teach anything
THIN_TERMS = 15  # evidence this thin counts for half
CONFIDENT, SURE = 0.8, 1.5  # deviations of single posts, for teaching and for checking
MIN_CONSISTENCY = 0.6  # how often half of a sure citizen's posts must bear out the other half
CHECKED_POSTS = 200_000
MIN_DOUBT = 0.2  # in log odds: what the checks cannot see, since they use the same people
LISTED_TERMS = 10


class Sample(NamedTuple):
    """Posts, with an entry for each in every array."""

    tokens: Tokens
    authors: Array  # a politician's number in the roster, or any key for a citizen
    lots: Array
    reposts: Bools

    @classmethod
    def empty(cls) -> "Sample":
        nothing = np.zeros(0, np.int32)
        return cls(Tokens.joined([]), nothing, nothing, nothing > 0)

    def filter(self, wanted: Bools) -> "Sample":
        return Sample(self.tokens.filter(wanted), *(column[wanted] for column in self[1:]))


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
    folds = guided.folds_of(roster.party_position, FOLDS)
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
    guides = _Guides(lexicon, usage, roster, politicians)
    edition = _lexicon(lexicon, usage, roster, guides, citizens)
    if edition and spectrum and guides.have_posted:
        return replace(edition, spectrum=guides.spectrum(spectrum))
    return edition


def _lexicon(
    lexicon: Lexicon, usage: Usage, roster: Roster, guides: "_Guides", citizens: Sample
) -> Edition | None:
    poles = Poles.of(lexicon, roster)
    anchor = guides.aligned(guides.weights(guides.counts), np.array([-1.0, 1.0]), guides.languages)
    if anchor is None:
        return None
    public = _Public(citizens, guides, anchor[:, -1], usage.lengths)
    if public.teachers:
        mixed = guides.aligned(public.mixed(anchor), poles.rates, public.languages)
        if mixed is not None and (found := guides.check(mixed)) is not None:
            spelt = pa.concat_arrays([guides.terms, public.new_terms])
            terms = public.vocabulary.keys, spelt, public.languages
            edition = _edition(lexicon, *terms, mixed, public.popularity, public.teachers, found)
            return public.calibrated(edition)
    own = guides.aligned(anchor, poles.rates, guides.languages) if guides.have_posted else None
    if own is None or (found := guides.check(own)) is None:
        return None
    every_fold = own[:, [-1] * FOLDS + [*range(FOLDS + 1)]]
    terms = guides.vocabulary.keys, guides.terms, guides.languages
    return _edition(lexicon, *terms, every_fold, guides.counts.uses.sum(axis=0), 0, found)


# A table of weights has a row for each term, NaN where too few people use it. Its last column has
# learned from everyone, and the `FOLDS` before it each lack one fold of the politicians.


class _Guides:
    """The politicians of the parties in the order, with what they said before and since the fit."""

    def __init__(self, lexicon: Lexicon, usage: Usage, roster: Roster, posts: Sample) -> None:
        self._usage, self._roster = usage, roster
        self.have_posted = len(posts.tokens) > 0
        known, terms = lexicon.keys[: usage.size], lexicon.terms[: usage.size]
        keys, new_terms, languages = _unseen(known, posts.tokens, usage.lengths, usage.min_authors)
        self.languages = np.concatenate((lexicon.term_languages[: usage.size], languages))
        self.vocabulary = Vocabulary(np.concatenate((known, keys)), lexicon.longest, True)
        self.terms = pa.concat_arrays([pa.array(terms, pa.string()), new_terms])
        self._before = [(usage.bags, np.arange(len(roster)))]
        self._since = [(bags, posts.authors) for bags in self.vocabulary.by_length(posts.tokens)]

        positions = roster.party_position
        self._folds = guided.folds_of(positions, FOLDS)
        places = np.unique(positions[~np.isnan(positions)])
        self._places = (places - np.nanmean(positions)) / np.nanstd(positions)
        group = self._folds * len(places) + np.searchsorted(places, positions)
        self._groups = np.where(np.isnan(positions), -1, group)
        self.counts = self._tally(self._before + self._since)

    def _tally(self, parts: list[tuple[Bags, Array]]) -> Tally:
        return tally(parts, self._groups, (FOLDS * len(self._places), len(self.terms)))

    def weights(self, counts: Tally) -> Floats:
        return _weigh_folds(counts, self._places, self._usage.min_authors, self.languages)

    def spectrum(self, model: Spectrum) -> Spectrum:
        """With its weights counted anew. Citizens teach it nothing, so it needs no folds."""
        groups, cells = party_groups(self._roster, model.party_names)
        counts = tally(self._before + self._since, groups, (cells, len(self.terms)))
        return model.renewed(self.vocabulary.keys, counts, self.languages, self._usage.min_authors)

    def aligned(self, weights: Floats, rates: Floats, languages: Array) -> Floats | None:
        """Stretched and moved so that each side's typical left-out member has this mean weight."""
        said = self._before + self._since
        weights = self._harmonised(weights, languages, said)
        found = typical(self._rates(weights, said), self._roster.sides)
        if not (found[1] > found[0] and rates[1] > rates[0]):
            return None
        moved: Floats = (weights - found[0]) * (np.diff(rates) / np.diff(found)) + rates[0]
        return moved

    def check(self, weights: Floats) -> float | None:
        """How well they order left-out politicians, unless that is worse than the model does.

        The model's posts and the stream's are judged apart, so neither can make up for the other.
        """
        model = self.weights(self._tally(self._before))
        model = self._harmonised(model, self.languages, self._before)
        positions, found = self._roster.party_position, 0.5
        for parts in (self._before, self._since):
            old, new = (self._rates(table, parts) for table in (model, weights))
            if people := np.isfinite(old + positions).sum():
                usual, found = agreement(old, positions), agreement(new, positions)
                if found < usual - max(np.sqrt(usual * (1 - usual) / people), 0.005):  # by chance
                    return None
        return round(found, 4)

    def _harmonised(
        self, weights: Floats, languages: Array, parts: list[tuple[Bags, Array]]
    ) -> Floats:
        sums = partial(self._sums, parts=parts)
        return guided.harmonised(weights, languages, sums, self._roster.party_position)

    def _rates(self, weights: Floats, parts: list[tuple[Bags, Array]]) -> Floats:
        terms, weight = self._sums(weights, parts)
        rates: Floats = weight / np.where(terms, terms, np.nan)
        return rates

    def _sums(self, weights: Floats, parts: list[tuple[Bags, Array]]) -> Floats:
        """Each politician's terms and weight, by the column that has not read them."""
        table, sums = in_table(weights[: len(self.terms), -FOLDS - 1 : -1]), 0
        for bags, authors in parts:
            found = add_up([bags], table, self._folds[authors])
            sums += _by_person(found, authors, len(self._roster))
        return np.asarray(sums) / np.array([[1], [UNIT]])


class _Public:
    """The citizens with several posts of their own, and what the confident ones teach."""

    def __init__(
        self, posts: Sample, guides: _Guides, anchor: Floats, lengths: tuple[int, ...]
    ) -> None:
        prints = Fingerprints.of(posts.tokens, posts.reposts)
        people = KeyTable().add(posts.authors)
        own = ~shared(prints, people) & ~posts.tokens.foreign
        own &= np.bincount(people, own)[people] >= MIN_POSTS
        self._posts = posts = posts._replace(authors=people).filter(own)
        self._size = int(people.max(initial=-1)) + 1
        # By its words, so that a text which someone repeats cannot bear itself out.
        halves = prints.marks[own, 0] * GOLDEN_RATIO >> np.uint64(63)
        self._halves = 2 * posts.authors + halves.astype(np.int32)

        evidence = guides.vocabulary.total(posts.tokens, in_table(anchor[:, None]))
        halved = _Halves(evidence, self._halves, self._size, 0.0)
        sides = halved.confident()
        self.teachers = 0
        if min((sides < 0).sum(), (sides > 0).sum()) < MIN_SIDE or not halved.two_sided():
            return
        self.teachers = int(np.count_nonzero(sides))
        folds = np.zeros(self._size, np.int64)
        folds[posts.authors] = posts.lots % FOLDS
        taught = posts.filter(sides[posts.authors] != 0)
        known = guides.vocabulary.keys
        keys, self.new_terms, languages = _unseen(known, taught.tokens, lengths, MIN_PEOPLE)
        self.vocabulary = Vocabulary(np.concatenate((known, keys)), max(lengths), True)
        self.languages = np.concatenate((guides.languages, languages))
        parts = ((bags, taught.authors) for bags in self.vocabulary.by_length(taught.tokens))
        counts = tally(parts, 2 * folds + (sides > 0), (2 * FOLDS, len(self.vocabulary.keys)))
        places = np.array([-1.0, 1.0])
        self._weights = _weigh_folds(counts, places, MIN_PEOPLE, self.languages, to_places=True)
        self.popularity = counts.uses.sum(axis=0)

    def mixed(self, anchor: Floats) -> Floats:
        """A column for each fold of citizens, then those of the politicians' table."""
        theirs = np.full((len(self._weights), 2 * FOLDS + 1), np.nan)
        theirs[: len(anchor)] = anchor[:, [-1] * FOLDS + [*range(FOLDS + 1)]] * POLITICIANS_SHARE
        ours = self._weights[:, [*range(FOLDS)] + [-1] * (FOLDS + 1)] * (1 - POLITICIANS_SHARE)
        return np.where(np.isnan(theirs), ours, np.where(np.isnan(ours), theirs, theirs + ours))

    def calibrated(self, edition: Edition) -> Edition:
        """Where one half of a person's posts is sure of their side, the other half is a test."""
        lexicon = edition.lexicon
        few = self._posts.lots < LOTS * CHECKED_POSTS / len(self._halves)
        posts, zero = self._posts.filter(few), float(lexicon.rate_at(np.zeros(1))[0])
        evidence = edition.evidence(posts.tokens, posts.lots % FOLDS)
        halved = _Halves(evidence, self._halves[few], self._size, zero)
        shift, loose = halved.offset(SURE), halved.offset(CONFIDENT)
        if shift is None or loose is None:
            return edition
        moved = int(in_units(np.array(shift)))
        (terms, weight, count), right = halved.tests(SURE)
        score, se = lexicon.score(terms, weight - moved * terms, count)
        (sharpness,) = balanced_logit((score / se)[:, None], right)
        # In log odds, for a typical test: what the choice of threshold does to zero, and chance.
        other, _ = lexicon.score(terms, weight - in_units(np.array(loose)) * terms, count)
        unsettled = sharpness * np.median(np.abs(other - score) / se) / 2
        chance = 4 * (1 / right.sum() + 1 / (~right).sum())
        doubt = np.sqrt(MIN_DOUBT**2 + unsettled**2 + chance)
        lexicon = replace(
            lexicon,
            weights=lexicon.weights - moved / UNIT,
            sharpness=round(float(sharpness), 3),
            doubt=round(float(doubt), 3),
        )
        held_out = np.where(edition.held_out == UNKNOWN, UNKNOWN, edition.held_out - moved)
        return replace(edition, lexicon=lexicon, held_out=held_out)


class _Halves:
    """Each citizen's evidence in two halves: two tests of one side (Hui and Walter 1980)."""

    def __init__(self, evidence: tuple[Ints, Ints], halves: Array, size: int, zero: float) -> None:
        self._zero = zero
        sums = _by_person((*evidence, np.ones(len(halves))), halves, 2 * size)
        self._sums = sums.reshape(3, size, 2)
        single = np.sort(self._strength(*evidence))
        self._deviation = max(single.std(), 1e-9) if len(single) else 1.0

    def _strength(self, terms: Array, weight: Array) -> Floats:
        strength: Floats = (weight / UNIT - self._zero * terms) / np.sqrt(terms + THIN_TERMS)
        return strength

    def confident(self) -> Array:
        """Each person's side by all their posts, or 0."""
        strength = self._strength(*self._sums[:2].sum(axis=2)) / self._deviation
        sides: Array = np.sign(strength) * (np.abs(strength) > CONFIDENT)
        return sides

    def tests(self, deviations: float) -> tuple[Ints, Bools]:
        """The sums of each half whose other half is this sure, and whether that says right."""
        strength = self._strength(*self._sums[:2, :, ::-1]) / self._deviation
        usable = (np.abs(strength) > deviations) & (self._sums[0] >= THIN_TERMS)
        return self._sums[:, usable], strength[usable] > 0

    def two_sided(self) -> bool:
        """On a stream of one side, those who seem to be of the other are only unlucky."""
        (terms, weight, _), right = self.tests(SURE)
        borne_out = (self._strength(terms, weight) > 0) == right
        sides = borne_out[right], borne_out[~right]
        return all(len(side) >= MIN_SIDE and side.mean() >= MIN_CONSISTENCY for side in sides)

    def offset(self, deviations: float) -> float | None:
        """From zero to the mean weight at which either side is as likely."""
        (terms, weight, _), right = self.tests(deviations)
        if min(right.sum(), (~right).sum()) < MIN_SIDE:
            return None
        features = np.stack((weight / UNIT - self._zero * terms, terms)) / (terms + 2 * THIN_TERMS)
        slope, tilt = balanced_logit(features.T, right)
        return round(float(-tilt / slope), 5) if slope > 0 else None


def _unseen(
    known: Keys, tokens: Tokens, lengths: tuple[int, ...], least: int
) -> tuple[Keys, pa.Array, Array]:
    """The common terms that are not yet known, in the order of their keys."""
    keys, terms, languages = common_terms(tokens, lengths, least)
    table = KeyTable(len(known))
    table.add(known)
    order = np.argsort(keys)
    order = order[table.find(keys[order]) < 0]
    return keys[order], terms.take(order), languages[order]


def _weigh_folds(
    counts: Tally, places: Floats, min_people: int, languages: Array, to_places: bool = False
) -> Floats:
    """Weights without each fold and then with all, each among those of its language.

    With `to_places`, the mean weights at two places become -1 and 1.
    """
    uses = counts.uses.reshape(FOLDS, len(places), -1)
    people = counts.people.reshape(FOLDS, len(places), -1).sum(axis=1)
    weights = np.full((FOLDS + 1, uses.shape[-1]), np.nan)
    all_uses, all_people = uses.sum(axis=0), people.sum(axis=0)
    for fold, (own_uses, own_people) in enumerate([*zip(uses, people, strict=True), (0, 0)]):
        for language in range(languages.max() + 1):
            known = (all_people - own_people >= min_people) & (languages == language)
            table = (all_uses - own_uses)[:, known]
            sizes = table.sum(axis=1)
            if (heard := sizes > 0).sum() < 2:
                continue
            found = guided.weigh(
                sizes[heard], places[heard], table.sum(axis=0), places @ table, SHARPENING
            )
            if to_places:
                left, right = table @ found / sizes
                found = (2 * found - left - right) / (right - left) if right > left else found
            weights[fold, known] = found
    return weights.T


def _by_person(per_post: tuple[Array, ...], people: Array, size: int) -> Ints:
    """Exact, since the sums are whole numbers that a float holds."""
    return np.array([np.bincount(people, values, size) for values in per_post], np.int64)


def _edition(
    model: Lexicon,
    keys: Keys,
    terms: pa.Array,
    languages: Array,
    weights: Floats,
    uses: Floats,
    citizens: int,
    found: float,
) -> Edition:
    """It keeps the model's curve from sums to scores, so that the sums of all editions add up."""
    known = ~np.isnan(weights[:, -1])
    known[: len(model.keys)] = True
    units, uses = in_table(weights[known]), uses[known] + 1
    lexicon = replace(
        model,
        keys=keys[known],
        terms=terms.filter(known).to_pylist(),
        weights=units[:, -1] / UNIT,
        popularity=np.log(uses / uses.sum()),
        languages=None if model.languages is None else languages[known],
    )
    return Edition(lexicon, np.ascontiguousarray(units[:, :-1]), citizens, found)
