"""Trackers, which posts they match, and their sums by the minute."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.kernels import bare
from ...models.compiled.sorting import counting_order
from ...models.ideology.roster import Roster
from ...models.text.matcher import Matcher
from ...models.text.query import QueryReader
from ...schemas.arrays import Array, Indices, Ints, numbers, with_columns
from ...schemas.batches import TIME
from ...schemas.errors import InputError
from ...schemas.settings.text import TextSettings
from ..clock import MINUTE, SECOND
from ..identity import Cipher
from ..matching import matching
from ..results.sql import asking
from .blocks import READ_POSTS
from .database import Store, append, replace, run
from .editions import stored_model
from .files import Connection
from .removal import UNDO
from .tally import Tally, group, minute_counts, summed
from .terms import first_with_terms, read_terms, terms_since

FIRST_NUMBER = -10  # they count down, so that a tracker's can stand wherever a topic's does
KEYS = ("tracker", "minute", "role", "platform")
SUMS = ("posts", "covered", "copies", "foreign_posts", "words", "terms")
_SUMMED = len(SUMS)

_TRACKERS = """
    SELECT * REPLACE (epoch_us(began) AS began, accounts::VARCHAR AS accounts)
    FROM internal.trackers ORDER BY tracker DESC
"""
_WITHOUT_TERMS = """
    SELECT (SELECT coalesce(sum(posts), 0) FROM internal.minutes) > count(*),
        (internal.fact('clock') -> 0)::BIGINT, internal.fact('sealed_before')::BIGINT
    FROM internal.posts WHERE serial >= {first}
"""
_TAKE_OUT = """
    DELETE FROM internal.matches
    WHERE serial BETWEEN {first} AND {last} AND serial IN (FROM gone)
    RETURNING tracker, serial
"""


class Tracker(NamedTuple):
    tracker: int
    name: str
    query: str
    reading: str
    accounts: dict[str, int]  # as they were found, so that another roster cannot break the query
    tracker_group: str | None
    began: int | None  # microseconds; `None` if it covers all posts
    configured: bool  # by the settings


class Matches(NamedTuple):
    """Pairs of a tracker and a row of some table of posts. A tracker's stand together."""

    trackers: Indices
    rows: Indices

    @classmethod
    def of(cls, trackers: Indices, rows: Indices) -> "Matches":
        order = counting_order(trackers)
        return cls(trackers.take(order), rows.take(order))


def read_trackers(connection: Connection) -> list[Tracker]:
    """The oldest first."""
    rows = run(connection, _TRACKERS).to_pylist()
    return [Tracker(**row | {"accounts": json.loads(row["accounts"])}) for row in rows]


def named(trackers: Sequence[Tracker], name: str) -> Tracker:
    for tracker in trackers:
        if tracker.name.casefold() == name.strip().casefold():
            return tracker
    raise InputError(f"There is no tracker {name!r}. The `trackers` view lists them.")


class StoredTrackers:
    """The methods that write belong inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._minutes = Tally(store, "tracker_minutes", partial(summed, KEYS))
        self.all = read_trackers(store.durable)

    def put(self, trackers: Sequence[Tracker]) -> list[Tracker]:
        """Those without a number get the next ones."""
        numbered, last = [], self._store.facts.get("last_tracker", FIRST_NUMBER + 1)
        for tracker in trackers:
            last -= not tracker.tracker
            numbered.append(tracker._replace(tracker=tracker.tracker or last))
        if numbered:
            self._store.remember(last_tracker=last)
            rows = dict(zip(Tracker._fields, zip(*numbered, strict=True), strict=True))
            accounts, began = [*map(json.dumps, rows["accounts"])], pa.array(rows["began"], TIME)
            table = pa.table({**rows, "accounts": accounts, "began": began})
            replace(self._store.durable, "trackers", table)
            self.all = read_trackers(self._store.durable)
        return numbered

    def drop(self, tracker: Tracker) -> None:
        self._delete(self._store.personal, "matches", tracker)
        for table in ("trackers", "tracker_minutes"):
            self._delete(self._store.durable, table, tracker)
        self._delete(self._store.durable, "sealed", tracker, "topic")
        self.all = read_trackers(self._store.durable)

    def _delete(self, cursor: Connection, table: str, of: Tracker, column: str = "tracker") -> None:
        run(cursor, f"DELETE FROM internal.{table} WHERE {column} = {of.tracker:d}")

    def rows_of(self, serials: Sequence[Ints]) -> Iterator[tuple[pa.Table, list[Ints]]]:
        """Stretches of the stored posts, each with its rows that have these ascending serials."""
        for first in np.unique(np.concatenate(serials) // READ_POSTS) * READ_POSTS:
            within = f"serial >= {first} AND serial < {first + READ_POSTS}"
            posts = run(self._store.personal, f"SELECT {UNDO} FROM internal.posts WHERE {within}")
            row_of = np.full(READ_POSTS, -1)
            row_of[numbers(posts["serial"]) - first] = np.arange(len(posts))
            spans = (own[slice(*own.searchsorted([first, first + READ_POSTS]))] for own in serials)
            yield posts, [(rows := row_of[own - first])[rows >= 0] for own in spans]

    def count(self, posts: pa.Table, matches: Matches) -> None:
        """Store these matches of stored posts."""
        if len(matches.rows):
            minutes = (numbers(posts["created_at"]) // MINUTE).astype(np.int32)
            rows = {"tracker": matches.trackers, "minute": minutes.take(matches.rows)}
            rows["serial"] = numbers(posts["serial"]).take(matches.rows)
            append(self._store.personal, "matches", pa.table(rows))
            self._add_up(posts, matches, 1)

    def refile(self, before: pa.Table, after: pa.Table) -> None:
        """Count these posts' matches under their new role and party."""
        theirs = "SELECT tracker, serial FROM internal.matches WHERE serial IN (FROM refiled)"
        if len(found := run(self._store.personal, theirs, refiled=before.select(["serial"]))):
            rows = numbers(pc.index_in(found["serial"], before["serial"]))
            for posts, sign in ((before, -1), (after, 1)):
                self._add_up(posts, Matches.of(numbers(found["tracker"]), rows), sign)

    def take_out(self, removed: Sequence[pa.Table]) -> None:
        """Undo the matches of these deleted posts."""
        for posts in filter(len, removed) if self.all else ():
            first, last = pc.min_max(posts["serial"]).as_py().values()
            statement = _TAKE_OUT.format(first=first, last=last)
            if len(found := run(self._store.personal, statement, gone=posts.select(["serial"]))):
                rows = numbers(pc.index_in(found["serial"], posts["serial"]))
                self._add_up(posts, Matches.of(numbers(found["tracker"]), rows), -1)

    def _add_up(self, posts: pa.Table, matches: Matches, sign: int) -> None:
        """Posts are grouped once, and not again for each tracker, as they would be in SQL."""
        counts = minute_counts(posts, sign)
        cells, firsts = group(counts, KEYS[1:])
        given = np.stack(
            [numbers(counts[name]) for name in SUMS], 1, dtype=np.int32, casting="unsafe"
        )
        sums = np.empty((len(matches.rows), 2 + len(SUMS)), np.int32)
        made = _sum(*matches, cells, given, np.zeros(len(firsts), np.int32), sums)
        trackers, cells, *columns = sums[:made].T.copy()
        keys = counts.select(KEYS[1:]).take(firsts).take(cells)
        self._minutes.add(
            with_columns(keys, {"tracker": trackers, **dict(zip(SUMS, columns, strict=True))})
        )


@bare
def _sum(
    trackers: Indices, rows: Indices, cells: Indices, counts: Array, places: Indices, sums: Array
) -> int:
    """`sums` gets a row for each tracker and cell: those two, then the sums of `counts`."""
    made = first = 0
    for match in range(len(rows)):
        row, tracker = np.uint32(rows[match]), trackers[match]
        first = made if match and tracker != trackers[match - 1] else first
        cell = np.uint32(cells[row])
        new = places[cell] <= first  # a cell's place is one more than its latest row
        made += new
        place = places[cell] = made if new else places[cell]
        total = sums[np.uint32(place - 1)]
        total[0], total[1] = tracker, cell
        for column in range(_SUMMED):
            total[2 + column] = counts[row, column] + (0 if new else total[2 + column])
    return made


def query_reader(connection: Connection, roster: Roster | None = None) -> QueryReader:
    """It reads words as this database's run does, and knows its politicians: the `roster`."""

    @cache
    def politicians() -> Roster:
        if roster is not None:
            return roster
        if model := stored_model(asking(connection)):
            return model.roster
        listed = run(connection, "SELECT author FROM internal.politicians ORDER BY politician")
        return Roster.listing((author, None) for author in listed["author"].to_pylist())

    text = run(connection, "SELECT internal.fact('text')::VARCHAR")[0][0].as_py()
    return QueryReader(
        TextSettings.model_validate_json(text),
        lambda account: int(politicians().find(pa.array([account]))[0]),
    )


def matching_stored(
    connection: Connection, cipher: Cipher, matcher: Matcher, where: str = "true"
) -> list[Ints]:
    """For each query, the serials of its posts among those for which `where` holds."""
    found: list[list[Ints]] = [[np.zeros(0, np.int64)] for _ in range(len(matcher))]
    columns = "politician" if matcher.accounts else ""
    for posts, tokens in read_terms(connection, cipher, where, columns):
        for serials, matched in zip(found, matching(matcher, posts, tokens), strict=True):
            serials.append(numbers(posts["serial"])[matched])
    return [*map(np.concatenate, found)]


def next_serial(connection: Connection) -> int:
    return int(run(connection, "SELECT internal.fact('posts')::BIGINT")[0][0].as_py())


def searchable_since(connection: Connection) -> int | None:
    """The first minute, in microseconds, from which all posts have their terms stored.

    `None` if they all have.
    """
    first = first_with_terms(connection, next_serial(connection))
    ((lacking, clock, sealed),) = connection.execute(_WITHOUT_TERMS.format(first=first)).fetchall()
    if not lacking:
        return None
    terms: datetime | None = terms_since(connection)
    since = max(round(terms.timestamp()) * SECOND, sealed or 0) if terms else clock or sealed or 0
    return int(min(since, clock or since) // MINUTE + 1) * MINUTE
