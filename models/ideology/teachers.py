"""The two kinds of people from whom an edition learns its weights: politicians and citizens.

A table of weights has a row for each term, NaN where too few people use it. Its last column has
learned from everyone, and the `FOLDS` before it each lack one fold of the people.
"""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Floats, Ints
from ..accounts import LOTS
from ..compiled.hashing import GOLDEN_RATIO, KeyTable
from ..text.copies import Fingerprints, shared
from ..text.tokens import Bags
from . import guided
from .axes import Spectrum, party_groups
from .groups import typical
from .halves import Halves
from .lexicon import Lexicon
from .order import agreement, guiding_places
from .roster import Roster
from .scale import UNIT
from .terms import Vocabulary, add_up, in_table
from .usage import Sample, Tally, Usage, by_person, new_terms, tally

FOLDS = 5
POLITICIANS_SHARE = 0.3  # of a weight; the rest is the citizens'
MIN_PEOPLE = 5  # who must use a term, so that no edition holds anyone's private words
MIN_POSTS = 2  # of their own, for a citizen to teach


def politicians_folds(roster: Roster) -> Ints:
    """By name, so that the order of the list cannot matter."""
    by_name, folds = np.argsort(roster.authors), np.empty(len(roster), np.int64)
    folds[by_name] = guided.folds_of(roster.party_position[by_name], FOLDS)
    return folds


class Guides:
    """The politicians of the parties in the order, with what they said before and since the fit."""

    def __init__(self, lexicon: Lexicon, usage: Usage, roster: Roster, posts: Sample) -> None:
        self._usage, self._roster = usage, roster
        self.fitted = usage.size  # how many of the terms are the model's
        self.lengths = usage.lengths
        self.have_posted = len(posts.authors) > 0
        known, terms = lexicon.keys[: usage.size], lexicon.terms[: usage.size]
        keys, spellings, languages = new_terms(known, posts, usage.lengths, usage.min_authors)
        self.languages = np.concatenate((lexicon.term_languages[: usage.size], languages))
        self.vocabulary = Vocabulary(np.concatenate((known, keys)), lexicon.longest, True)
        self.terms = pa.concat_arrays([pa.array(terms, pa.string()), spellings])
        self._before = [(usage.bags, np.arange(len(roster)))]
        self._since = posts.bags(self.vocabulary)

        positions = roster.party_position
        self._folds = politicians_folds(roster)
        places = np.unique(positions[~np.isnan(positions)])
        self._places = np.unique(guiding_places(positions[~np.isnan(positions)]))
        group = self._folds * len(places) + np.searchsorted(places, positions)
        self._groups = np.where(np.isnan(positions), -1, group)
        self.counts = self._tally(self._before + self._since)

    def _tally(self, parts: list[tuple[Bags, Array]]) -> Tally:
        return tally(parts, self._groups, (FOLDS * len(self._places), len(self.terms)))

    def weights(self, counts: Tally, shrinkage: guided.Shrinkage) -> Floats:
        return _weigh_folds(
            counts, self._places, self._usage.min_authors, self.languages, shrinkage
        )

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
        positions, found = self._roster.party_position, 0.5
        for parts in (self._before, self._since):
            old, new = (self._rates(table, parts) for table in (self._model, weights))
            if people := np.isfinite(old + positions).sum():
                usual, found = agreement(old, positions), agreement(new, positions)
                if found < usual - max(np.sqrt(usual * (1 - usual) / people), 0.005):  # by chance
                    return None
        return round(found, 4)

    @cached_property
    def _model(self) -> Floats:
        """The model's own weights, in folds."""
        counts = self._tally(self._before) if self.have_posted else self.counts
        return self._harmonised(
            self.weights(counts, guided.Shrinkage()), self.languages, self._before
        )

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
        table = in_table(weights[: len(self.terms), -FOLDS - 1 : -1])
        sums = np.zeros((2, len(self._roster)))
        for bags, authors in parts:
            found = add_up([bags], table, self._folds[authors])
            sums += by_person(found, authors, len(self._roster))
        sums[1] /= UNIT
        return sums


class Public:
    """The citizens with several posts of their own."""

    def __init__(self, posts: Sample) -> None:
        people = KeyTable(len(posts.authors) // 2).add(posts.authors)
        prints = Fingerprints(
            *posts.each(lambda part, at: Fingerprints.of(part, posts.reposts[at]))
        )
        (foreign,) = posts.each(lambda part, _: [part.foreign])
        own = ~shared(prints, people) & ~foreign
        own &= np.bincount(people, own)[people] >= MIN_POSTS
        self.posts = posts._replace(authors=people).filter(own)
        # By its words, so that a text which someone repeats cannot bear itself out.
        self._second = prints.marks[own, 0] * GOLDEN_RATIO >> np.uint64(63) == 1

    def halves(
        self, vocabulary: Vocabulary, table: Array, zero: float, most: float = np.inf
    ) -> Halves:
        """Of about so many posts at most, by a table of one column or of one for each fold."""
        few = self.posts.lots < LOTS * most / max(len(self._second), 1)
        posts = self.posts.filter(few)
        columns = posts.lots % min(FOLDS, table.shape[1])
        evidence = posts.each(lambda part, at: vocabulary.total(part, table, columns[at]))
        return Halves(evidence, posts.authors, self._second[few], zero)


class Lesson:
    """What the citizens teach who have a side."""

    def __init__(
        self, posts: Sample, sides: Array, guides: Guides, shrinkage: guided.Shrinkage
    ) -> None:
        self.fitted, known, lengths = guides.fitted, guides.vocabulary.keys, guides.lengths
        folds = np.zeros(len(sides), np.int64)
        folds[posts.authors] = posts.lots % FOLDS
        posts = posts.filter(sides[posts.authors] != 0)
        keys, spellings, languages = new_terms(known, posts, lengths, MIN_PEOPLE)
        self.vocabulary = Vocabulary(np.concatenate((known, keys)), max(lengths), True)
        self.terms = pa.concat_arrays([guides.terms, spellings])
        self.languages = np.concatenate((guides.languages, languages))
        shape, places = (2 * FOLDS, len(self.terms)), np.array([-1.0, 1.0])
        self.counts = tally(posts.bags(self.vocabulary), 2 * folds + (sides > 0), shape)
        self._weights = _weigh_folds(
            self.counts, places, MIN_PEOPLE, self.languages, shrinkage, to_places=True
        )

    def mixed(self, anchor: Floats) -> Floats:
        """A column for each fold of citizens, then those of the politicians' table."""
        ours = self._weights[:, [*range(FOLDS)] + [-1] * (FOLDS + 1)] * (1 - POLITICIANS_SHARE)
        theirs = anchor[:, [-1] * FOLDS + [*range(FOLDS + 1)]] * POLITICIANS_SHARE
        shared_terms = ours[: len(theirs)]
        np.add(shared_terms, theirs, out=shared_terms, where=~np.isnan(theirs))
        np.copyto(shared_terms, theirs, where=np.isnan(shared_terms))
        return ours


def _weigh_folds(
    counts: Tally,
    places: Floats,
    min_people: int,
    languages: Array,
    shrinkage: guided.Shrinkage,
    to_places: bool = False,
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
            table = (all_uses - own_uses).compress(known, 1)
            sizes = table.sum(axis=1)
            if (heard := sizes > 0).sum() < 2:
                continue
            found = guided.weigh(
                sizes[heard], places[heard], table.sum(axis=0), places @ table, shrinkage
            )
            if to_places:
                left, right = table @ found / sizes
                found = (2 * found - left - right) / (right - left) if right > left else found
            weights[fold, known] = found
    return weights.T
