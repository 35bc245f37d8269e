"""How much was posted in a period, about what, and which topics stand out."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ...models.topics import UNASSIGNED
from ...schemas import api
from ...schemas.arrays import Array, Floats, Ints, numbers
from ..clock import MINUTE
from .periods import Period, moment, windows_to_pool
from .selection import FEWEST_PEOPLE, Selection
from .sql import Ask
from .timeline import Gap, Timeline, read_gaps
from .topics import Correction, StoredTopic, Topics
from .trends import growth

Kind = Literal["areas", "stories"]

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
        internal.minute_number(internal.window_start(minute, {minutes}, {since})) AS start,
        topic, again,
        coalesce(sum(posts) FILTER (role < 2), 0)::BIGINT AS citizens,
        coalesce(sum(posts) FILTER (role = 2), 0)::BIGINT AS politicians,
        coalesce(sum(excess) FILTER (role < 2), 0)::BIGINT AS excess,
        sum(covered)::BIGINT AS covered,
        sum(copies)::BIGINT AS copies
    FROM internal.under_topics('internal.minutes', true)
    WHERE internal.within(minute, {since}, {until})
    GROUP BY ALL HAVING sum(posts) > 0
"""
_AREAS = "FROM internal.story_areas({since}, {until}) ORDER BY share DESC, label"
# Within a selection, the floor holds for each topic too. Each person sets one of 64 bits, so there
# are at least as many people as bits, which is far cheaper to know than their exact number.
_SELECTED_COUNTS = """
    WITH sums AS (
        SELECT
            internal.minute_number(internal.window_start(created_at, {minutes}, {since})) AS start,
            topic, area,
            count(*) FILTER (role < 2) AS citizens,
            count(*) FILTER (role = 2) AS politicians,
            count(*) FILTER (terms > 0) AS covered,
            count(*) FILTER (copied) AS copies,
            count(*) FILTER (excess AND role < 2) AS excess,
            bit_or(1::UBIGINT << (author & 63)) FILTER (role < 2 AND author <> internal.no_one())
                AS people
        FROM internal.posts
        WHERE internal.within(created_at, {since}, {until}) AND {where}
        GROUP BY ALL
    )
    SELECT * REPLACE (if(
        {too_few} OR topic < 0 OR bit_count(bit_or(people) OVER (PARTITION BY topic)) >= {fewest},
        topic, {nameless}
    ) AS topic)
    FROM internal.under_topics('sums', true)
"""
NAMELESS = 2**31 - 1  # in place of a topic that too few of the selected people posted on


class Tally(NamedTuple):
    """Posts by window. One with a story counts in its area's row too."""

    ids: Ints
    posts: Ints  # a row for each of `ids`
    everything: Ints

    def on(self, topic: int | None) -> Ints:
        return self.everything if topic is None else self.posts[self.ids == topic].sum(axis=0)

    @property
    def with_topic(self) -> Ints:
        return self.everything - self.on(UNASSIGNED)

    def summed(self, add_up: Callable[[Ints], Ints]) -> "Tally":
        return Tally(self.ids, add_up(self.posts), add_up(self.everything))


class Counts:
    """A period's posts by topic and window, read once for everyone who looks at it."""

    def __init__(
        self,
        ask: Ask,
        timeline: Timeline,
        period: Period,
        selection: Selection | None = None,
        kind: Kind | None = None,
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Activity]()
        self._topics, sql = Topics(ask), _SELECTED_COUNTS if selection else _COUNTS
        only = {"where": selection.where, "too_few": selection.too_few} if selection else {}
        rows = ask(period.fill(sql, **only, fewest=FEWEST_PEOPLE, nameless=NAMELESS))

        windows = (numbers(rows["start"]) - period.since) // period.width
        ids, topics = np.unique(numbers(rows["topic"]), return_inverse=True)
        once = ~numbers(rows["again"])

        def tally(column: str) -> Tally:
            posts = np.zeros((len(ids), len(period.starts)), int)
            np.add.at(posts, (topics, windows), numbers(rows[column]))
            everything = np.bincount(windows, numbers(rows[column]) * once, len(period.starts))
            return Tally(ids, posts, everything.astype(int))

        citizens, self._politicians = tally("citizens"), tally("politicians")
        self._citizens, self._copies = citizens, tally("copies")
        self._covered = int(tally("covered").everything.sum())
        # The sample that was checked says nothing of a selection's errors.
        correction = None if selection else Correction(ask)
        areas = [*zip(*ask(period.fill(_AREAS)).to_pydict().values(), strict=True)]
        self._salience = Salience(
            period,
            self._topics,
            citizens,
            tally("excess"),
            self._politicians,
            correction,
            areas,
            kind,
        )

        since, until = period.since * MINUTE, period.until * MINUTE
        gaps = [gap for gap in read_gaps(ask) if gap.until >= since and gap.since < until]
        self._lost = sum(gap.lost for gap in gaps)
        self._stream, self._narrowing = self._posts(None), None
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
        posts, all_posts = self._posts(topic), self._posts(None)
        narrowing = self._narrowing
        if narrowing and not posts.any():  # a topic within the selection has its own floor
            narrowing = narrowing.model_copy(update={"too_few": True})
        return api.Activity(
            period=self._period.reply(),
            topic=topic,
            narrowing=narrowing,
            posts=posts.sum(),
            politician_posts=self._politicians.on(topic).sum(),
            coverage=self._covered / all_posts.sum() if all_posts.any() else None,
            copy_share=self._copies.on(topic).sum() / posts.sum() if posts.any() else None,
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

    def _posts(self, topic: int | None) -> Ints:
        return self._citizens.on(topic) + self._politicians.on(topic)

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
    """Shares are of the posts that have a topic, less the citizens' `excess`.

    `areas` are rows of `internal.story_areas`.
    """

    def __init__(
        self,
        period: Period,
        topics: Topics,
        citizens: Tally,
        excess: Tally,
        politicians: Tally,
        correction: Correction | None,
        areas: list[tuple[int, str, float]],
        kind: Kind | None,
    ) -> None:
        self._period, self._topics, self._ids, self._areas = period, topics, citizens.ids, areas
        recent = _recent_window(citizens.with_topic)
        self.recent_since = moment(period.starts[recent])
        self._sizes = (citizens.posts + politicians.posts).sum(axis=1)
        citizens = Tally(
            self._ids, citizens.posts - excess.posts, citizens.everything - excess.everything
        )
        pooled = windows_to_pool(citizens.with_topic, period.width, FEWEST_POSTS)
        self.share_minutes, windows = pooled * period.width, len(period.starts)
        firsts = range(0, windows, pooled)
        # By the field of `api.Salience` that is their share.
        self._tallies = {
            "share": citizens.summed(lambda posts: posts.sum(-1)),
            "politician_share": politicians.summed(lambda posts: posts.sum(-1)),
            "earlier_share": citizens.summed(lambda posts: posts[..., :recent].sum(-1)),
            "recent_share": citizens.summed(lambda posts: posts[..., recent:].sum(-1)),
            "shares": citizens.summed(
                lambda posts: np.add.reduceat(posts, firsts, -1).repeat(pooled, -1)[..., :windows]
            ),
        }
        self._correction = correction
        self._posts = {name: self._corrected(tally) for name, tally in self._tallies.items()}
        self._totals = {name: _total(tally) for name, tally in self._tallies.items()}
        self.lists = self._ranked(kind)

    def of_listed(self, also: int | None) -> list[api.Salience]:
        wanted = {also, *(topic for topics in self.lists.values() for topic in topics)}
        return [self._of(topic) for id, topic in self._topics.all.items() if id in wanted]

    def _of(self, topic: StoredTopic) -> api.Salience:
        row = self._ids == topic.topic  # none, if the topic has no post in the period
        shares = {
            name: with_nulls(posts[row].sum(axis=0) / self._totals[name])
            for name, posts in self._posts.items()
        }
        areas = {label: share for story, label, share in self._areas if story == topic.topic}
        return api.Salience(
            **topic.described(), **shares, posts=self._sizes[row].sum(), areas=areas
        )

    def _corrected(self, tally: Tally) -> Array:
        ids, posts, everything = tally
        counts = self._correction(ids.tolist(), posts, everything) if self._correction else posts
        return np.asarray(np.minimum(counts, tally.with_topic))

    def _share(self, name: str) -> Floats:
        shares: Floats = self._posts[name] / self._totals[name]
        return shares

    def _ranked(self, kind: Kind | None) -> dict[str, list[int]]:
        period, sizes = self._period, self._sizes
        story, discovered = self._topics.watched(self._ids), self._topics.discovered(self._ids)
        listed = story & (discovered == (kind == "stories")) if kind else story

        then, now = self._tallies["earlier_share"], self._tallies["recent_share"]
        earlier, recent = then.posts, now.posts
        before, after = self._share("earlier_share"), self._share("recent_share")
        exposure = np.maximum(now.with_topic, 1) / np.maximum(then.with_topic, 1)
        ratio, z = growth(recent, earlier, exposure)
        rose = (ratio >= RISE) & (after > before) & (recent >= RISE_POSTS) & (z >= RISE_Z)

        topics = map(self._topics.all.get, self._ids.tolist())
        births = [(topic and topic.born_at) or 0 for topic in topics]
        age = period.until - np.array(births) / MINUTE
        new = discovered & (age > 0) & (age <= period.length * YOUNG) & (sizes >= FEWEST_POSTS)

        def top(chosen: Array, by: Array) -> list[int]:
            values = np.where(chosen, by, 0)
            order = np.argsort(-values, kind="stable")[:LISTED]
            return [int(self._ids[row]) for row in order if values[row] > 0]

        return {
            "largest": top(listed, self._posts["share"]),
            "agenda": top(
                listed, np.maximum(self._share("share"), self._share("politician_share"))
            ),
            "rising": top(story & rose, after - before),
            "newborn": top(new, recent + sizes / (sizes + 1)),  # size only breaks ties
        }


def _recent_window(posts: Ints) -> int:
    """Where the last part of the time that has posts begins."""
    active = np.flatnonzero(posts)
    if not len(active):
        return len(posts) - 1
    return int(max(active[-1] - max(round((active[-1] - active[0]) * RECENT), 1), 0))


def _total(tally: Tally) -> Floats:
    """NaN if too few to take a share of."""
    return np.where(tally.with_topic >= FEWEST_POSTS, tally.with_topic, np.nan)


def with_nulls(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
