"""How much was posted in a period, about what, and what is rising."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas import api
from ...schemas.arrays import Array, Floats, Ints
from ...streaming.clock import MINUTE
from ...streaming.grouping import numbers
from ...streaming.store.database import run
from ...streaming.store.files import Connection
from .periods import Period, moment
from .queries import named
from .timeline import SILENCE, Outage, Timeline

LISTED = 12  # topics in each list
FEWEST_POSTS = 20  # for a share to mean anything
RECENT = 1 / 8  # of the period
YOUNG = 1 / 2
RISE = 1.25
RISE_Z = 4  # hundreds of topics are tried at once

_TOPICS = """
    SELECT topic, topic_label AS label, known, top_words, born_at FROM internal.named_topics
"""


class Counts:
    """A period's posts by topic and window, read once for everyone who looks at it."""

    def __init__(self, cursor: Connection, timeline: Timeline, period: Period) -> None:
        self._period, self._replies = period, dict[int | None, api.Activity]()
        rows, gaps = (run(cursor, named(query, period)) for query in ("counts", "gaps"))
        self._topics = run(cursor, _TOPICS)

        windows = (numbers(rows["start"]) - period.since) // period.width
        self._ids, topics = np.unique(numbers(rows["topic"]), return_inverse=True)
        self._citizens, self._politicians = np.zeros((2, len(self._ids), len(period.starts)), int)
        self._citizens[topics, windows] = numbers(rows["citizens"])
        self._politicians[topics, windows] = numbers(rows["politicians"])
        self._covered = int(numbers(rows["covered"]).sum())
        self._lost = int(numbers(gaps["lost"]).sum())

        recorded = [Outage(**gap) for gap in gaps.drop_columns("lost").to_pylist()]
        self._outages = _joined(recorded + timeline.silences(period))
        self._minutes, self._posts = timeline.observed(period, self._outages)
        self._recent = _recent_window(self._citizens.sum(axis=0))
        self._rank()

    def about(self, topic: int | None) -> api.Activity:
        if topic not in self._replies:
            self._replies[topic] = self._reply(topic)
        return self._replies[topic]

    def _rank(self) -> None:
        assigned = (self._ids >= 0)[:, None]
        citizens, politicians = self._citizens * assigned, self._politicians * assigned
        earlier, recent = citizens[:, : self._recent].sum(1), citizens[:, self._recent :].sum(1)
        self._shares = {
            "share": _shares(earlier + recent),
            "politician_share": _shares(politicians.sum(1)),
            "earlier_share": _shares(earlier),
            "recent_share": _shares(recent),
            "shares": _shares(citizens),
        }
        public, elite, before, after, _ = self._shares.values()
        topics = self._topics.take(pc.index_in(pa.array(self._ids), self._topics["topic"]))
        discovered = numbers(topics["born_at"].is_valid())
        born = numbers(topics["born_at"].fill_null(moment(0))) / MINUTE
        # The topic of posts that fit no other is no story.
        story = discovered | numbers(topics["known"].fill_null(False))
        sizes = (citizens + politicians).sum(1)
        rose = (after >= RISE * before) & (_z(earlier, recent) >= RISE_Z) & (recent >= 10)
        young = born >= self._period.until - self._period.length * YOUNG
        new = discovered & young & (sizes >= FEWEST_POSTS)
        self._lists = {
            "largest": self._top(np.where(story, earlier + recent, 0)),
            "agenda": self._top(np.where(story, np.maximum(public, elite), 0)),
            "rising": self._top(np.where(story & rose, after - before, 0)),
            "newborn": self._top(np.where(new, recent + sizes / (sizes + 1), 0)),
        }

    def _top(self, values: Array) -> list[int]:
        order = np.argsort(-values, kind="stable")[:LISTED]
        return [int(self._ids[row]) for row in order if values[row] > 0]

    def _reply(self, topic: int | None) -> api.Activity:
        period, everything = self._period, self._citizens + self._politicians
        chosen = slice(None) if topic is None else self._ids == topic
        posts, all_posts = everything[chosen].sum(0), everything.sum(0)
        listed = [topic, *(member for members in self._lists.values() for member in members)]
        topics = self._topics.filter(pc.field("topic").isin(pa.array(listed, pa.int32())))
        return api.Activity(
            period=period.reply(),
            topic=topic,
            posts=posts.sum(),
            politician_posts=self._politicians[chosen].sum(),
            coverage=self._covered / all_posts.sum() if all_posts.any() else None,
            lost_posts=self._lost,
            windows=self._windows(posts, all_posts),
            outages=[
                api.Outage(since=moment(since), until=moment(until), reason=reason)
                for since, until, reason in self._outages
            ],
            recent_since=moment(period.starts[self._recent]),
            topics=[self._salience(member) for member in topics.to_pylist()],
            **self._lists,
        )

    def _windows(self, posts: Ints, all_posts: Ints) -> list[api.Window]:
        observed = self._minutes / self._period.width
        rates = self._posts / np.maximum(self._minutes, 1) * (posts / np.maximum(all_posts, 1))
        return [
            api.Window(
                start=moment(start),
                posts=posts[at] if observed[at] or all_posts[at] else None,
                posts_per_minute=rates[at] if observed[at] >= 1 / 3 else None,
                observed=observed[at],
            )
            for at, start in enumerate(self._period.starts)
        ]

    def _salience(self, topic: dict[str, Any]) -> api.Salience:
        row = self._ids == topic["topic"]
        shares = {name: _listed(values[row].sum(0)) for name, values in self._shares.items()}
        posts = self._citizens[row].sum() + self._politicians[row].sum()
        return api.Salience(**described(topic), **shares, posts=posts)


def described(topic: dict[str, Any]) -> dict[str, Any]:
    """A row of the store's topics, with its words as a list."""
    return topic | {"words": topic["top_words"].split(", ") if topic["top_words"] else []}


def _recent_window(posts: Ints) -> int:
    """Where the last part of the time that has posts begins."""
    active = np.flatnonzero(posts)
    if not len(active):
        return len(posts) - 1
    return int(max(active[-1] - max(round((active[-1] - active[0]) * RECENT), 1), 0))


def _shares(posts: Ints) -> Floats:
    totals = posts.sum(axis=0)
    shares: Floats = posts / np.where(totals >= FEWEST_POSTS, totals, np.nan)
    return shares


def _z(earlier: Ints, recent: Ints) -> Floats:
    """The difference between two proportions, in standard errors."""
    n, m = max(earlier.sum(), 1), max(recent.sum(), 1)
    pooled = (earlier + recent + 0.5) / (n + m + 1)
    z: Floats = (recent / m - earlier / n) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    return z


def _listed(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()


def _joined(outages: list[Outage]) -> list[Outage]:
    """Overlapping outages as one. A recorded reason goes before a mere silence."""
    joined: list[Outage] = []
    for outage in sorted(outage for outage in outages if outage.until > outage.since):
        if joined and outage.since <= joined[-1].until:
            last = joined.pop()
            reason = outage.reason if last.reason == SILENCE else last.reason
            outage = Outage(last.since, max(last.until, outage.until), reason)
        joined.append(outage)
    return joined
