"""What the alert rules see of a window: sums over people, so that no one account weighs much.

A *cell* is a row of whole numbers for one window and topic or tracker. Whole numbers add up
exactly, so results do not depend on how the windows were batched.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import GOLDEN_RATIO, KeyTable
from ...models.compiled.kernels import bare
from ...models.compiled.sorting import counting_order
from ...schemas.arrays import Array, Indices, Ints, numbers
from ...schemas.batches import NO_ONE
from ..clock import MINUTE, NEVER
from ..store.alerts import unpacked
from ..store.profiles import standing_on
from ..store.trackers import Matches
from .sql import Ask

# The columns of a cell. `X` is where a person stood after their last post in the cell. `CITIZENS`
# are those whose posts were checked for copies, and `COPIERS` those of them who posted one.
WINDOW, TOPIC, POSTS, POSTS_SQUARED, AUTHORS, SCORED, X, X_SQUARED, CITIZENS, COPIERS = range(10)
COLUMNS = 10
VOLUME = slice(WINDOW, AUTHORS + 1)
POSITIONS = slice(SCORED, X_SQUARED + 1)  # the columns that an edition changes
EVERYTHING = -1  # in place of a topic
MOST_POSTS = 5  # that count for one account in a cell
UNIT = 4096  # of `X`, per unit of the scale

MOST_ROWS = 1_000_000  # of posts that are read at a time, if they are of several windows
MOST_OF_A_WINDOW = 6_000_000  # beyond this, its people are taken a part at a time

_WROTE, _CHECKED, _PASTED = 1, 2, 4  # what a citizen did, as bits
_PERSON = np.dtype(
    [
        *((name, np.int32) for name in ("number", "row", "posts", "deeds", "scores")),
        ("sum", np.float64),
    ]
)

BY_CITIZEN = f"politician < 0 AND author <> {NO_ONE}"
_ROWS = f"""
    SELECT
        serial, created_at, author, topic, area, coalesce({{position}}, 'nan')::FLOAT AS position,
        CASE
            WHEN NOT ({BY_CITIZEN}) THEN 0 WHEN model_terms IS NULL THEN if(copied, 0, {_WROTE})
            WHEN copied THEN {_CHECKED | _PASTED} ELSE {_CHECKED | _WROTE}
        END::TINYINT AS deeds
    FROM internal.posts WHERE {{where}}
"""
_WITHIN = "created_at >= make_timestamptz({:d}) AND created_at < make_timestamptz({:d})"
_MATCHES = """
    SELECT {columns} FROM internal.matches
    WHERE tracker BETWEEN {lowest:d} AND {highest:d} AND minute >= {first:d} AND minute < {last:d}
"""
_STORED = """
    SELECT cells, columns, edition, baseline_for FROM internal.measures
    WHERE minutes = {minutes:d} AND coalesce(internal.fact('measured_axis')::INTEGER, 0) = {axis:d}
"""
_SCALES = """
    SELECT
        internal.fact('edition')::INTEGER AS edition, internal.fact('rescored_from') AS reach,
        internal.fact('posts')::BIGINT AS posts,
        (SELECT max(serial) + 1 FROM internal.posts WHERE model_terms IS NULL) AS format_1
"""
# The median of the last few posts before a serial, since one of them may have a stray date.
_TIME_OF = """
    SELECT median(epoch_us(created_at))
    FROM (FROM internal.posts WHERE serial < {serial:d} ORDER BY serial DESC LIMIT 5)
"""
_TRACKED = "SELECT tracker, name, epoch_us(began) FROM internal.trackers ORDER BY tracker DESC"
_EARLIER = """
    SELECT tracker, sum(posts)::BIGINT FROM internal.tracker_minutes
    WHERE tracker IN {trackers} AND minute < make_timestamptz({before:d}) GROUP BY ALL
"""


class Tracked(NamedTuple):
    """What the rules need to know about a tracker."""

    name: str
    since: int | None  # the time from which it is whole, if that is not the beginning
    earlier: int = 0  # its posts before the baseline, if they have been counted


class Rescaling(NamedTuple):
    """From `window` on, positions are on another scale. `baseline` has earlier windows on it."""

    window: int
    edition: int | None
    baseline: Ints


@dataclass(frozen=True)
class Gauge:
    """Measures the cells of windows that are `width` microseconds wide."""

    ask: Ask
    width: int
    axis: int = 0  # 0 for left and right
    rescored_from: int = 0  # earlier serials stand on an earlier scale, and so have no position
    own_words: bool = False  # for rows of format 1, which have no `standing`: a mean of `ideology`
    where: str = "true"  # which posts count
    tracked: bool = False  # whether those are only the trackers' posts, so no topic has a cell

    def from_serial(self, first: int) -> "Gauge":
        return replace(self, where=f"serial >= {first:d}")

    def tracker_cells(self, since: int, until: int, trackers: Collection[int]) -> Ints:
        matched = _matches_sql("serial", trackers, since * self.width, until * self.width)
        theirs = replace(self, where=f"{self.where} AND serial IN ({matched})", tracked=True)
        return theirs.cells(since, until, trackers)

    def cells(self, since: int, until: int, trackers: Collection[int] = ()) -> Ints:
        """Of the windows from `since` up to `until`.

        Posts without a topic count only towards `EVERYTHING`, and politicians' only as volume.
        """
        if until <= since:
            return no_cells()
        start, end = since * self.width, until * self.width
        where = f"{_WITHIN.format(start, end)} AND {self.where}"
        position = "ideology" if self.own_words else "standing"
        position = standing_on(self.axis) if self.axis else position
        if self.rescored_from:
            position = f"if(serial >= {self.rescored_from:d}, {position}, NULL)"

        def measured(posts: pa.Table) -> Ints:
            if not self.tracked or len(trackers) > 1:
                matches = read_matches(self.ask, trackers, start, end, numbers(posts["serial"]))
            else:
                matches = _all_rows(posts, *trackers)
            return _measure(posts, self.width, matches, not self.tracked, self.own_words)

        rows = _ROWS.format(position=position, where=where)
        most = MOST_ROWS if until - since > 1 else MOST_OF_A_WINDOW
        if len(posts := self.ask(f"{rows} LIMIT {most}")) < most:
            return measured(posts)
        del posts
        if until - since > 1:
            halves = pairwise((since, (since + until) // 2, until))
            return np.concatenate([self.cells(*half, trackers) for half in halves])
        parts = self.ask(f"SELECT count(*) FROM ({rows})")[0][0].as_py() // most + 1
        return added(
            [measured(self.ask(f"{rows} AND author % {parts} = {n}")) for n in range(parts)]
        )


def _measure(posts: pa.Table, width: int, matches: Matches, topics: bool, averaged: bool) -> Ints:
    if not len(posts):
        return no_cells()
    windows = numbers(posts["created_at"]) // width
    first = int(windows.min())
    windows -= first
    keys = windows.view(np.uint64) * GOLDEN_RATIO + numbers(posts["author"])
    people = KeyTable(len(posts)).add(keys)  # someone who posts in two windows is two
    columns = [
        np.require(numbers(posts[name]), None, "W") for name in ("serial", "position", "deeds")
    ]
    places, persons = np.zeros(len(posts), np.int32), np.empty(len(posts), _PERSON)
    cell_of, parts = np.zeros(windows.max() + 1, np.int32), [no_cells()]
    for subjects, rows in (matches, *(_topics_of(posts) if topics else ())):
        if len(rows):
            most = len(cell_of) * (int(subjects[-1]) - int(subjects[0]) + 1)
            cells = np.zeros((min(len(rows), most), COLUMNS), np.int64)
            scratch = places, persons, cell_of
            made = _add_up(subjects, rows, people, windows, *columns, averaged, *scratch, cells)
            parts.append(cells[:made])
    cells = np.concatenate(parts)
    cells[:, WINDOW] += first
    return cells.take(counting_order(cells[:, WINDOW]), axis=0)


def _all_rows(posts: pa.Table, subject: int) -> Matches:
    return Matches(np.full(len(posts), subject, np.int32), np.arange(len(posts), dtype=np.int32))


def _topics_of(posts: pa.Table) -> Iterator[Matches]:
    """Each post counts for everything, for its story, and for its area, in order of subject."""
    yield _all_rows(posts, EVERYTHING)
    topics, areas = numbers(posts["topic"]), numbers(posts["area"])
    told, filed = np.flatnonzero((topics >= 0) & (topics != areas)), np.flatnonzero(areas >= 0)
    subjects = np.concatenate((topics.take(told), areas.take(filed)))
    yield Matches.of(subjects, np.concatenate((told, filed), dtype=np.int32))


@bare
def _add_up(
    subjects: Indices,
    rows: Indices,
    people: Indices,
    windows: Ints,
    serials: Ints,
    positions: Array,
    deeds: Array,
    averaged: bool,
    places: Indices,
    persons: Array,
    cell_of: Indices,
    cells: Ints,
) -> int:
    """A subject at a time: its posts by person, then those by window. Returns how many cells.

    `places` and `cell_of` may hold anything: an entry counts only if its target points back.
    """
    made = present = 0
    for entry in range(len(rows)):
        row = np.uint32(rows[entry])
        place = places[np.uint32(people[row])]
        if place >= present or persons[np.uint32(place)].number != people[row]:
            place = places[np.uint32(people[row])] = present
            new, present = persons[np.uint32(place)], present + 1
            new.number, new.row = people[row], row
            new.posts = new.deeds = new.scores = new.sum = 0
        person, position = persons[np.uint32(place)], positions[row]
        person.posts += 1
        person.deeds |= deeds[row]
        if not np.isnan(position):
            if averaged:
                person.sum, person.scores = person.sum + position, person.scores + 1
            elif not person.scores or serials[row] > serials[np.uint32(person.row)]:
                person.row, person.sum, person.scores = row, position, 1
        if entry + 1 < len(rows) and subjects[entry + 1] == subjects[entry]:
            continue
        first = made
        for person in persons[:present]:
            window = windows[np.uint32(person.row)]
            at = cell_of[np.uint64(window)]
            if not first <= at < made or cells[np.uint32(at), WINDOW] != window:
                at = cell_of[window] = made
                cells[at, WINDOW], cells[at, TOPIC], made = window, subjects[entry], made + 1
            cell, posts = cells[np.uint32(at)], min(person.posts, MOST_POSTS)
            scored = (person.deeds & _WROTE != 0) & (person.scores > 0)
            x = np.int64(person.sum / max(person.scores, 1) * UNIT) * scored
            cell[POSTS] += posts
            cell[POSTS_SQUARED] += posts * posts
            cell[AUTHORS] += 1
            cell[SCORED] += scored
            cell[X] += x
            cell[X_SQUARED] += x * x
            cell[CITIZENS] += person.deeds & _CHECKED != 0
            cell[COPIERS] += person.deeds & _PASTED != 0
        present = 0
    return made


def added(parts: Sequence[Ints]) -> Ints:
    """One cell for each window and subject, in order."""
    cells = np.concatenate((no_cells(), *parts))
    cells = cells[np.lexsort((cells[:, TOPIC], cells[:, WINDOW]))]
    firsts = np.flatnonzero(np.diff(cells[:, :POSTS], axis=0, prepend=NEVER).any(axis=1))
    return np.hstack((cells[firsts, :POSTS], np.add.reduceat(cells[:, POSTS:], firsts)))


def read_matches(
    ask: Ask, trackers: Collection[int], since: int, until: int, serials: Ints
) -> Matches:
    """Among the posts with these serials, between these times. In order of tracker."""
    if not trackers or not len(serials):
        return Matches(np.zeros(0, np.int32), np.zeros(0, np.int32))
    first, last = int(serials.min()), int(serials.max())
    query = _matches_sql("tracker, serial", trackers, since, until)
    found = ask(f"{query} AND serial BETWEEN {first} AND {last}")
    row_of = np.zeros(last - first + 1, np.int32)  # pages that stay zero take no memory
    row_of[serials - first] = np.arange(1, len(serials) + 1, dtype=np.int32)
    owners, rows = numbers(found["tracker"]), row_of.take(numbers(found["serial"]) - first) - 1
    among = rows >= 0 if rows.min(initial=0) < 0 else slice(None)
    return Matches.of(owners[among], rows[among])


def _matches_sql(columns: str, trackers: Collection[int], since: int, until: int) -> str:
    lowest, highest = min(trackers), max(trackers)
    span = {"first": since // MINUTE, "last": until // MINUTE}
    query = _MATCHES.format(columns=columns, lowest=lowest, highest=highest, **span)
    return query if len(trackers) > highest - lowest else f"{query} AND tracker IN {(*trackers,)}"


def read_tracked(ask: Ask) -> dict[int, Tracked]:
    rows = zip(*ask(_TRACKED).to_pydict().values(), strict=True)
    return {tracker: Tracked(*about) for tracker, *about in rows}


def posts_before(ask: Ask, trackers: Collection[int], moment: int) -> dict[int, int]:
    """Each of these trackers', which takes a pass over all their minutes."""
    counts = dict.fromkeys(trackers, 0)
    if trackers:
        rows = ask(_EARLIER.format(trackers=(*trackers,), before=moment))
        counts.update(zip(*rows.to_pydict().values(), strict=True))
    return counts


def stored_cells(ask: Ask, minutes: int, axis: int = 0) -> tuple[Ints, list[Rescaling]]:
    """Those that a run kept because its posts would not last, and its changes of scale."""
    parts, rescalings, end = [no_cells()], [], np.inf
    for row in reversed(ask(_STORED.format(minutes=minutes, axis=axis)).to_pylist()):
        cells = widened(unpacked(row["cells"], row["columns"]))
        if row["baseline_for"] is not None:
            rescalings.append(Rescaling(row["baseline_for"], row["edition"], cells))
        else:  # a window that was judged again was also stored again
            parts.append(cells[cells[:, WINDOW] < end])
            end = min(end, cells[0, WINDOW])
    return np.concatenate(parts[::-1]), rescalings[::-1]


def row_rescalings(ask: Ask, width: int) -> tuple[int | None, list[Rescaling]]:
    """The window in which the rows of format 1 end, and each change of scale among the rows."""
    (facts,) = ask(_SCALES).to_pylist()
    reach = json.loads(facts["reach"] or "[]")  # pairs of an edition and its first serial
    edition = reach[0][0] - 1 if reach else facts["edition"]
    rescalings = [Rescaling(0, edition, no_cells())]

    def begins(serial: int, edition: int | None) -> int | None:
        if (moment := ask(_TIME_OF.format(serial=serial))[0][0].as_py()) is None:
            rescalings[-1] = rescalings[-1]._replace(edition=edition)
            return None
        window = int(moment // width)  # it holds both scales, so nothing is compared with it
        rescalings.extend(Rescaling(window + later, edition, no_cells()) for later in (0, 1))
        return window

    if facts["format_1"] == facts["posts"]:
        return NEVER // width, rescalings
    end_of_format_1 = facts["format_1"] and begins(facts["format_1"], edition)
    for edition, serial in reach:
        begins(serial, edition)
    return end_of_format_1, rescalings


def is_rescoring(ask: Ask) -> bool:
    return ask("SELECT internal.fact('to_rescore')")[0][0].as_py() not in (None, "null")


def widened(cells: Ints) -> Ints:
    """Format 1 had fewer columns."""
    return np.pad(cells, ((0, 0), (0, COLUMNS - cells.shape[1])))


def no_cells() -> Ints:
    return np.zeros((0, COLUMNS), np.int64)
