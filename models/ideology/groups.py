"""From people's scores to a group's mean and share, without the pull towards the centre.

A score from few words is shrunk, and is often on the wrong side. Both are undone in
sums, which add up over any window, topic or platform:

    mean = Σ (score / reliability) / n        right share = ½ + ½ Σ lean / Σ lean²

`reliability` is how far a score moves when its author does by 1, and `lean` is P(right) − P(left)
at even odds. If those are calibrated, `lean` has the mean `±E[lean²]` on the two sides, so the
ratio is right for any mixture. It is the first step of the estimator of Saerens and others (2002).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...schemas.arrays import Array, Floats
from .lexicon import Lexicon
from .network import Network
from .roster import Roster
from .scale import UNIT

USUAL_TERMS, USUAL_POSTS = 30.0, 2  # the thin evidence for which the corrections are exact
NORMAL_SHARPNESS = 1.7  # at which the logistic curve is closest to the normal one
UNMEASURED_DOUBT = 0.7  # in log odds: citizens use words otherwise than politicians do


class Poles(NamedTuple):
    """The typical politician of the left and of the right."""

    positions: Floats  # on the scale
    rates: Floats  # the mean weight of their terms, in a lexicon that has not read them

    @classmethod
    def of(cls, lexicon: Lexicon, roster: Roster) -> "Poles":
        sides = roster.sides * roster.guides
        unseen = typical(roster.left_out, sides)
        return cls(typical(roster.ideology, sides), lexicon.rate_at(unseen))


def typical(values: Floats, sides: Array) -> Floats:
    """The median on each side, or NaN if it has no value."""
    members = (values[(sides == side) & ~np.isnan(values)] for side in (-1, 1))
    return np.array([np.median(found) if len(found) else np.nan for found in members])


def correction(
    lexicon: Lexicon | None, network: Network | None, roster: Roster, network_share: float
) -> dict[str, float]:
    """The numbers from which the database's views work out `reliability` and `lean`.

    A score from `n` terms has the reliability `ceiling · n / (n + half_terms)`: that much of the
    distance between the poles is left in it. One from `n` links has `n / (n + half_links)`.
    """
    ceiling, half_terms, sharpness = 1.0, 0.0, NORMAL_SHARPNESS
    # A forced fit may leave the poles in the wrong order, and they then correct nothing.
    if lexicon and (np.diff(poles := Poles.of(lexicon, roster)) > 0).all():
        usual, se = _scores(lexicon, poles, USUAL_TERMS)
        ceiling = float(np.diff(_scores(lexicon, poles, 1e9)[0])[0] / np.diff(poles.positions)[0])
        half_terms = USUAL_TERMS * float(
            ceiling * np.diff(poles.positions)[0] / np.diff(usual)[0] - 1
        )
        sharpness = lexicon.sharpness or _log_odds(lexicon, roster, poles) / np.mean(
            abs(usual) / se
        )
    return {
        "ceiling": ceiling,
        "half_terms": half_terms,
        "half_links": network.variance if network else 0.0,
        "network_share": network_share,
        "sharpness": float(sharpness),
        "network_sharpness": NORMAL_SHARPNESS,
        "doubt": (lexicon and lexicon.doubt) or UNMEASURED_DOUBT,
    }


def _scores(lexicon: Lexicon, poles: Poles, terms: float) -> tuple[Floats, Floats]:
    """Of someone at each pole."""
    return lexicon.score(np.full(2, terms), terms * poles.rates * UNIT, np.full(2, USUAL_POSTS))


def _log_odds(lexicon: Lexicon, roster: Roster, poles: Poles) -> float:
    """In the usual evidence, if citizens are spread about the poles as politicians are."""
    rates, sides = lexicon.rate_at(roster.left_out), roster.sides * roster.guides
    spread = np.nanmean([np.nanvar(rates[sides == side]) for side in (-1, 1)])
    noise = np.interp(poles.rates, lexicon.scale.mean, lexicon.scale.variance).mean() / USUAL_TERMS
    design_effect = 1 + lexicon.clustering * (USUAL_TERMS / USUAL_POSTS - 1)
    return float(np.diff(poles.rates)[0] ** 2 / 2 / (spread + noise * design_effect))


def reliability(terms: Array, numbers: Mapping[str, float] | None) -> Floats | float:
    """Of scores from so many terms, by the `numbers` of a `correction`."""
    return numbers["ceiling"] * terms / (terms + numbers["half_terms"]) if numbers else 1.0
