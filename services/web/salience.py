"""Each topic's share of a period's posts, and which topics stand out."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas import api
from ...schemas.arrays import Array, Floats, Ints, numbers
from ...streaming.clock import MINUTE
from .periods import Period, moment
from .topics import described

LISTED = 12  # topics in each list
FEWEST_POSTS = 20  # for a share to mean anything
RECENT = 1 / 8  # of the period
YOUNG = 1 / 2
RISE = 1.25
RISE_POSTS = 10
RISE_Z = 4  # hundreds of topics are tried at once


class Salience:
    """`citizens` and `politicians` hold posts: a row for each of `ids`, a column per window."""

    def __init__(
        self, period: Period, topics: pa.Table, ids: Ints, citizens: Ints, politicians: Ints
    ) -> None:
        self._period, self._topics, self._ids = period, topics, ids
        recent = _recent_window(citizens.sum(axis=0))
        self.recent_since = moment(period.starts[recent])
        self._sizes = (citizens + politicians).sum(axis=1)
        # By the field of `api.Salience` that is their share.
        self._posts = {
            "share": citizens.sum(axis=1),
            "politician_share": politicians.sum(axis=1),
            "earlier_share": citizens[:, :recent].sum(axis=1),
            "recent_share": citizens[:, recent:].sum(axis=1),
            "shares": citizens,
        }
        self._totals = {name: _total(posts) for name, posts in self._posts.items()}
        self.lists = self._ranked()

    def of_listed(self, also: int | None) -> list[api.Salience]:
        wanted = [also, *(topic for topics in self.lists.values() for topic in topics)]
        topics = self._topics.filter(pc.field("topic").isin(pa.array(wanted, pa.int32())))
        return [self._of(topic) for topic in topics.to_pylist()]

    def _of(self, topic: dict[str, Any]) -> api.Salience:
        row = self._ids == topic["topic"]  # none, if the topic has no post in the period
        shares = {
            name: _listed(posts[row].sum(axis=0) / self._totals[name])
            for name, posts in self._posts.items()
        }
        return api.Salience(**described(topic), **shares, posts=self._sizes[row].sum())

    def _share(self, name: str) -> Floats:
        shares: Floats = self._posts[name] / self._totals[name]
        return shares

    def _ranked(self) -> dict[str, list[int]]:
        period, sizes = self._period, self._sizes
        topics = self._topics.take(pc.index_in(pa.array(self._ids), self._topics["topic"]))
        discovered = numbers(topics["born_at"].is_valid())
        # The topic of posts that fit no other is no story.
        story = discovered | numbers(topics["known"].fill_null(False))

        earlier, recent = self._posts["earlier_share"], self._posts["recent_share"]
        before, after = self._share("earlier_share"), self._share("recent_share")
        rose = (after >= RISE * before) & (recent >= RISE_POSTS) & (_z(earlier, recent) >= RISE_Z)

        age = period.until - numbers(topics["born_at"].fill_null(moment(0))) / MINUTE
        new = discovered & (age > 0) & (age <= period.length * YOUNG) & (sizes >= FEWEST_POSTS)

        def top(chosen: Array, by: Array) -> list[int]:
            values = np.where(chosen, by, 0)
            order = np.argsort(-values, kind="stable")[:LISTED]
            return [int(self._ids[row]) for row in order if values[row] > 0]

        return {
            "largest": top(story, self._posts["share"]),
            "agenda": top(story, np.maximum(self._share("share"), self._share("politician_share"))),
            "rising": top(story & rose, after - before),
            "newborn": top(new, recent + sizes / (sizes + 1)),  # size only breaks ties
        }


def _recent_window(posts: Ints) -> int:
    """Where the last part of the time that has posts begins."""
    active = np.flatnonzero(posts)
    if not len(active):
        return len(posts) - 1
    return int(max(active[-1] - max(round((active[-1] - active[0]) * RECENT), 1), 0))


def _total(posts: Ints) -> Floats:
    """Over all topics; NaN if too few to take a share of."""
    total = posts.sum(axis=0)
    return np.where(total >= FEWEST_POSTS, total, np.nan)


def _z(earlier: Ints, recent: Ints) -> Floats:
    """The difference between two proportions, in standard errors."""
    n, m = max(earlier.sum(), 1), max(recent.sum(), 1)
    pooled = (earlier + recent + 0.5) / (n + m + 1)
    z: Floats = (recent / m - earlier / n) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    return z


def _listed(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
