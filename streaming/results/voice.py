"""Trackers side by side: their posts, their share of voice, and their people's sides."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from ...schemas import api
from ...schemas.arrays import Floats, Ints, numbers
from ...schemas.times import from_microseconds
from ..clock import MINUTE
from ..store.files import Connection
from ..store.trackers import Tracker, read_trackers
from .activity import FEWEST_POSTS, with_nulls
from .leanings import leanings_of
from .overview import describe_trackers
from .periods import Bounds, Filter, Period, windows_to_pool
from .sample import sample_for
from .selection import FEWEST_PEOPLE, WITHIN, Selection
from .sql import Ask, asking, literal
from .timeline import Timeline

Rows = list[dict[str, Any]]

TOP_TOPICS = 10

# So many posts keep a share's chance wobble to a few points, if so many windows are then left.
STEADY_POSTS, STEADY_WINDOWS = 200, 15

_COUNTS = """
    SELECT
        tracker, internal.minute_number(minute) AS minute, role = 2 AS by_politician,
        sum(posts)::BIGINT AS posts
    FROM {counted} WHERE internal.within(minute, {since}, {until}) GROUP BY ALL
"""
_MATCHED = """(
    SELECT tracker, created_at AS minute, role, author, 1 AS posts
    FROM internal.matches JOIN (FROM internal.posts WHERE {where}) USING (serial)
)"""
_ENOUGH = """
    SELECT tracker FROM {matched}
    WHERE role < 2 AND author <> internal.no_one() AND tracker IN {doubtful}
    GROUP BY tracker HAVING count(DISTINCT author) >= {fewest}
"""
_ANY_CITIZEN = """
    FROM internal.minutes WHERE role < 2 AND internal.within(minute, {since}, {until}) LIMIT 1
"""
_PARTS = """
    FROM internal.parts(
        {minutes}, {since}, {until}, true, {sample}, only_on := {platform}, tracked := true
    )
"""
# Rounded, because the last digits of a parallel sum differ from one reading to the next.
_WINDOWS = f"""
    SELECT start, tracker, posts, stream_share, authors,
        CASE WHEN scored_authors >= {FEWEST_PEOPLE}
            THEN round(COLUMNS('^(ideology|right_share(_low|_high)?)$'), 9)
        END AS "\\0"
    FROM tracker_windows('{{minutes}} minutes', {{since}}, {{until}})
"""
_VOICE = "FROM share_of_voice('{minutes} minutes', {since}, {until})"
_TOPICS = f"""
    FROM tracker_topics({{since}}, {{until}})
    QUALIFY row_number() OVER (PARTITION BY tracker ORDER BY posts DESC, topic) <= {TOP_TOPICS}
    ORDER BY tracker, posts DESC, topic
"""


def read_voices(
    cursor: Connection,
    timeline: Timeline,
    period: Period,
    only: Filter,
    selection: Selection | None,
    most_posts: int,
) -> api.Trackers:
    if not (trackers := read_trackers(cursor)):
        return api.Trackers(period=period.reply(), sample=1, trackers=[])
    ask, where = asking(cursor), selection.as_sql(cursor) if selection else "true"
    matched = _MATCHED.format(where=f"{period.fill(WITHIN)} AND {where}")
    rows = ask(period.fill(_COUNTS, counted=matched if selection else "internal.tracker_minutes"))
    numbered, minutes, by_politician, posts = map(numbers, rows.columns)

    sample, leanings = sample_for(int(posts.sum()), most_posts), dict[int, Any]()
    if not (only.side or only.q or only.tracker):  # which the store's sums know nothing of
        platform = literal(only.platform) if only.platform else "NULL"
        parts = replace(period, width=period.length).fill(_PARTS, sample=sample, platform=platform)
        leanings = {
            row["topic"]: row for row in leanings_of(cursor, ask(parts), sample).to_pylist()
        }
    doubtful = [tracker.tracker for tracker in trackers if tracker.tracker not in leanings]
    too_few = {*doubtful} - {*_enough(ask, matched, doubtful)}
    shown = by_politician | ~np.isin(numbered, [*too_few])
    if too_few and not len(ask(period.fill(_ANY_CITIZEN))):
        too_few = set()  # only politicians posted, so nothing is hidden

    def counts(tracker: Tracker, period: Period, since: int) -> Floats:
        """NaN before the window that holds `since`."""
        own = shown & (numbered == tracker.tracker) & (minutes >= since)
        windows = (minutes[own] - period.since) // period.width
        sums = np.bincount(windows, posts[own], len(period.starts))
        return np.where(np.array(period.starts) + period.width > since, sums, np.nan)

    began = {
        tracker.tracker: max((tracker.began or 0) // MINUTE, (selection and selection.since) or 0)
        for tracker in trackers
    }
    all_posts: Ints = np.nansum([counts(tracker, period, 0) for tracker in trackers], axis=0)
    pooled = np.maximum(
        windows_to_pool(all_posts, period.width, FEWEST_POSTS * 2),
        windows_to_pool(all_posts, period.width, STEADY_POSTS, STEADY_WINDOWS),
    )
    period = replace(period, width=period.width * int(pooled))

    voices: dict[int, Floats] = {}
    for group in {tracker.tracker_group for tracker in trackers} - {None}:
        members = [tracker for tracker in trackers if tracker.tracker_group == group]
        rivals = [tracker for tracker in members if tracker.tracker not in too_few]
        if len(rivals) < min(2, len(members)):  # the one that is left would seem to have it all
            continue
        since = max(began[rival.tracker] for rival in rivals)
        theirs = np.array([counts(rival, period, since) for rival in rivals])
        theirs = np.column_stack((np.nansum(theirs, axis=1), theirs))  # the whole period first
        totals = theirs.sum(axis=0)
        shares = theirs / np.where(totals >= FEWEST_POSTS, totals, np.nan)
        voices |= {rival.tracker: row for rival, row in zip(rivals, shares, strict=True)}

    def described(tracker: Tracker) -> api.Tracker:
        number = tracker.tracker
        own = counts(tracker, period, began[number])
        stream = timeline.count(max(period.since, began[number]), period.until)
        voice, *by_window = with_nulls(voices.get(number, np.full(len(own) + 1, np.nan)))
        return api.Tracker(
            name=tracker.name,
            query=tracker.query,
            group=tracker.tracker_group,
            since=tracker.began and from_microseconds(tracker.began),
            too_few=number in too_few,
            posts=np.nansum(own),
            stream_share=np.nansum(own) / stream if stream > 0 else None,
            voice=voice,
            windows=with_nulls(own),
            voices=by_window,
            leaning=leanings.get(number),
        )

    return api.Trackers(period=period.reply(), sample=sample, trackers=[*map(described, trackers)])


def _enough(ask: Ask, matched: str, doubtful: list[int]) -> list[int]:
    """Those of these trackers on which enough citizens posted."""
    sql = _ENOUGH.format(matched=matched, doubtful=doubtful, fewest=FEWEST_PEOPLE)
    return list(ask(sql)[0].to_pylist()) if doubtful else []


def read_tracker_report(ask: Ask, whole: Bounds, plotted: Bounds, width: int) -> dict[str, Rows]:
    """By the report's tables: over the `whole` period, and in windows of so many minutes."""
    if not (trackers := describe_trackers(ask)):
        return {}

    def read(sql: str, bounds: Bounds, minutes: int) -> Rows:
        return list(ask(bounds.fill(sql, minutes=minutes)).to_pylist())

    assert whole.since and whole.until
    length = (whole.until - whole.since) // timedelta(minutes=1)
    totals = {row["tracker"]: row for row in read(_WINDOWS, whole, length)}
    voices = {row["tracker"]: row["share"] for row in read(_VOICE, whole, length)}
    for row in trackers:
        row.update(totals.get(row["tracker"], {"posts": 0}), voice=voices.get(row["tracker"]))
    return {
        "trackers": trackers,
        "tracker_windows": read(_WINDOWS, plotted, width),
        "share_of_voice": read(_VOICE, plotted, width),
        "tracker_topics": read(_TOPICS, whole, length),
    }
