"""Everything that a report takes from the database."""

import json
import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.times import from_microseconds
from ..store.breakdowns import BREAKDOWNS
from .periods import Bounds, any_sealed, minutes, moment, window_width
from .sql import Ask
from .timeline import Timeline, read_gaps, read_timeline
from .topics import Correction, StoredTopic, Topics
from .voice import read_tracker_report
from .words import Stream, WordMatrix, read_words

_VOLUME = """
    SELECT start, topic, area, role, party, platform, posts, excess
    FROM volume('{minutes} minutes', {since}, {until}) ORDER BY ALL
"""
# Rounded, because the last digits of a parallel sum differ from one reading to the next.
_LEANINGS = """
    SELECT start, {topic} AS topic, scored_authors, scored_posts, left_share, left_share_per_post,
        round(ideology, 9) AS ideology, round(se, 9) AS se,
        round(ideology_per_post, 9) AS ideology_per_post, round(se_per_post, 9) AS se_per_post
    FROM {windows}('{minutes} minutes', {since}, {until}) ORDER BY start, topic
"""
_IN_TURN = """
    SELECT coalesce(max(earliest) > min(latest), false) FROM (
        SELECT min(serial) AS earliest, max(serial) AS latest FROM internal.posts
        WHERE internal.within(created_at, {since}, {until})
        GROUP BY role, platform HAVING count(*) >= 100
    )
"""
_UNSEALED = """
    SELECT (internal.fact('identities') ->> '$') = 'none' AND (
        SELECT coalesce(sum(posts), 0) FROM internal.sealed
        WHERE minutes = 1 AND topic IS NULL AND axis IS NULL
            AND internal.within(start, {since}, {until})
    ) < (
        SELECT coalesce(sum(posts), 0) FROM internal.minutes
        WHERE role < 2 AND internal.within(minute, {since}, {until})
    )
"""
_CORPORA = """
    SELECT list(minute ORDER BY minute) AS minutes, list(posts ORDER BY minute) AS posts
    FROM (
        SELECT role, platform, internal.minute_number(minute) AS minute, sum(posts)::BIGINT AS posts
        FROM internal.minutes AS cells WHERE internal.within(cells.minute, {since}, {until})
        GROUP BY ALL HAVING sum(posts) > 0
    )
    GROUP BY role, platform
"""
_FACTS = "SELECT name, value::VARCHAR FROM internal.facts"


class Span(NamedTuple):
    """A corpus's stretch without its stray dates, in minutes since 1970."""

    first: int
    end: int
    posts: int


class Windows(NamedTuple):
    since: datetime  # the first minute with a post
    until: datetime  # the end of the last
    width: timedelta
    starts: list[datetime]  # of those worth plotting


@dataclass(frozen=True)
class Readings:
    timeline: Windows
    volume: pa.Table
    words: WordMatrix
    leanings: list[dict[str, Any]]  # of all citizens, with no topic, and then by topic
    make_up: list[dict[str, Any]]  # by window and topic
    topics: list[StoredTopic]
    correction: Correction
    trackers: dict[str, list[dict[str, Any]]]  # by table
    gaps: int  # outages that touch the period
    in_turn: bool  # one corpus had all been streamed before another began
    unsealed: bool  # some posts' authors are known only to the run's memory, or were lost with it


def read_report(ask: Ask, stream: Stream, bounds: Bounds) -> Readings | None:
    """`None` if the period has no posts."""
    bounds = bounds.widened(timedelta(minutes=1))
    timeline = read_timeline(ask, within=bounds)
    if not len(timeline.minutes):
        return None
    windows = _windows(timeline, bounds, any_sealed(ask))
    posted, width = Bounds(windows.since, windows.until), windows.width // timedelta(minutes=1)
    # An open end goes out to midnight: a window that is cut short has no sealed figures.
    days = posted.widened(timedelta(days=1))
    first, last = (
        bounds.since or days.since or windows.since,
        bounds.until or days.until or windows.until,
    )
    whole, length = Bounds(first, last), (last - first) // timedelta(minutes=1)
    return Readings(
        timeline=windows,
        volume=ask(Bounds(bounds.since, windows.until).fill(_VOLUME, minutes=width)),
        words=read_words(ask, stream, [*BREAKDOWNS, "side"], posted),
        leanings=_leanings(ask, whole, length, False) + _leanings(ask, whole, length, True),
        make_up=_leanings(ask, Bounds(bounds.since, last), width, True),
        trackers=read_tracker_report(ask, whole, Bounds(bounds.since, last), width),
        # After those, so that on a live database it has every topic that they name.
        topics=[*Topics(ask).all.values()],
        correction=Correction(ask),
        gaps=sum(
            from_microseconds(gap.until) > windows.since
            and from_microseconds(gap.since) < windows.until
            for gap in read_gaps(ask)
        ),
        in_turn=ask(posted.fill(_IN_TURN))[0][0].as_py(),
        unsealed=ask(posted.fill(_UNSEALED))[0][0].as_py(),
    )


def read_spans(ask: Ask, bounds: Bounds) -> list[Span]:
    """When each role posted on each platform."""
    spans = []
    for corpus in ask(bounds.widened(timedelta(minutes=1)).fill(_CORPORA)).to_pylist():
        found, posts = np.array(corpus["minutes"]), np.array(corpus["posts"])
        timeline = Timeline.of(found, posts, None, math.inf)
        spans.append(Span(timeline.first, timeline.end, int(posts.sum())))
    return spans


def read_setup(ask: Ask) -> dict[str, Any]:
    """What the run was started with, under the names of its settings."""
    stored = {
        name: json.loads(value)
        for name, value in zip(*ask(_FACTS).to_pydict().values(), strict=True)
    }
    stored["text"].pop("stop_words")  # too many to print
    setup = {name: stored[name] for name in ("model", "identities", "min_terms", "min_links")}
    setup |= {name: stored[name] for name in ("updates", "edition") if name in stored}
    for section in ("text", "topics"):
        setup |= {f"{section}.{name}": value for name, value in stored[section].items()}
    return setup


def _leanings(ask: Ask, bounds: Bounds, width: int, by_topic: bool) -> list[dict[str, Any]]:
    topic, windows = ("topic", "topic_windows") if by_topic else ("NULL", "windows")
    sql = bounds.fill(_LEANINGS, topic=topic, windows=windows, minutes=width)
    return list(ask(sql).to_pylist())


def _windows(timeline: Timeline, bounds: Bounds, sealed: bool) -> Windows:
    since, last = timeline.minutes[[0, -1]].tolist()
    early, late = max(timeline.first, since), max(timeline.end - 1, since)
    width, origin = window_width(late - early, sealed), int(minutes(bounds.since or moment(0)))
    starts = range(early - (early - origin) % width, late + 1, width)
    return Windows(
        moment(since), moment(last + 1), timedelta(minutes=width), [*map(moment, starts)]
    )
