"""Narrowing a view to a search, a tracker, a side or a platform."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import KeyTable
from ...schemas.arrays import Bools, Ints, numbers
from ...schemas.errors import InputError
from ..clock import MINUTE
from ..store.files import Connection
from ..store.trackers import named, next_serial, query_reader, read_trackers
from .periods import Filter, Period
from .scores import Scores
from .searches import Excerpt, Searches
from .sql import Ask, asking, batches, literal

FEWEST_PEOPLE = 10  # a smaller group would say little, and too much about its members
SIDES = {"left": -1, "right": 1}
LISTED_PLATFORMS = 50

WITHIN = "internal.within(created_at, {since}, {until})"
_BY_PERSON = "politician < 0 AND author <> internal.no_one()"
_ROWS_SINCE = "SELECT internal.minute_number(max(start)) + 1 FROM internal.sealed WHERE minutes = 1"
_TRACKED = """
    SELECT serial FROM internal.matches
    WHERE tracker = {tracker:d} AND internal.within_minutes(minute, {since}, {until})
"""


class Selection(NamedTuple):
    """It holds on the cursor that made it, for its period and for the one before."""

    where: str = "true"  # SQL over `internal.posts`
    among: Bools | None = None  # by serial: DuckDB takes far longer to join millions of them
    reading: str | None = None
    since: int | None = None  # the minute before which posts cannot be told apart
    too_few: bool = False  # citizens, whose posts are then left out
    excerpt: Excerpt | None = None

    def rows(
        self, cursor: Connection, columns: str, where: str, source: str = "internal.posts"
    ) -> Iterator[pa.RecordBatch]:
        """The `serial` and these columns of those for which `where` holds, in `batches`."""
        sql = f"SELECT serial, {columns} FROM {source} WHERE {where} AND {self.where}"
        for rows in batches(cursor, sql):
            if self.among is None:
                yield rows
            else:  # its last entry stands for all later posts
                chosen = self.among.take(numbers(rows["serial"]), mode="clip")
                yield rows.take(np.flatnonzero(chosen))

    def size(self, cursor: Connection, where: str, beyond: int) -> int:
        """How many there are, if that is `beyond` this number. Otherwise it may say too many."""
        if self.among is not None and (marked := np.count_nonzero(self.among)) <= beyond:
            return int(marked)
        return sum(map(len, self.rows(cursor, "", where)))

    def as_sql(self, cursor: Connection) -> str:
        if self.among is None:
            return self.where
        cursor.register("selected", pa.table({"serial": np.flatnonzero(self.among)}))
        return f"{self.where} AND serial IN (FROM selected)"


def check(cursor: Connection, wanted: Filter) -> None:
    """Raises an `InputError` for what `select` would refuse, without reading a post."""
    if wanted.q:
        query_reader(cursor).read(wanted.q)
    if wanted.tracker:
        named(read_trackers(cursor), wanted.tracker)
    if wanted.platform:
        platform_number(asking(cursor), wanted.platform)


def select(
    cursor: Connection, wanted: Filter, period: Period, searches: Searches, scores: Scores
) -> Selection:
    ask, conditions, readings = asking(cursor), ["true"], []
    limits, among, excerpt = [ask(_ROWS_SINCE)[0][0].as_py()], None, None
    with_previous = replace(period, since=period.since - period.length)
    if wanted.q:
        found = searches.find(cursor, wanted.q, with_previous.since, period.length // 4)
        among, excerpt = _marked(next_serial(cursor), [found.serials]), found.excerpt
        readings.append(found.reading)
        limits.append(found.since)
    if wanted.tracker:
        tracker = named(read_trackers(cursor), wanted.tracker)
        posts, sql = next_serial(cursor), with_previous.fill(_TRACKED, tracker=tracker.tracker)
        tracked = _marked(posts, map(_serials, batches(cursor, sql)))
        among = tracked if among is None else among & tracked
        readings.append(tracker.reading)
        limits.append(tracker.began and tracker.began // MINUTE)
    if wanted.platform:
        conditions.append(f"platform = {platform_number(ask, wanted.platform):d}")
    if since := max(filter(None, limits), default=None):
        conditions.append(f"created_at >= internal.moment({since:d})")
    reading = " AND ".join(f"({one})" if readings[1:] else one for one in readings) or None
    selection = Selection(" AND ".join(conditions), among, reading, since, excerpt=excerpt)
    if wanted.side:
        posts, sides, side = next_serial(cursor), scores.sides(cursor), SIDES[wanted.side]
        rows = selection.rows(cursor, "author, politician", with_previous.fill(WITHIN))
        theirs = (_serials(some).compress(sides(some) == side) for some in rows)
        selection = selection._replace(among=_marked(posts, theirs))
    if _enough_people(selection.rows(cursor, "author", f"{period.fill(WITHIN)} AND {_BY_PERSON}")):
        return selection
    return selection._replace(where=f"{selection.where} AND politician >= 0", too_few=True)


def _serials(rows: pa.RecordBatch) -> Ints:
    return numbers(rows["serial"])


def _marked(posts: int, serials: Iterable[Ints]) -> Bools:
    """With one more entry than there are posts, which is false."""
    marks = np.zeros(posts + 1, np.bool_)
    for some in serials:
        marks.put(some, True, mode="clip")
    marks[-1] = False
    return marks


def _enough_people(posts: Iterable[pa.RecordBatch]) -> bool:
    people = KeyTable()
    for some in posts:
        people.add(numbers(some["author"]))
        if len(people) >= FEWEST_PEOPLE:
            return True
    return False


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
