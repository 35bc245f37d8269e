"""Checking a lexicon without labels.

Two halves of one person's posts are two tests of one side (Hui and Walter 1980). Where one half is
sure, the other shows where zero lies and how far a score can be trusted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Bools, Floats, Ints
from .groups import balanced_logit, sharpness
from .lexicon import Lexicon
from .scale import UNIT, in_units
from .usage import by_person

MIN_SIDE = 30  # people on each side, for anything to be learned from them
THIN_TERMS = 15  # evidence this thin counts for half
CONFIDENT, SURE = 0.8, 1.5  # deviations of single posts, for teaching and for checking
MIN_CONSISTENCY = 0.6  # how often half of a sure person's posts must bear out the other half
MIN_DOUBT = 0.2  # in log odds: what the checks cannot see, since they use the same people


class Calibration(NamedTuple):
    shift: int  # units to take from every weight
    sharpness: float  # see `Lexicon`
    doubt: float


class Halves:
    """Given each post's terms and weight, its author's number, and the mean weight at zero."""

    def __init__(self, evidence: Sequence[Ints], people: Array, second: Bools, zero: float) -> None:
        size, self._zero = int(people.max(initial=-1)) + 1, zero
        sums = by_person((*evidence, np.ones(len(people))), 2 * people + second, 2 * size)
        self._sums = sums.reshape(3, size, 2)
        self._deviation = 1.0
        if size:  # among single posts, in which every person has the same say
            single, say = self._strength(*evidence), 1 / np.bincount(people)[people]
            variance = np.average((single - np.average(single, weights=say)) ** 2, weights=say)
            self._deviation = max(round(float(np.sqrt(variance)), 6), 1e-6)

    def _strength(self, terms: Array, weight: Array) -> Floats:
        strength: Floats = (weight / UNIT - self._zero * terms) / np.sqrt(terms + THIN_TERMS)
        return strength

    def confident(self) -> Array:
        """Each person's side by all their posts, or 0."""
        strength = self._strength(*self._sums[:2].sum(axis=2)) / self._deviation
        sides: Array = np.sign(strength) * (np.abs(strength) > CONFIDENT)
        return sides

    def steadiness(self) -> float:
        """Pearson's r between people's two halves; 0 if too few have both."""
        first, second = self._strength(*self._sums[:2, (self._sums[0] > 0).all(axis=1)]).T
        if len(first) < 4 * MIN_SIDE or not (np.ptp(first) and np.ptp(second)):
            return 0.0
        return round(float(np.corrcoef(first, second)[0, 1]), 6)

    def _tests(self, deviations: float) -> tuple[Ints, Bools]:
        """The sums of each half whose other half is this sure, and whether that says right."""
        strength = self._strength(*self._sums[:2, :, ::-1]) / self._deviation
        usable = (np.abs(strength) > deviations) & (self._sums[0] >= THIN_TERMS)
        return self._sums[:, usable], strength[usable] > 0

    def calibration(self, lexicon: Lexicon) -> Calibration | None:
        """Of the lexicon that gave the evidence, if enough people are on both sides."""
        if not self._two_sided():
            return None
        shift, loose = self._offset(SURE), self._offset(CONFIDENT)
        if shift is None or loose is None:
            return None
        (terms, weight, count), right = self._tests(SURE)
        sums = terms, weight - shift * terms, count
        score, se = lexicon.score(*sums)
        if (slope := sharpness(lexicon, sums, right)) is None:
            return None
        # In log odds, for a typical test: what the choice of threshold does to zero, and chance.
        other, _ = lexicon.score(terms, weight - loose * terms, count)
        unsettled = slope * np.median(np.abs(other - score) / se) / 2
        chance = 4 * (1 / right.sum() + 1 / (~right).sum())
        doubt = np.sqrt(MIN_DOUBT**2 + unsettled**2 + chance)
        return Calibration(shift, slope, round(float(doubt), 3))

    def _two_sided(self) -> bool:
        """On a stream of one side, those who seem to be of the other are only unlucky."""
        (terms, weight, _), right = self._tests(SURE)
        borne_out = (self._strength(terms, weight) > 0) == right
        sides = borne_out[right], borne_out[~right]
        return all(len(side) >= MIN_SIDE and side.mean() >= MIN_CONSISTENCY for side in sides)

    def _offset(self, deviations: float) -> int | None:
        """In units, from zero to the mean weight at which either side is as likely."""
        (terms, weight, _), right = self._tests(deviations)
        features = np.stack((weight / UNIT - self._zero * terms, terms)) / (terms + 2 * THIN_TERMS)
        slope, tilt = balanced_logit(features.T, right)
        return int(in_units(np.round(-tilt / slope, 5))) if slope > 0 else None
