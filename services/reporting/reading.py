"""Everything that a report takes from the database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import numbers
from ...schemas.times import DAY, EPOCH, MINUTE, from_microseconds
from ..querying import query
from ..windows import ANY_SEALED, window_width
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
    SELECT start, {topic} AS topic, scored_authors, scored_posts, left_share, left_share_per_post,
        round(ideology, 9) AS ideology, round(se, 9) AS se,
        round(ideology_per_post, 9) AS ideology_per_post, round(se_per_post, 9) AS se_per_post
    FROM {windows}(?, ?, ?) ORDER BY start, topic
"""
_BY_TOPIC = _LEANINGS.format(topic="topic", windows="topic_windows")
_OF_ALL = _LEANINGS.format(topic="NULL", windows="windows")
_IN_TURN = """
    SELECT coalesce(max(earliest) > min(latest), false) FROM (
        SELECT min(serial) AS earliest, max(serial) AS latest FROM internal.posts
        WHERE internal.within(created_at, ?, ?) GROUP BY role, platform HAVING count(*) >= 100
    )
"""
_UNSEALED = """
    SELECT (internal.fact('identities') ->> '$') = 'none' AND (
        SELECT coalesce(sum(posts), 0) FROM internal.sealed
        WHERE minutes = 1 AND topic IS NULL AND internal.within(start, $1, $2)
    ) < (
        SELECT coalesce(sum(posts), 0) FROM internal.minutes
        WHERE role < 2 AND internal.within(minute, $1, $2)
    )
"""
_GAPS = "SELECT count(*) FROM gaps WHERE ended_at > ? AND started_at < ?"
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
    leanings: list[dict[str, Any]]  # of all citizens, with no topic, and then by topic
    make_up: list[dict[str, Any]]  # by window and topic
    topics: list[StoredTopic]
    gaps: int  # outages that touch the period
    in_turn: bool  # one corpus had all been streamed before another began
    unsealed: bool  # some posts' authors are known only to the run's memory, or were lost with it


def read(db: Path, period: Period) -> Readings | None:
    """`None` if the period has no posts."""
    period = period.widened(MINUTE)
    minutes = query(_MINUTES, db, period)
    if not len(minutes):
        return None
    timeline = _timeline(minutes, period.since or EPOCH, query(ANY_SEALED, db)[0][0].as_py())
    posted, width = Period(timeline.since, timeline.until), _interval(timeline.width)
    # An open end goes out to midnight: a window that is cut short has no sealed figures.
    first = period.since or posted.widened(DAY).since or timeline.since
    last = period.until or posted.widened(DAY).until or timeline.until
    whole = [_interval(last - first), first, last]
    return Readings(
        timeline=timeline,
        volume=query(_VOLUME, db, [width, period.since, timeline.until]),
        words=read_words(db, ["topic", "role", "party", "platform", "side"], posted),
        leanings=[row for sql in (_OF_ALL, _BY_TOPIC) for row in query(sql, db, whole).to_pylist()],
        make_up=query(_BY_TOPIC, db, [width, period.since, last]).to_pylist(),
        # After those, so that on a live database it has every topic that they name.
        topics=[*map(StoredTopic, *query(_TOPICS, db).to_pydict().values())],
        gaps=query(_GAPS, db, posted)[0][0].as_py(),
        in_turn=query(_IN_TURN, db, posted)[0][0].as_py(),
        unsealed=query(_UNSEALED, db, posted)[0][0].as_py(),
    )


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
