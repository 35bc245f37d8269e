"""Everything that a report takes from the database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...streaming.grouping import numbers
from ..querying import query
from .period import EPOCH, MINUTE, Period, window_width
from .words import WordMatrix, read_words

STRAYS = 0.001  # the share of posts, at either end, that may be wrongly dated

_MINUTES = """
    SELECT minute, sum(posts)::BIGINT AS posts FROM internal.minutes
    WHERE internal.within(minute, ?, ?) GROUP BY minute HAVING sum(posts) > 0 ORDER BY minute
"""
_VOLUME = "SELECT start, topic, role, party, platform, posts FROM volume(?, ?, ?) ORDER BY ALL"
# Rounded, because the last digits of a parallel sum differ from one reading to the next.
_LEANINGS = """
    SELECT start, topic, scored_authors, scored_posts, left_share,
        round(ideology, 9) AS ideology, round(se, 9) AS se
    FROM topic_windows(?, ?, ?) ORDER BY start, topic
"""
_IN_TURN = """
    SELECT coalesce(max(earliest) > min(latest), false) FROM (
        SELECT min(serial) AS earliest, max(serial) AS latest FROM internal.posts
        WHERE internal.within(created_at, ?, ?) GROUP BY role, platform HAVING count(*) >= 100
    )
"""
_TOPICS = """
    SELECT topic, current, topic_label, known, NOT known AND born_at IS NULL AND top_words = ''
    FROM internal.named_topics ORDER BY topic
"""


class Timeline(NamedTuple):
    since: datetime  # the first minute with a post
    until: datetime  # the end of the last
    width: timedelta
    starts: list[datetime]  # of the windows worth plotting


class StoredTopic(NamedTuple):
    topic: int
    current: int  # itself, or what it has merged into
    label: str
    known: bool
    residual: bool  # it holds the posts that fit no topic


@dataclass(frozen=True)
class Readings:
    timeline: Timeline
    volume: pa.Table
    words: WordMatrix
    leanings: list[dict[str, Any]]  # by topic
    make_up: list[dict[str, Any]]  # by window and topic
    topics: list[StoredTopic]
    gaps: int  # outages that touch the period
    in_turn: bool  # one corpus had all been streamed before another began


def read(db: Path, period: Period) -> Readings | None:
    """`None` if the period has no posts."""
    period = period.widened(MINUTE)
    minutes = query(_MINUTES, db, period)
    if not len(minutes):
        return None
    timeline = _timeline(minutes, period.since or EPOCH)
    since, until = timeline.since, timeline.until
    windows = [_interval(timeline.width), period.since, until]
    gaps = query(
        "SELECT count(*) FROM gaps WHERE ended_at > ? AND started_at < ?", db, [since, until]
    )
    return Readings(
        timeline,
        query(_VOLUME, db, windows),
        read_words(db, ["topic", "role", "party", "platform", "side"], Period(since, until)),
        query(_LEANINGS, db, [_interval(until - since), since, until]).to_pylist(),
        query(_LEANINGS, db, windows).to_pylist(),
        # Last, so that on a live database it has every topic that the others name.
        [*map(StoredTopic, *query(_TOPICS, db).to_pydict().values())],
        gaps[0][0].as_py(),
        query(_IN_TURN, db, [since, until])[0][0].as_py(),
    )


def _timeline(minutes: pa.Table, origin: datetime) -> Timeline:
    def moment(row: int) -> datetime:
        return EPOCH + timedelta(microseconds=minutes["minute"][row].value)

    since, last = moment(0), moment(-1)
    reached = numbers(minutes["posts"]).cumsum()
    strays = int(reached[-1] * STRAYS)
    early, late = map(moment, np.searchsorted(reached, [strays + 1, reached[-1] - strays]).tolist())
    if late - early >= (last - since) / 2:
        early, late = since, last
    width = window_width(late - early)
    places = range((early - origin) // width, (late - origin) // width + 1)
    return Timeline(since, last + MINUTE, width, [origin + place * width for place in places])


def _interval(width: timedelta) -> str:
    return f"{width // MINUTE} minutes"
