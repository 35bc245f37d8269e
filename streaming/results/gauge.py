"""The alert rules' cells, and what else they need of the posts, read from the database."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bools, Indices, Ints, numbers
from ...schemas.batches import NO_ONE
from ..clock import MINUTE, NEVER
from ..store.alerts import unpacked
from ..store.profiles import standing_on
from ..store.trackers import Matches
from .cells import CHECKED, PASTED, WINDOW, WROTE, added, all_rows, measure, no_cells, widened
from .sql import Ask

SLICE = 200_000  # posts that are taken at a time, roughly: fresh memory for more is slow
MOST_ROWS = 1_000_000  # of one window; beyond this, its people are taken a part at a time

BY_CITIZEN = f"politician < 0 AND author <> {NO_ONE}"
_POSTS = """
    FROM internal.posts
    WHERE created_at >= make_timestamptz({start:d}) AND created_at < make_timestamptz({end:d})
        AND serial >= {first:d}
"""
_ROWS = f"""
    SELECT
        serial, created_at, author, topic, area, coalesce({{position}}, 'nan')::FLOAT AS position,
        CASE
            WHEN NOT ({BY_CITIZEN}) THEN 0 WHEN model_terms IS NULL THEN if(copied, 0, {WROTE})
            WHEN copied THEN {CHECKED | PASTED} ELSE {CHECKED | WROTE}
        END::TINYINT AS deeds
    {_POSTS}
"""
_MATCHES = """
    SELECT {columns} FROM internal.matches
    WHERE tracker BETWEEN {lowest:d} AND {highest:d} AND minute >= {first:d} AND minute < {last:d}
"""
_MISSING = """
    FROM unnest('{serials}'::BIGINT[]) AS wanted(serial)
    ANTI JOIN (FROM internal.posts WHERE serial BETWEEN {first:d} AND {last:d}) USING (serial)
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
_FORMAT_1_UNTIL = """
    SELECT max(internal.fact('format_1_until')::BIGINT)
    WHERE internal.fact('posts')::BIGINT > internal.fact('format_1_posts')::BIGINT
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
    first_serial: int = 0  # earlier posts do not count at all
    tracked: Collection[int] = ()  # if any: only these trackers' posts count, and for no topic

    def from_serial(self, first: int) -> "Gauge":
        return replace(self, first_serial=first)

    def tracker_cells(self, since: int, until: int, trackers: Collection[int]) -> Ints:
        return replace(self, tracked=trackers).cells(since, until, trackers)

    def cells(self, since: int, until: int, trackers: Collection[int] = ()) -> Ints:
        """Of the windows from `since` up to `until`."""
        return np.concatenate([cells for _, cells in self.slices(since, until, trackers)])

    def slices(
        self, since: int, until: int, trackers: Collection[int]
    ) -> Iterator[tuple[int, Ints]]:
        """The same in one piece or more, each with the window that follows it."""
        posts = self.count(since, until) if since < until else 0
        if posts >= 2 * SLICE and (pieces := min(posts // SLICE, until - since)) > 1:
            edges = (since + (until - since) * piece // pieces for piece in range(pieces + 1))
            for span in pairwise(edges):
                yield from self.slices(*span, trackers)
        elif posts:
            parts = self._by_people(self._rows(since, until), posts // MOST_ROWS + 1)
            yield until, self._measured(parts, since, until, trackers)
        else:
            yield until, no_cells()

    def _measured(
        self, parts: Iterable[pa.Table], since: int, until: int, trackers: Collection[int]
    ) -> Ints:
        lone = len(self.tracked) == 1
        span = since * self.width, until * self.width
        found = read_matches(self.ask, () if lone else trackers, *span, self.first_serial)
        measured = []
        for posts in filter(len, parts):
            matches = all_rows(posts, *trackers) if lone else found.among(numbers(posts["serial"]))
            measured.append(measure(posts, self.width, matches, not self.tracked, self.own_words))
        return measured[0] if len(measured) == 1 else added(measured)

    def count(self, since: int, until: int) -> int:
        """The posts in these windows, whichever trackers they match."""
        start, end = since * self.width, until * self.width
        posts = _POSTS.format(start=start, end=end, first=self.first_serial)
        return int(self.ask(f"SELECT count(*) {posts}")[0][0].as_py())

    def _rows(self, since: int, until: int) -> str:
        position = "ideology" if self.own_words else "standing"
        position = standing_on(self.axis) if self.axis else position
        if self.rescored_from:
            position = f"if(serial >= {self.rescored_from:d}, {position}, NULL)"
        start, end = since * self.width, until * self.width
        rows = _ROWS.format(position=position, start=start, end=end, first=self.first_serial)
        if self.tracked:
            rows += f"AND serial IN ({_matches_sql('serial', self.tracked, start, end)})"
        return rows

    def _by_people(self, rows: str, parts: int) -> Iterator[pa.Table]:
        """Authors' keys are uniform, so equal ranges of them hold equally many."""
        for low, high in pairwise(2**64 * part // parts for part in range(parts + 1)):
            theirs = f" AND author BETWEEN {low}::UBIGINT AND {high - 1}::UBIGINT"
            yield self.ask(rows + theirs * (parts > 1))


class StoredMatches(NamedTuple):
    trackers: Indices
    serials: Ints

    def among(self, serials: Ints) -> Matches:
        """With the places of their posts among these."""
        if not len(self.serials):
            return Matches(self.trackers, self.trackers)
        first, last = int(serials.min()) - 1, int(serials.max()) + 1
        row_of = np.zeros(last - first + 1, np.int32)  # pages that stay zero take no memory
        row_of[serials - first] = np.arange(1, len(serials) + 1, dtype=np.int32)
        rows = row_of.take(self.serials - first, mode="clip")
        found = slice(None) if rows.all() else np.flatnonzero(rows > 0)
        return Matches.of(self.trackers[found], rows[found] - 1)


def read_matches(
    ask: Ask, trackers: Collection[int], since: int, until: int, first_serial: int = 0
) -> StoredMatches:
    """Of the posts between these times."""
    if not trackers:
        return StoredMatches(np.zeros(0, np.int32), np.zeros(0, np.int64))
    query = _matches_sql("tracker, serial", trackers, since, until)
    return StoredMatches(*map(numbers, ask(f"{query} AND serial >= {first_serial:d}").columns))


def _matches_sql(columns: str, trackers: Collection[int], since: int, until: int) -> str:
    lowest, highest = min(trackers), max(trackers)
    span = {"first": since // MINUTE, "last": until // MINUTE}
    query = _MATCHES.format(columns=columns, lowest=lowest, highest=highest, **span)
    return query if len(trackers) > highest - lowest else f"{query} AND tracker IN {(*trackers,)}"


def are_stored(ask: Ask, serials: Ints) -> Bools:
    if not len(serials):
        return np.zeros(0, np.bool_)
    span = {"first": serials.min(), "last": serials.max()}
    missing = ask(_MISSING.format(serials=serials.tolist(), **span))
    return ~np.isin(serials, numbers(missing["serial"]))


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


def format_1_until(ask: Ask) -> int | None:
    """When the posts of format 1 end, if others have followed them."""
    moment: int | None = ask(_FORMAT_1_UNTIL)[0][0].as_py()
    return moment


def is_rescoring(ask: Ask) -> bool:
    return ask("SELECT internal.fact('to_rescore')")[0][0].as_py() not in (None, "null")
