"""Beyond left and right: whom someone sounds like, and where they stand on further axes.

Each term has a weight in several columns, one for each party: how much it is that party's own. A
person's sums of those columns are all that their party and their axes need, so they are as
incremental and exact as the first axis. What turns sums into estimates is learned from politicians
whom the weights have not read, at every amount of evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats, Ints, Keys
from ..compiled.kernels import bare
from ..text.tokens import Bags, Tokens
from .guided import folds_of
from .roster import Roster
from .terms import Vocabulary
from .usage import Tally

UNIT = 1 << 12  # of a weight, so that sums are whole numbers
FOLDS = 10
SMOOTHING = 5.0  # politicians who are imagined to use each term, spread over all parties
SHARPENING = 3  # what nearly only one party says counts for far more than a tilt
THIN_TERMS, AMPLE_TERMS = 30, 150
KNOTS = 15.0 * 3.0 ** np.arange(6)  # the numbers of terms at which errors are measured


class Features(NamedTuple):
    """Per person."""

    terms: Floats
    excess: Floats  # per column: how much more than usual they use its terms
    ample: Floats  # one column: from 0 for no evidence to 1 for plenty

    @classmethod
    def of(cls, sums: Array) -> "Features":
        terms = sums[:, :1].astype(np.float64)
        rates = (sums[:, 1:] / UNIT + THIN_TERMS) / (terms + THIN_TERMS)
        return cls(terms[:, 0], 2 * np.sqrt(rates) - 2, terms / (terms + AMPLE_TERMS))

    @property
    def design(self) -> Floats:
        return np.hstack((self.excess, self.excess * self.ample, self.ample, self.ample**2))

    @property
    def near_knots(self) -> Floats:
        """People × knots: the weights that interpolate between them."""
        at = np.log(np.maximum(self.terms, 1))
        return np.stack([np.interp(at, np.log(KNOTS), one) for one in np.eye(len(KNOTS))], axis=1)


def product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, but the same to the last bit however many rows there are."""
    result: Floats = np.einsum("ij,j...->i...", np.ascontiguousarray(rows), matrix)
    return result


def decisive(probabilities: Floats) -> Floats:
    """Nearer to all or nothing, which leaves less for a group's shares to correct."""
    cubed: Floats = probabilities**3 / (probabilities**3).sum(axis=1, keepdims=True)
    return cubed


@dataclass(frozen=True)
class PartyOdds:
    """A multinomial logistic regression on the features."""

    names: tuple[str, ...]
    coefficients: Floats  # design × parties
    prior: Floats  # log odds without evidence
    unmixing: Floats  # knots × parties × parties; see `votes`
    left_out: Floats  # politicians × parties: their probabilities, or NaN

    def probabilities(self, features: Features) -> Floats:
        logits = product(features.design, self.coefficients) + self.prior
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def votes(self, features: Features, probabilities: Floats) -> Floats:
        """What each person adds to a group's shares, which are its sums over their total.

        On average a party's member adds only to that party, however often they are mistaken for
        another's. They add the more, the more their words can tell.
        """
        unmixed = product(decisive(probabilities), self.unmixing.swapaxes(0, 1))
        votes: Floats = (features.near_knots[:, :, None] * unmixed).sum(axis=1)
        return votes


@dataclass(frozen=True)
class Axis:
    """Its scale is the politicians': mean 0 and standard deviation 1, with each at their party."""

    name: str
    poles: tuple[str, str]  # the negative end, and the positive
    order: dict[str, float]  # the parties that guide it, on that scale; empty if it is unguided
    coefficients: Floats  # of the design
    errors: Floats  # at each knot
    reliability: Floats  # at each knot: how far a score moves when its author does by 1
    left_out: Floats  # per politician
    left_out_se: Floats

    def place(self, features: Features, parties: PartyOdds | None) -> Floats:
        """Half by the parties that someone sounds like, and half by a straight line.

        The first is the more accurate, and the second keeps one party's followers apart.
        """
        straight = product(features.design, self.coefficients)
        if parties is None:
            return straight
        places = np.array([self.order.get(name, np.nan) for name in parties.names])
        chances = parties.probabilities(features)
        by_party = product(chances, np.nan_to_num(places))
        # A party that the axis leaves out has no place, so its share goes by the line.
        by_party += product(chances, np.isnan(places) * 1.0) * straight
        position: Floats = (straight + by_party) / 2
        return position


class Profiles(NamedTuple):
    """A row per person, NaN for one without terms."""

    probabilities: Floats  # a column per party
    votes: Floats
    positions: Floats  # a column per axis
    se: Floats
    reliability: Floats


@dataclass(frozen=True)
class Spectrum:
    """In each language, the mean of each column of `weights` over politicians' posts is 1."""

    keys: Keys
    longest: int
    once_per_post: bool
    weights: Array  # int32 units: terms × columns
    axes: tuple[Axis, ...] = ()
    parties: PartyOdds | None = None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.keys, self.longest, self.once_per_post)

    @property
    def width(self) -> int:
        """Of a row of evidence."""
        return int(self.weights.shape[1]) + 1

    @property
    def party_names(self) -> tuple[str, ...]:
        return self.parties.names if self.parties else ()

    def evidence(self, tokens: Tokens) -> Ints:
        """A row per post: its number of terms, and its sum of each column."""
        sums = np.zeros((len(tokens), self.width), np.int64)
        for bags in self.vocabulary.by_length(tokens):
            _add_rows(bags, self.weights, sums)
        return sums

    def profiles(self, sums: Array) -> Profiles:
        """From each person's sums of evidence."""
        features = Features.of(sums)
        probabilities = votes = np.zeros((len(sums), 0))
        if self.parties:
            probabilities = self.parties.probabilities(features)
            votes = self.parties.votes(features, probabilities)
        near = features.near_knots
        per_axis = np.zeros((3, len(sums), len(self.axes)))
        for column, axis in enumerate(self.axes):
            measured = product(near, axis.errors), product(near, axis.reliability)
            per_axis[:, :, column] = axis.place(features, self.parties), *measured
        unplaced = np.where(sums[:, :1] > 0, 0.0, np.nan)
        return Profiles(*(part + unplaced for part in (probabilities, votes, *per_axis)))

    def place(self, tokens: Tokens, authors: Array, size: int) -> Profiles:
        """Of `size` authors, given each post's author."""
        sums = np.zeros((size, self.width), np.int64)
        np.add.at(sums, authors, self.evidence(tokens))
        return self.profiles(sums)

    def renewed(self, keys: Keys, counts: Tally, languages: Array, least: int) -> "Spectrum":
        """With the weights of later counts, as `party_weights` takes them."""
        weights = party_weights(counts, len(self.party_names), languages, least)[-1]
        known = weights[:, 0] > 0
        return replace(self, keys=keys[known], weights=np.ascontiguousarray(weights[known, 1:]))


def party_groups(roster: Roster, names: Sequence[str]) -> tuple[Ints, int]:
    """Each guide's row in a tally by fold and party, or -1, and the number of rows."""
    party = np.array([names.index(name) if name in names else -1 for name in roster.party])
    party[~roster.guides] = -1
    rows = folds_of(party * 1.0, FOLDS) * len(names) + party
    return np.where(party < 0, -1, rows), FOLDS * len(names)


def party_weights(counts: Tally, parties: int, languages: Array, least: int) -> Array:
    """Tables of weights without each fold, and then with all. Their first column is 1 or 0.

    `counts` has a row for each party in each fold. A term is known if `least` people use it.
    Its weight is the cubed log odds ratio of its use by the party's members, if that is positive.
    """
    people, uses = (part.reshape(-1, parties, len(languages)) for part in counts[::-1])
    tables = np.zeros((len(people) + 1, len(languages), parties + 1), np.int32)
    for language in np.unique(languages):
        own = np.flatnonzero(languages == language)
        own_people, own_uses = people[:, :, own], uses[:, :, own]
        everyone = own_people.sum(axis=0)
        raw = [_log_odds(everyone - fold, least) for fold in (*own_people, 0)]
        # What each party's members get, on average, from weights that have not read them.
        sums = sum(said @ table for said, table in zip(own_uses, raw, strict=False))
        sums = np.asarray(sums)[np.asarray(sums)[:, 0] > 0]
        usual = (sums[:, 1:] / sums[:, :1]).mean(axis=0) if len(sums) else np.zeros(parties)
        # A party that hardly writes a language is neither likelier nor less so for its use.
        members = everyone.max(axis=1) * (usual > 0)
        trust = members / (members + 2) if len(np.unique(languages)) > 1 else members > 0
        for table, weights in zip(tables, raw, strict=True):
            known = weights[:, :1]
            scaled = 1 + trust * (weights[:, 1:] / np.maximum(usual, 1e-12) - 1)
            table[own] = np.hstack((known, known * np.rint(scaled.clip(0, 1e5) * UNIT)))
    return tables


def _log_odds(people: Array, least: int) -> Floats:
    shares = ((people.sum(axis=1) + 1) / (people.sum() + len(people)))[:, None]
    users = people.sum(axis=0)
    odds = (people / shares + SMOOTHING) / ((users - people) / (1 - shares) + SMOOTHING)
    known = users >= least
    return np.vstack((known, known * np.log(np.maximum(odds, 1)) ** SHARPENING)).T


@bare
def _add_rows(bags: Bags, weights: Array, sums: Ints) -> None:
    offsets, terms = bags
    for post in range(len(sums)):
        sums[post, 0] += offsets[post + 1] - offsets[post]
        for at in range(np.uint64(offsets[post]), np.uint64(offsets[post + 1])):
            term = np.uint32(terms[at])
            for column in range(weights.shape[1]):
                sums[post, column + 1] += weights[term, column]
