"""The words behind an alert: those that its posts use more than the baseline's did."""

import numpy as np

from ...schemas.arrays import Array, Ints, Keys
from .changes import deviance
from .episodes import Fired
from .measures import EVERYTHING
from .recent import BASELINE_WINDOWS, Posts, RecentPosts

TERMS, FEWEST_TERMS = 6, 2
MIN_AUTHORS = 3  # a word that fewer people used might point to them
MIN_DEVIANCE = 10.8  # p < 0.001
SAMPLE = 300  # posts, of the alert and of its baseline
_LOW_BITS = 10  # room for the number of an author in a sample, and for which sample it is


def rising(now: Array, before: Array, exposure: float, alert: Fired, side: int) -> Ints:
    """The places of the counts whose share has risen most surely, best first.

    If people only say more of the same, those that have risen most in number take their place.
    """
    growth = 1 if side else alert.finding.value / max(alert.finding.baseline, 1e-9)
    for expected in (exposure, exposure / growth):
        risen = np.flatnonzero((now >= MIN_AUTHORS) & (now > before * expected))
        evidence = deviance(now[risen], before[risen], expected)
        best = np.argsort(-evidence, kind="stable")[:TERMS]
        if len(best := best[evidence[best] >= MIN_DEVIANCE]) >= FEWEST_TERMS:
            break
    return risen[best]


def terms_behind(alert: Fired, side: int, recent: RecentPosts) -> Keys:
    """`side` keeps only the posts that lie left (-1) or right (1) of the alert's baseline."""
    found = alert.finding
    now = recent.sample(found.since, found.window + 1, SAMPLE, alert.topic, side, found.baseline)
    if now is None:
        return np.zeros(0, np.uint64)
    # A shift is told from the same subject's earlier words, and a rise from everything's.
    subject = alert.topic if side else EVERYTHING
    before = recent.sample(found.since - BASELINE_WINDOWS, found.since, SAMPLE, subject)
    uses, people = _uses(now, 1)
    # Just after a restart there is no baseline, and the commonest words come first.
    usual_uses, usual_people = _uses(before, 0) if before else (uses[:0], people)
    uses = np.sort(np.concatenate((uses, usual_uses)))
    uses = uses[_changes(uses)]
    starts = np.flatnonzero(_changes(uses >> _LOW_BITS))
    authors = np.add.reduceat(uses & 1, starts).astype(np.int64)
    usual_authors = np.append(starts[1:], len(uses))[: len(starts)] - starts - authors
    risen = rising(authors, usual_authors, people / usual_people, alert, side)
    best = uses[starts[risen]] >> _LOW_BITS
    whole = now.stems >> _LOW_BITS
    return np.array([now.stems[(whole == word).argmax()] for word in best], np.uint64)


def _uses(posts: Posts, sample: int) -> tuple[Keys, int]:
    """Each word's key, with its author and sample in the low bits; and the number of authors."""
    people = np.sort(posts.authors)
    marks = (people.searchsorted(posts.authors) << 1 | sample).view(np.uint64)
    uses: Array = posts.stems >> _LOW_BITS << _LOW_BITS | marks.repeat(np.diff(posts.offsets))
    return uses, int(np.count_nonzero(_changes(people)))


def _changes(ordered: Array) -> Array:
    changed = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=changed[1:])
    return changed
