"""How much was posted in a period, and about what."""

import numpy as np

from ...schemas import api
from ...schemas.arrays import Ints, numbers
from ...streaming.store.database import run
from ...streaming.store.files import Connection
from .periods import Period, moment
from .queries import named
from .salience import Salience
from .timeline import Outage, Timeline
from .topics import read_heirs

LEAST_OBSERVED = 1 / 3  # of a window, for it to have a rate

_TOPICS = """
    SELECT topic, topic_label AS label, known, top_words, born_at FROM internal.named_topics
"""


class Counts:
    """A period's posts by topic and window, read once for everyone who looks at it."""

    def __init__(self, cursor: Connection, timeline: Timeline, period: Period) -> None:
        self._period, self._replies = period, dict[int | None, api.Activity]()
        self._heirs = read_heirs(cursor)
        rows, gaps = (run(cursor, named(query, period)) for query in ("counts", "gaps"))

        windows = (numbers(rows["start"]) - period.since) // period.width
        ids, topics = np.unique(numbers(rows["topic"]), return_inverse=True)
        citizens, politicians = np.zeros((2, len(ids), len(period.starts)), int)
        citizens[topics, windows] = numbers(rows["citizens"])
        politicians[topics, windows] = numbers(rows["politicians"])
        self._ids, self._posts, self._politicians = ids, citizens + politicians, politicians
        self._covered = int(numbers(rows["covered"]).sum())
        kept = ids >= 0  # shares are of the posts that have a topic
        self._salience = Salience(
            period, run(cursor, _TOPICS), ids[kept], citizens[kept], politicians[kept]
        )

        self._lost = int(numbers(gaps["lost"]).sum())
        recorded = [Outage(**gap) for gap in gaps.drop_columns("lost").to_pylist()]
        self._outages = timeline.outages(period, recorded)
        self._observed_minutes, self._observed_posts = timeline.observed(period, self._outages)

    def about(self, topic: int | None) -> api.Activity:
        topic = self._heirs.get(topic, topic)
        if topic not in self._replies:
            self._replies[topic] = self._reply(topic)
        return self._replies[topic]

    def _reply(self, topic: int | None) -> api.Activity:
        chosen = slice(None) if topic is None else self._ids == topic
        posts, all_posts = self._posts[chosen].sum(axis=0), self._posts.sum(axis=0)
        return api.Activity(
            period=self._period.reply(),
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
            recent_since=self._salience.recent_since,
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
