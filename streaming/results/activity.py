"""How much was posted in a period, about what, and which topics stand out."""

from typing import Any

import numpy as np

from ...schemas import api
from ...schemas.arrays import Array, Floats, Ints, numbers
from ..clock import MINUTE
from .periods import Period, moment, windows_to_pool
from .selection import FEWEST_PEOPLE, Selection
from .sql import Ask
from .timeline import Gap, Timeline, read_gaps
from .topics import StoredTopic, Topics
from .trends import growth

LEAST_OBSERVED = 1 / 3  # of a window, for it to have a rate
LISTED = 12  # topics in each list
FEWEST_POSTS = 20  # for a share to mean anything
RECENT = 1 / 8  # of the period
YOUNG = 1 / 2
RISE = 1.25
RISE_POSTS = 10
RISE_Z = 4  # hundreds of topics are tried at once

_COUNTS = """
    SELECT
        internal.minute_number(start) AS start,
        coalesce(topic, -1) AS topic,
        coalesce(sum(posts) FILTER (role <> 'politician'), 0)::BIGINT AS citizens,
        coalesce(sum(posts) FILTER (role = 'politician'), 0)::BIGINT AS politicians,
        sum(covered)::BIGINT AS covered,
        sum(copies)::BIGINT AS copies
    FROM volume('{minutes} minutes', {since}, {until})
    GROUP BY ALL
"""
# Within a selection, the floor holds for each topic too.
_SELECTED_COUNTS = """
    WITH chosen AS (
        SELECT created_at, author, role, terms, copied, coalesce(current, -1) AS topic
        FROM internal.posts LEFT JOIN internal.topics USING (topic)
        WHERE internal.within(created_at, {since}, {until}) AND {where}
    ), shown AS (
        SELECT topic FROM chosen WHERE role < 2 GROUP BY topic
        HAVING count(DISTINCT author) >= {fewest}
    )
    SELECT
        internal.minute_number(internal.window_start(created_at, {minutes}, {since})) AS start,
        if(role = 2 OR topic < 0 OR topic IN (FROM shown), topic, {nameless}) AS topic,
        count(*) FILTER (role < 2) AS citizens,
        count(*) FILTER (role = 2) AS politicians,
        count(*) FILTER (terms > 0) AS covered,
        count(*) FILTER (copied) AS copies
    FROM chosen
    GROUP BY ALL
"""
NAMELESS = 2**31 - 1  # in place of a topic that too few of the selected people posted on


class Counts:
    """A period's posts by topic and window, read once for everyone who looks at it."""

    def __init__(
        self, ask: Ask, timeline: Timeline, period: Period, selection: Selection | None = None
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Activity]()
        self._topics, sql = Topics(ask), _SELECTED_COUNTS if selection else _COUNTS
        where = selection and selection.where
        rows = ask(period.fill(sql, where=where, fewest=FEWEST_PEOPLE, nameless=NAMELESS))

        windows = (numbers(rows["start"]) - period.since) // period.width
        ids, topics = np.unique(numbers(rows["topic"]), return_inverse=True)
        citizens, politicians = np.zeros((2, len(ids), len(period.starts)), int)
        citizens[topics, windows] = numbers(rows["citizens"])
        politicians[topics, windows] = numbers(rows["politicians"])
        self._ids, self._posts, self._politicians = ids, citizens + politicians, politicians
        self._covered = int(numbers(rows["covered"]).sum())
        self._copies = np.bincount(topics, numbers(rows["copies"]), len(ids))
        kept = ids >= 0  # shares are of the posts that have a topic
        self._salience = Salience(
            period, self._topics, ids[kept], citizens[kept], politicians[kept]
        )

        since, until = period.since * MINUTE, period.until * MINUTE
        gaps = [gap for gap in read_gaps(ask) if gap.until >= since and gap.since < until]
        self._lost = sum(gap.lost for gap in gaps)
        self._stream, self._narrowing = self._posts.sum(axis=0), None
        if selection:
            start = max(selection.since or period.since, period.since)
            gaps += [Gap(since, start * MINUTE, "posts are no longer stored one by one", 0)]
            self._stream = timeline.by_window(period, start)
            self._narrowing = api.Narrowing(
                reading=selection.reading,
                stream_posts=self._stream.sum(),
                since=moment(start) if start > max(period.since, timeline.first) else None,
                too_few=selection.too_few,
            )
        self._outages = timeline.outages(period, gaps)
        self._observed_minutes, self._observed_posts = timeline.observed(period, self._outages)

    def about(self, topic: int | None) -> api.Activity:
        topic = self._topics.current(topic)
        if topic not in self._replies:
            self._replies[topic] = self._reply(topic)
        return self._replies[topic]

    def _reply(self, topic: int | None) -> api.Activity:
        chosen = slice(None) if topic is None else self._ids == topic
        posts, all_posts = self._posts[chosen].sum(axis=0), self._posts.sum(axis=0)
        return api.Activity(
            period=self._period.reply(),
            topic=topic,
            narrowing=self._narrowing,
            posts=posts.sum(),
            politician_posts=self._politicians[chosen].sum(),
            coverage=self._covered / all_posts.sum() if all_posts.any() else None,
            copy_share=self._copies[chosen].sum() / posts.sum() if posts.any() else None,
            lost_posts=self._lost,
            windows=self._windows(posts, self._stream),
            outages=[
                api.Outage(since=moment(since), until=moment(until), reason=reason)
                for since, until, reason in self._outages
            ],
            recent_since=self._salience.recent_since,
            share_minutes=self._salience.share_minutes,
            topics=self._salience.of_listed(also=topic),
            **self._salience.lists,
        )

    def _windows(self, posts: Ints, all_posts: Ints) -> list[api.Window]:
        observed = self._observed_minutes / self._period.width
        overall_rates = self._observed_posts / np.maximum(self._observed_minutes, 1)
        rates = overall_rates * (posts / np.maximum(all_posts, 1))
        return [
            api.Window(
                start=moment(start),
                posts=posts[at] if observed[at] or all_posts[at] else None,
                posts_per_minute=rates[at] if observed[at] >= LEAST_OBSERVED else None,
                observed=observed[at],
            )
            for at, start in enumerate(self._period.starts)
        ]


class Salience:
    """`citizens` and `politicians` hold posts: a row for each of `ids`, a column per window."""

    def __init__(
        self, period: Period, topics: Topics, ids: Ints, citizens: Ints, politicians: Ints
    ) -> None:
        self._period, self._topics, self._ids = period, topics, ids
        recent = _recent_window(citizens.sum(axis=0))
        self.recent_since = moment(period.starts[recent])
        self._sizes = (citizens + politicians).sum(axis=1)
        pooled = windows_to_pool(citizens.sum(axis=0), period.width, FEWEST_POSTS)
        self.share_minutes, windows = pooled * period.width, len(period.starts)
        firsts = range(0, windows, pooled)
        # By the field of `api.Salience` that is their share.
        self._posts = {
            "share": citizens.sum(axis=1),
            "politician_share": politicians.sum(axis=1),
            "earlier_share": citizens[:, :recent].sum(axis=1),
            "recent_share": citizens[:, recent:].sum(axis=1),
            "shares": np.add.reduceat(citizens, firsts, axis=1).repeat(pooled, axis=1)[:, :windows],
        }
        self._totals = {name: _total(posts) for name, posts in self._posts.items()}
        self.lists = self._ranked()

    def of_listed(self, also: int | None) -> list[api.Salience]:
        wanted = {also, *(topic for topics in self.lists.values() for topic in topics)}
        return [self._of(topic) for id, topic in self._topics.all.items() if id in wanted]

    def _of(self, topic: StoredTopic) -> api.Salience:
        row = self._ids == topic.topic  # none, if the topic has no post in the period
        shares = {
            name: with_nulls(posts[row].sum(axis=0) / self._totals[name])
            for name, posts in self._posts.items()
        }
        return api.Salience(**topic.described(), **shares, posts=self._sizes[row].sum())

    def _share(self, name: str) -> Floats:
        shares: Floats = self._posts[name] / self._totals[name]
        return shares

    def _ranked(self) -> dict[str, list[int]]:
        period, sizes = self._period, self._sizes
        story, discovered = self._topics.watched(self._ids), self._topics.discovered(self._ids)

        earlier, recent = self._posts["earlier_share"], self._posts["recent_share"]
        before, after = self._share("earlier_share"), self._share("recent_share")
        ratio, z = growth(recent, earlier, max(recent.sum(), 1) / max(earlier.sum(), 1))
        rose = (ratio >= RISE) & (after > before) & (recent >= RISE_POSTS) & (z >= RISE_Z)

        births = [
            id != NAMELESS and (self._topics.all[id].born_at or 0) for id in self._ids.tolist()
        ]
        age = period.until - np.array(births) / MINUTE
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


def with_nulls(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
