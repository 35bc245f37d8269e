"""Narrowing a view to a search, a tracker, a side or a platform."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.errors import InputError
from ..clock import MINUTE
from ..identity import Cipher
from ..store.files import Connection
from ..store.trackers import named, next_serial, query_reader, read_trackers
from .periods import Filter, Period
from .sql import Ask, asking, literal
from .trackers import Found, search

FEWEST_PEOPLE = 10  # a smaller group would say little, and too much about its members
SIDES = {"left": -1, "right": 1}
LISTED_PLATFORMS = 50
REMEMBERED_SEARCHES, REMEMBERED_POSTS = 32, 10_000_000

WITHIN = "internal.within(created_at, {since}, {until})"
_SIDES = """
    WITH chosen AS (SELECT serial, author, politician FROM internal.posts WHERE {where}),
    latest AS (
        SELECT author, arg_max_null(score, commit) AS score
        FROM internal.scores SEMI JOIN chosen USING (author) GROUP BY author
    )
    SELECT serial, if(coalesce(politicians.ideology, score) < 0, -1, 1)::TINYINT AS side
    FROM chosen LEFT JOIN latest USING (author) LEFT JOIN internal.politicians USING (politician)
    WHERE coalesce(politicians.ideology, score) IS NOT NULL
"""
# Only whether there are enough matters, so the count may stop there.
_PEOPLE = """
    SELECT count(*) FROM (
        SELECT DISTINCT author FROM internal.posts
        WHERE politician < 0 AND author <> internal.no_one() AND {where} LIMIT {fewest}
    )
"""
_ROWS_SINCE = "SELECT internal.minute_number(max(start)) + 1 FROM internal.sealed WHERE minutes = 1"
_ON_SIDE = """
    SELECT author FROM internal.scores GROUP BY author
    HAVING (arg_max_null(score, commit) < 0) = {left}
"""
_BY_SIDE = """if(politician < 0, author IN (FROM sided),
    politician IN (SELECT politician FROM internal.politicians WHERE (ideology < 0) = {left}))"""
_TRACKED = "serial IN (SELECT serial FROM internal.matches WHERE tracker = {tracker:d})"


class _Search(NamedTuple):
    found: Found
    since: int  # the minute from which it has looked
    searched: int  # and the serial before which


class Selection(NamedTuple):
    """It holds on the cursor that made it, for its period and for the one before."""

    where: str  # SQL over `internal.posts`
    reading: str | None
    since: int | None  # the minute before which posts cannot be told apart
    too_few: bool  # citizens, whose posts are then left out


class Searches:
    """Remembers what each recent query found, so that only later posts need be read again."""

    def __init__(self, cipher: Callable[[], Cipher]) -> None:
        self._cipher, self._lock = cipher, threading.Lock()
        self._recent: dict[str, _Search] = {}  # in order of use
        self._sides: dict[str, tuple[int, pa.Table]] = {}  # each as of a commit

    def on_side(self, cursor: Connection, side: str) -> pa.Table:
        """The citizens who are now scored there."""
        ask = asking(cursor)
        with self._lock:
            commit = ask("SELECT internal.fact('commit')::BIGINT")[0][0].as_py()
            if side not in self._sides or self._sides[side][0] != commit:
                self._sides[side] = commit, ask(_ON_SIDE.format(left=side == "left"))
            return self._sides[side][1]

    def find(self, cursor: Connection, text: str, since: int) -> Found:
        """At least the posts from this minute on. Some may have been deleted since."""
        with self._lock:
            known, posts = self._recent.pop(text, None), next_serial(cursor)
            if known is None or known.since > since:
                known = _Search(Found(np.zeros(0, np.int64), "", None), since, -1)
            if posts > known.searched:
                where = (
                    f"serial >= {known.searched} AND created_at >= internal.moment({known.since})"
                )
                found = search(cursor, self._cipher(), text, where)
                later = found.serials[found.serials >= known.searched]
                found = found._replace(serials=np.append(known.found.serials, later))
                known = _Search(found, known.since, posts)
            self._recent[text] = known
            while len(self._recent) > 1 and (
                len(self._recent) > REMEMBERED_SEARCHES
                or sum(len(one.found.serials) for one in self._recent.values()) > REMEMBERED_POSTS
            ):
                del self._recent[next(iter(self._recent))]
            return known.found


def check(cursor: Connection, wanted: Filter) -> None:
    """Raises an `InputError` for what `select` would refuse, without reading a post."""
    if wanted.q:
        query_reader(cursor).read(wanted.q)
    if wanted.tracker:
        named(read_trackers(cursor), wanted.tracker)
    if wanted.platform:
        platform_number(asking(cursor), wanted.platform)


def select(cursor: Connection, wanted: Filter, period: Period, searches: Searches) -> Selection:
    ask, conditions, readings = asking(cursor), ["true"], []
    limits = [ask(_ROWS_SINCE)[0][0].as_py()]
    if wanted.q:
        found = searches.find(cursor, wanted.q, period.since - period.length)
        cursor.register("found", pa.table({"serial": found.serials}))
        conditions.append("serial IN (FROM found)")
        readings.append(found.reading)
        limits.append(found.since)
    if wanted.tracker:
        tracker = named(read_trackers(cursor), wanted.tracker)
        conditions.append(_TRACKED.format(tracker=tracker.tracker))
        readings.append(tracker.reading)
        limits.append(tracker.began and tracker.began // MINUTE)
    if wanted.platform:
        conditions.append(f"platform = {platform_number(ask, wanted.platform):d}")
    if wanted.side:
        cursor.register("sided", searches.on_side(cursor, wanted.side))
        conditions.append(_BY_SIDE.format(left=wanted.side == "left"))
    if since := max(filter(None, limits), default=None):
        conditions.append(f"created_at >= internal.moment({since:d})")
    where = " AND ".join(conditions)
    too_few = not enough_people(ask, f"{period.fill(WITHIN)} AND {where}")
    return Selection(
        where=f"{where} AND politician >= 0" if too_few else where,
        reading=" AND ".join(f"({one})" if readings[1:] else one for one in readings) or None,
        since=since,
        too_few=too_few,
    )


def enough_people(ask: Ask, where: str) -> bool:
    people: int = ask(_PEOPLE.format(where=where, fewest=FEWEST_PEOPLE))[0][0].as_py()
    return people >= FEWEST_PEOPLE


def side_sql(where: str) -> str:
    """The `serial` and `side` of those of these posts whose authors have one, as they stand now."""
    return _SIDES.format(where=where)


def read_platforms(ask: Ask) -> list[str]:
    named = "SELECT name FROM internal.platforms WHERE name <> '' ORDER BY platform"
    return sorted(ask(f"{named} LIMIT {LISTED_PLATFORMS}")[0].to_pylist())


def platform_number(ask: Ask, name: str) -> int:
    found = ask(
        f"SELECT platform FROM internal.platforms WHERE lower(name) = lower({literal(name)})"
    )
    if not len(found):
        known = ", ".join(read_platforms(ask)) or "no post names one"
        raise InputError(f"platform: no post has come from there. The platforms are: {known}.")
    return int(found[0][0].as_py())
