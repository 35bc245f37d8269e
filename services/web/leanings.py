"""Which side was posting in a period."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas import api
from ...streaming.store.files import Connection
from ..windows import LEFT_SHARES_PER_POST
from .periods import Period, moment
from .queries import named, select
from .timeline import Timeline

# A period with more posts is read from a sample of its authors.
MOST_POSTS = 150_000
MOST_POSTS_STOPPED = 1_000_000  # with no ingest to make way for
LISTED_TOPICS = 50

_ARGUMENTS = "$width, since := $since, until := $until, sample := $sample"
_WINDOWS = f"FROM windows({_ARGUMENTS})"
_TOPICS = f"FROM topic_windows({_ARGUMENTS})"
_BINS = f"""
    SELECT *, posts / sum(posts) OVER (PARTITION BY start, topic) AS share_of_posts
    FROM ideology_distribution({_ARGUMENTS}, by_topic := $by_topic) ORDER BY start, topic, low
"""
_LEFT_SHARES = LEFT_SHARES_PER_POST.format(f"{_ARGUMENTS}, by_topic := $by_topic")


class Leanings:
    """A period's figures, either of everyone or of every topic, read once for all viewers."""

    def __init__(
        self, cursor: Connection, timeline: Timeline, period: Period, by_topic: bool, most: int
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Ideology]()
        whole = replace(period, width=period.length)
        # A comparison with a period that was mostly not observed would mislead.
        compared = timeline.first <= period.since - period.length // 2
        pair = replace(whole, since=period.since - period.length) if compared else whole
        self._sample = sample_for(timeline.count(period.since, period.until), most)

        def read(sql: str, period: Period, **more: Any) -> pa.Table:
            return select(cursor, sql, **period.parameters(), sample=self._sample, **more)

        def figures(by_topic: bool, period: Period) -> pa.Table:
            source = _TOPICS if by_topic else _WINDOWS
            table = read(f"WITH figures AS ({source}) {named('leanings')}", period)
            if not table["left_share"].null_count:
                return table
            rows = read(_LEFT_SHARES, period, by_topic=by_topic).to_pylist()
            left = {(row["start"], row["topic"]): row["share"] for row in rows}
            shares = [left.get((row["start"], row.get("topic"))) for row in table.to_pylist()]
            return table.append_column("left_share_per_post", pa.array(shares, pa.float64()))

        self._windows = figures(by_topic, period)
        self._wholes = figures(by_topic, pair)
        self._bins = read(_BINS, pair, by_topic=by_topic)
        topics = self._wholes if by_topic else figures(True, whole)
        present = topics.filter(pc.field("start") == moment(period.since))
        self._topics = present.sort_by([("scored_posts", "descending")])

    def about(self, topic: int | None) -> api.Ideology:
        if topic not in self._replies:
            period = self._period
            overall, bins = self._whole(topic, period.since)
            previous, previous_bins = self._whole(topic, period.since - period.length)
            self._replies[topic] = api.Ideology(
                period=period.reply(),
                topic=topic,
                sample=self._sample,
                overall=overall,
                distribution=bins,
                previous=previous,
                previous_distribution=previous_bins,
                windows=_rows(self._windows, topic),
                topics=self._listed(topic),
            )
        return self._replies[topic]

    def _listed(self, topic: int | None) -> list[Any]:
        largest, rest = self._topics.slice(0, LISTED_TOPICS), self._topics.slice(LISTED_TOPICS)
        return _rows(largest, None) + (_rows(rest, topic) if topic is not None else [])

    def _whole(self, topic: int | None, since: int) -> tuple[Any, list[Any]]:
        figures, bins = (
            [row for row in _rows(table, topic) if row["start"] == moment(since)]
            for table in (self._wholes, self._bins)
        )
        return (figures[0], bins) if figures else (None, [])


def sample_for(posts: int, most: int) -> float:
    """A power of two, so that the same people stay in the sample while the posts grow.

    >>> sample_for(1000, most=1000), sample_for(3000, most=1000)
    (1.0, 0.25)
    """
    return 0.5 ** (max(posts - 1, 0) // most).bit_length()


def _rows(table: pa.Table, topic: int | None) -> list[Any]:
    chosen = table if topic is None else table.filter(pc.field("topic") == topic)
    return list(chosen.to_pylist())
