"""Everything that a report takes from the database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.times import DAY, EPOCH, MINUTE, from_microseconds
from ...streaming.grouping import numbers
from ..querying import query
from ..windows import ANY_SEALED, LEFT_SHARES_PER_POST, window_width
from .period import Period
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
        round(ideology, 9) AS ideology, round(se, 9) AS se,
        round(ideology_per_post, 9) AS ideology_per_post, round(se_per_post, 9) AS se_per_post
    FROM topic_windows(?, ?, ?) ORDER BY start, topic
"""
_LEFT_SHARES = LEFT_SHARES_PER_POST.format("?, ?, ?, by_topic := true")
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
    timeline = _timeline(minutes, period.since or EPOCH, query(ANY_SEALED, db)[0][0].as_py())
    since, until = timeline.since, timeline.until
    windows = [_interval(timeline.width), period.since, until]
    # An open end goes out to midnight: a window that is cut short has no sealed figures.
    days = Period(since, until).widened(DAY)
    first, last = period.since or days.since or since, period.until or days.until or until
    gaps = query(
        "SELECT count(*) FROM gaps WHERE ended_at > ? AND started_at < ?", db, [since, until]
    )
    return Readings(
        timeline,
        query(_VOLUME, db, windows),
        read_words(db, ["topic", "role", "party", "platform", "side"], Period(since, until)),
        _leanings(db, last - first, first, last),
        _leanings(db, timeline.width, period.since, last),
        # Last, so that on a live database it has every topic that the others name.
        [*map(StoredTopic, *query(_TOPICS, db).to_pydict().values())],
        gaps[0][0].as_py(),
        query(_IN_TURN, db, [since, until])[0][0].as_py(),
    )


def _leanings(
    db: Path, width: timedelta, since: datetime | None, until: datetime
) -> list[dict[str, Any]]:
    windows = [_interval(width), since, until]
    cells = query(_LEANINGS, db, windows).to_pylist()
    uncounted = any(cell["scored_posts"] and cell["ideology"] is None for cell in cells)
    rows = query(_LEFT_SHARES, db, windows).to_pylist() if uncounted else []
    left = {(row["start"], row["topic"]): row["share"] for row in rows}
    return [
        cell | {"left_share_per_post": left.get((cell["start"], cell["topic"]))} for cell in cells
    ]


def _timeline(minutes: pa.Table, origin: datetime, sealed: bool) -> Timeline:
    def moment(row: int) -> datetime:
        return from_microseconds(minutes["minute"][row].value)

    since, last = moment(0), moment(-1)
    reached = numbers(minutes["posts"]).cumsum()
    strays = int(reached[-1] * STRAYS)
    early, late = map(moment, np.searchsorted(reached, [strays + 1, reached[-1] - strays]).tolist())
    if late - early >= (last - since) / 2:
        early, late = since, last
    width = window_width((late - early) / MINUTE, sealed) * MINUTE
    places = range((early - origin) // width, (late - origin) // width + 1)
    return Timeline(since, last + MINUTE, width, [origin + place * width for place in places])


def _interval(width: timedelta) -> str:
    return f"{width // MINUTE} minutes"
