"""Everything that a report takes from the database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pyarrow as pa

from ...schemas.times import from_microseconds
from ..store.breakdowns import BREAKDOWNS
from .periods import Bounds, any_sealed, minutes, moment, window_width
from .sql import Ask
from .timeline import Timeline, read_gaps, read_timeline
from .topics import StoredTopic, Topics
from .words import Stream, WordMatrix, read_words

_VOLUME = """
    SELECT start, topic, role, party, platform, posts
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
        WHERE minutes = 1 AND topic IS NULL AND internal.within(start, {since}, {until})
    ) < (
        SELECT coalesce(sum(posts), 0) FROM internal.minutes
        WHERE role < 2 AND internal.within(minute, {since}, {until})
    )
"""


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
        # After those, so that on a live database it has every topic that they name.
        topics=[*Topics(ask).all.values()],
        gaps=sum(
            from_microseconds(gap.until) > windows.since
            and from_microseconds(gap.since) < windows.until
            for gap in read_gaps(ask)
        ),
        in_turn=ask(posted.fill(_IN_TURN))[0][0].as_py(),
        unsealed=ask(posted.fill(_UNSEALED))[0][0].as_py(),
    )


def model_fingerprint(ask: Ask) -> str | None:
    fingerprint: str | None = ask("SELECT internal.fact('model') ->> '$'")[0][0].as_py()
    return fingerprint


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
