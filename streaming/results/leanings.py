"""Which side was posting in a period.

The posts are read once, and summed here with the scores from memory. The store's macros turn the
sums into figures, as they do for `windows`.
"""

from dataclasses import replace
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.hashing import KeyTable
from ...models.compiled.kernels import bare, inline
from ...models.topics import UNASSIGNED
from ...schemas import api
from ...schemas.arrays import Floats, Indices, Ints, numbers, with_columns
from ...schemas.batches import TIME
from ..clock import MINUTE
from ..store.database import run
from ..store.files import Connection
from .periods import Period, any_sealed, moment, windows_to_pool
from .sample import SampledPosts, sample_for
from .scores import Scores
from .selection import FEWEST_PEOPLE, WITHIN, Selection
from .sql import asking
from .timeline import Timeline
from .topics import Merges

# A period with more posts is read from a sample of its authors.
MOST_POSTS = 150_000
MOST_POSTS_STOPPED = 1_000_000  # with no ingest to make way for
LISTED_TOPICS = 50
WINDOW_POSTS = 2 * FEWEST_PEOPLE  # since some people post twice

BINS = 24  # each a quarter of a unit wide
SUMS = (
    *("authors", "posts", "sum_x", "sum_xx", "sum_error", "sum_posts_x", "sum_posts_posts"),
    *("sum_lean", "sum_lean_lean", "sum_posts_lean", "sum_posts_lean_lean"),
)

_CITIZENS = f"{WITHIN} AND politician < 0 AND author <= internal.last_sampled({{sample}})"
_WITH_SEALED = """
    FROM internal.with_sealed('sums', {minutes}, {since}, {until}, {by_topic}, {sample})
    WHERE topic IS DISTINCT FROM -1  -- posts that are too short to have one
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
        sampled: SampledPosts,
        timeline: Timeline,
        period: Period,
        by_topic: bool,
        most_posts: int,
        selection: Selection | None = None,
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Ideology]()
        self._merges = Merges(asking(cursor))
        size, chosen = timeline.count(period.since, period.until), selection or Selection()
        if selection:
            size = selection.size(cursor, period.fill(_CITIZENS, sample=1), most_posts)
        self._sample = sample = sample_for(size, most_posts)
        whole = replace(period, width=period.length)
        # A comparison with a period that was mostly not observed would mislead.
        compared = max(timeline.first, chosen.since or 0) <= period.since - period.length // 2
        with_previous = replace(whole, since=period.since - period.length) if compared else whole
        rows = chosen.rows(
            cursor,
            "author, created_at, topic, area, (NOT copied)::TINYINT AS wrote",
            with_previous.fill(_CITIZENS, sample=sample),
            sampled.source(cursor, sample),
        )
        table = pa.concat_batches(rows)
        scores.catch_up(cursor)
        once, under_topics = _scored_posts(table, scores, self._merges)
        sealed = not selection and any_sealed(asking(cursor))  # no post can be picked out of one

        def parts(posts: _Posts, period: Period, pooled: Ints | None = None) -> pa.Table:
            sums = posts.sums(period, pooled, fewest=1 if sealed else FEWEST_PEOPLE)
            if posts is once:
                sums = with_columns(sums, {"topic": pa.nulls(len(sums), pa.int32())})
            if sealed:
                sql = period.fill(_WITH_SEALED, by_topic=posts is not once, sample=sample)
                return run(cursor, sql, sums=sums)
            own = {"part": np.zeros(len(sums), np.uint64), "share": np.full(len(sums), sample)}
            return with_columns(sums, own)

        posts = under_topics if by_topic else once
        self._pooled = None if sealed else posts.to_pool(period)  # sealed windows have set widths
        series = [parts(posts, period, self._pooled), wholes := parts(posts, with_previous)]
        series += [] if by_topic else [parts(under_topics, whole)]
        self._windows, self._wholes, *topics = _leanings_of_each(cursor, series, sample)
        self._bins = run(cursor, _BINS, parts=wholes)
        present = (topics or [self._wholes])[0].filter(pc.field("start") == moment(period.since))
        self._topics = present.sort_by([("scored_posts", "descending")])

    def about(self, topic: int | None) -> api.Ideology:
        topic = self._merges.current(topic)
        if topic not in self._replies:
            period = self._period
            overall, bins = self._whole(topic, period.since)
            previous, previous_bins = self._whole(topic, period.since - period.length)
            self._replies[topic] = api.Ideology(
                period=replace(period, width=self._width(topic or 0)).reply(),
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

    def _width(self, topic: int) -> int:
        if self._pooled is None or not 0 <= topic < len(self._pooled):
            return self._period.width
        return self._period.width * int(self._pooled[topic])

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


def _leanings_of_each(cursor: Connection, series: list[pa.Table], sample: float) -> list[pa.Table]:
    """In one query, since it takes longer to plan than to run."""
    parts = pa.concat_tables(series, promote_options="permissive")
    numbered = np.arange(len(series)).repeat([*map(len, series)])
    starts = pc.make_struct(numbered, parts["start"], field_names=["series", "start"])
    found = leanings_of(cursor, with_columns(parts, {"start": starts}), sample)
    numbered, starts = found["start"].flatten()
    found = with_columns(found, {"start": starts})
    return [found.filter(numbers(numbered) == number) for number in range(len(series))]


class _Posts(NamedTuple):
    """Those of people with enough evidence."""

    people: Floats  # a row for each: score, estimate, error and lean
    voices: Indices  # twice the person's row, and one more unless the post is a copy
    minutes: Ints
    topics: Indices  # all 0, for everything together

    def to_pool(self, period: Period) -> Ints:
        """By topic, how many windows to join for them to hold some people."""
        inside, size = self.minutes >= period.since, len(period.starts)
        topics = self.topics.compress(inside)
        windows = (self.minutes.compress(inside) - period.since) // period.width
        # Thousands of topics are too thin for any width. Row 0, with one post, stands for them.
        sizes = np.bincount(topics, minlength=self.topics.max(initial=0) + 1)
        rows = np.cumsum(sizes >= WINDOW_POSTS) * (sizes >= WINDOW_POSTS)
        counts = np.bincount(rows.take(topics) * size + windows, minlength=(rows.max() + 1) * size)
        counts[:size] = np.arange(size) == 0
        pooled = windows_to_pool(counts.reshape(-1, size), period.width, WINDOW_POSTS)
        return np.where(sizes > 0, pooled.take(rows), 1)

    def sums(self, period: Period, pooled: Ints | None, fewest: int) -> pa.Table:
        """As `internal.binned`, for each window and topic with so many people who wrote."""
        keys, size = np.empty(len(self.voices), np.int64), len(period.starts)
        pooled = np.ones(self.topics.max(initial=0) + 1, np.int64) if pooled is None else pooled
        about = period.since, period.width, size, pooled
        keys = keys[: _keys(self.voices, self.minutes, self.topics, *about, keys)]
        keys.sort()
        sums = np.empty((len(keys) + BINS, len(SUMS) + 2))
        cells, bins, *columns = sums[: _binned(keys, self.people, fewest, sums)].T.copy()
        topics, windows = np.divmod(cells.astype(np.int32), size)
        starts = (period.since + windows.astype(np.int64) * period.width) * MINUTE
        columns[:2] = [counts.astype(np.int64) for counts in columns[:2]]
        return pa.table(
            {"start": pa.array(starts, TIME), "topic": topics, "bin": bins.astype(np.int8)}
            | dict(zip(SUMS, columns, strict=True))
        )


def _scored_posts(rows: pa.RecordBatch, scores: Scores, merges: Merges) -> tuple[_Posts, _Posts]:
    """Each post once; and under its topic, and that of a story again under its area."""
    authors = numbers(rows["author"])
    persons, firsts = KeyTable(len(authors)).meet(authors)
    found = scores.of(authors.take(firsts))
    figures = found["score"], found["estimate"], found["error"], np.tanh(found["odds"] / 2)
    people, scored = np.column_stack(figures), ~np.isnan(found["score"]).take(persons)
    voices, minutes = 2 * persons + numbers(rows["wrote"]), numbers(rows["created_at"]) // MINUTE

    def posts(topics: Indices, places: Ints) -> _Posts:
        own = voices.take(places, mode="wrap"), minutes.take(places, mode="wrap")
        return _Posts(people, *own, topics.take(places))

    under = np.concatenate(merges.under(numbers(rows["topic"]), numbers(rows["area"])))
    once = posts(np.zeros_like(persons), np.flatnonzero(scored))
    return once, posts(under, np.flatnonzero(np.tile(scored, 2) & (under != UNASSIGNED)))


@bare
def _keys(
    voices: Indices,
    minutes: Ints,
    topics: Indices,
    since: int,
    width: int,
    windows: int,
    pooled: Ints,
    keys: Ints,
) -> int:
    """For each post of the period, its topic and window in the high half, and its voice."""
    kept = 0
    for post in range(len(voices)):
        if minutes[post] >= since:
            joined = pooled[topics[post]]
            window = (minutes[post] - since) // (width * joined) * joined
            keys[kept] = (topics[post] * windows + window) << 32 | voices[post]
            kept += 1
    return kept


@bare
def _binned(keys: Ints, people: Floats, fewest: int, sums: Floats) -> int:
    """From sorted keys, rows of a cell, a bin and the `SUMS`. Returns how many."""
    rows = end = 0
    while end < len(keys):
        first, cell, wrote = end, keys[end] >> 32, 0
        while end < len(keys) and keys[end] >> 32 == cell:
            wrote += _ends_a_writer(keys, end)
            end += 1
        if wrote < fewest:
            continue
        sums[rows : rows + BINS] = 0
        posts = 0
        for at in range(first, end):
            posts = posts + 1 if at > first and keys[at] >> 1 == keys[at - 1] >> 1 else 1
            if _ends_a_writer(keys, at):
                person = (keys[at] & 0xFFFFFFFF) >> 1
                x, error, lean = people[person, 1], people[person, 2], people[person, 3]
                bin = int(min(max(np.floor(people[person, 0] * 4) + BINS // 2, 0), BINS - 1))
                k = float(posts)
                of_score = 1.0, k, x, x * x, error * error, k * x, k * k
                of_lean = lean, lean * lean, k * lean, k * lean * lean
                for column, value in enumerate(of_score + of_lean):
                    sums[rows + bin, 2 + column] += value
        begin = rows
        for bin in range(BINS):
            if sums[begin + bin, 2]:
                sums[rows, 0], sums[rows, 1] = cell, bin - BINS // 2
                for column in range(2, sums.shape[1]):
                    sums[rows, column] = sums[begin + bin, column]
                rows += 1
    return rows


@inline
def _ends_a_writer(keys: Ints, at: int) -> bool:
    """Whether this is someone's last post in a cell, and they did more than paste there."""
    return bool(keys[at] & 1) and (at + 1 == len(keys) or keys[at + 1] != keys[at])


def _rows(table: pa.Table, topic: int | None) -> list[Any]:
    chosen = table if topic is None else table.filter(pc.field("topic") == topic)
    return list(chosen.to_pylist())
