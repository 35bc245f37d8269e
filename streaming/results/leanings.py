"""Which side was posting in a period.

The store's macros work out the figures, as they do for `windows`. Here the posts are read once for
all of them, and the scores come from memory.
"""

from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas import api
from ...schemas.arrays import Ints, numbers
from ..store.database import run
from ..store.files import Connection
from ..store.tally import group
from .periods import Period, any_sealed, moment, windows_to_pool
from .scores import FIGURES, Scores
from .selection import FEWEST_PEOPLE, Selection
from .sql import asking
from .timeline import Timeline
from .topics import Topics

# A period with more posts is read from a sample of its authors.
MOST_POSTS = 150_000
MOST_POSTS_STOPPED = 1_000_000  # with no ingest to make way for
LISTED_TOPICS = 50
WINDOW_POSTS = 2 * FEWEST_PEOPLE  # since some people post twice

_POSTS = """
    SELECT internal.minute_number(created_at) AS minute, topic, again, author, copied
    FROM internal.citizen_posts({since}, {until}, {sample}, areas_too := true) WHERE {where}
"""
_SELECTED = "SELECT count(*) FROM internal.citizen_posts({since}, {until}, 1) WHERE {where}"
_PARTS = """
    WITH dated AS (
        SELECT
            internal.moment(start) AS start, if({by_topic}, topic, NULL) AS topic,
            author, posts, score, error, estimate, odds
        FROM posters
    ), sums AS (
        FROM internal.binned('dated')
    )
    FROM internal.with_sealed('sums', {minutes}, {since}, {until}, {by_topic}, {sample})
    WHERE topic IS DISTINCT FROM -1  -- posts that are too short to have one
        AND (part = 0 OR {with_sealed})  -- no post can be picked out of a sealed window
"""
_BINS = """
    SELECT *, posts / sum(posts) OVER (PARTITION BY start, topic) AS share_of_posts
    FROM internal.distribution('parts')
    ORDER BY start, topic, low
"""
_FIGURES = (files(__package__) / "leanings.sql").read_text("utf-8")


class Leanings:
    """A period's figures, either of everyone or of every topic, read once for all viewers."""

    def __init__(
        self,
        cursor: Connection,
        scores: Scores,
        timeline: Timeline,
        period: Period,
        by_topic: bool,
        most_posts: int,
        selection: Selection | None = None,
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Ideology]()
        self._merges = Topics(asking(cursor)) if by_topic else None
        where, size = "true", timeline.count(period.since, period.until)
        if selection:
            where = selection.where
            size = run(cursor, period.fill(_SELECTED, where=where))[0][0].as_py()
        self._sample = sample = sample_for(size, most_posts)
        whole = replace(period, width=period.length)
        # A comparison with a period that was mostly not observed would mislead.
        first = max(timeline.first, selection.since or 0) if selection else timeline.first
        compared = first <= period.since - period.length // 2
        with_previous = replace(whole, since=period.since - period.length) if compared else whole
        under_topics = _scored_posts(cursor, scores, with_previous, sample, where)
        once = under_topics.filter(~numbers(under_topics["again"]))

        def sums(period: Period, by_topic: bool, widths: Ints | None = None) -> pa.Table:
            sql = period.fill(_PARTS, by_topic=by_topic, sample=sample, with_sealed=not selection)
            posts = under_topics if by_topic else once
            return run(cursor, sql, posters=_posters(posts, period, by_topic, widths))

        def figures(parts: pa.Table) -> pa.Table:
            return leanings_of(cursor, parts, sample)

        self._widths: dict[int | None, int] = {}
        widths = None
        if selection or not any_sealed(asking(cursor)):  # sealed windows have widths of their own
            self._widths, widths = _widths(under_topics if by_topic else once, period, by_topic)
        wholes = sums(with_previous, by_topic)
        self._windows, self._wholes = figures(sums(period, by_topic, widths)), figures(wholes)
        self._bins = run(cursor, _BINS, parts=wholes)
        topics = self._wholes if by_topic else figures(sums(whole, by_topic=True))
        present = topics.filter(pc.field("start") == moment(period.since))
        self._topics = present.sort_by([("scored_posts", "descending")])

    def about(self, topic: int | None) -> api.Ideology:
        topic = self._merges.current(topic) if self._merges else topic
        if topic not in self._replies:
            period = self._period
            overall, bins = self._whole(topic, period.since)
            previous, previous_bins = self._whole(topic, period.since - period.length)
            self._replies[topic] = api.Ideology(
                period=replace(period, width=self._widths.get(topic, period.width)).reply(),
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


def leanings_of(cursor: Connection, parts: pa.Table, sample: float) -> pa.Table:
    """The fields of `api.Leaning`, for each window and topic that has enough people."""
    return run(cursor, _FIGURES.format(sample=sample, fewest=FEWEST_PEOPLE), parts=parts)


def sample_for(posts: int, most: int) -> float:
    """A power of two, so that the same people stay in the sample while the posts grow.

    >>> sample_for(1000, most=1000), sample_for(3000, most=1000)
    (1.0, 0.25)
    """
    return 0.5 ** (max(posts - 1, 0) // most).bit_length()


def _scored_posts(
    cursor: Connection, scores: Scores, period: Period, sample: float, where: str
) -> pa.Table:
    """The posts of those with enough evidence, each with its author's `FIGURES`."""
    posts = run(cursor, period.fill(_POSTS, sample=sample, where=where))
    scores.catch_up(cursor)
    places, found = scores.of(numbers(posts["author"]))
    posts = posts.take(places)
    for name in FIGURES:
        posts = posts.append_column(name, [found[name]])
    return posts


def _widths(posts: pa.Table, period: Period, by_topic: bool) -> tuple[dict[int | None, int], Ints]:
    """Windows wide enough to hold some people: by topic or for `None`, and for each post."""
    ids, rows = np.unique(numbers(posts["topic"]) * by_topic, return_inverse=True)
    windows = (numbers(posts["minute"]) - period.since) // period.width
    size, inside = len(period.starts), windows >= 0
    counts = np.bincount((rows * size + windows)[inside], minlength=len(ids) * size)
    pooled = [windows_to_pool(own, period.width, WINDOW_POSTS) for own in counts.reshape(-1, size)]
    widths = period.width * np.array(pooled, np.int64)
    topics = ids.tolist() if by_topic else [None]
    return dict(zip(topics, widths.tolist(), strict=False)), widths[rows]


def _posters(posts: pa.Table, period: Period, by_topic: bool, widths: Ints | None) -> pa.Table:
    """A row for each person who did more than paste, in each window and if asked each topic."""
    minutes = numbers(posts["minute"])
    starts = minutes - (minutes - period.since) % (period.width if widths is None else widths)
    posts = posts.append_column("start", [starts]).filter(minutes >= period.since)
    posters, firsts = group(
        posts, ["start", "author", "topic"] if by_topic else ["start", "author"]
    )
    wrote = np.bincount(posters, ~numbers(posts["copied"])) > 0
    return posts.take(firsts[wrote]).append_column("posts", [np.bincount(posters)[wrote]])


def _rows(table: pa.Table, topic: int | None) -> list[Any]:
    chosen = table if topic is None else table.filter(pc.field("topic") == topic)
    return list(chosen.to_pylist())
