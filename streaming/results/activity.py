"""How much was posted in a period, about what, and which topics stand out."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...models.compiled.kernels import bare
from ...models.topics import UNASSIGNED
from ...schemas import api
from ...schemas.arrays import Array, Bools, Floats, Indices, Ints, Keys, numbers
from ...schemas.batches import NO_ONE
from ..clock import MINUTE
from ..store.files import Connection
from ..store.roster import POLITICIAN
from ..store.tally import group
from .periods import Period, moment, windows_to_pool
from .selection import FEWEST_PEOPLE, WITHIN, Selection
from .sql import asking, batches
from .timeline import Gap, Timeline, read_gaps
from .topics import Correction, Merges, Topics
from .trends import growth

Kind = Literal["areas", "stories"]

LEAST_OBSERVED = 1 / 3  # of a window, for it to have a rate
LISTED = 12  # topics in each list
FEWEST_POSTS = 20  # for a share to mean anything
RECENT = 1 / 8  # of the period
YOUNG = 1 / 2
RISE = 1.25
RISE_POSTS = 10
RISE_Z = 4  # hundreds of topics are tried at once

NAMELESS = -2  # in place of a topic that too few of the selected people posted on

SUMS = ("citizens", "politicians", "excess", "covered", "copies")
_COUNTED = ("posts", "excess", "covered", "copies")
_MINUTES = f"""
    SELECT minute AS created_at, topic, area, role, {", ".join(_COUNTED)}
    FROM internal.minutes WHERE internal.within(minute, {{since}}, {{until}})
"""
# As numbers, since Arrow packs booleans into bits, slowly.
_SELECTED = """
    author, created_at, topic, area, role, 1::TINYINT AS posts, excess::TINYINT AS excess,
    (coalesce(model_terms, terms) > 0)::TINYINT AS covered, copied::TINYINT AS copies
"""
_AREAS = "FROM internal.story_areas({since}, {until})"


class Tally(NamedTuple):
    """Posts by window. One with a story counts in its area's row too."""

    ids: Ints
    posts: sparse.csr_array  # a row for each of `ids`
    everything: Ints

    def on(self, topic: int | None) -> Ints:
        if topic is None:
            return self.everything
        return np.asarray(self.posts[self.ids == topic].sum(axis=0))

    @property
    def with_topic(self) -> Ints:
        return self.everything - self.on(UNASSIGNED)

    def summed(self, windows: Array, rows: Bools | slice = slice(None)) -> "Sums":
        """`windows` marks those to add up, in a column for each sum if there are several."""
        marks = windows.astype(np.int64)
        totals = self.everything @ marks, self.with_topic @ marks
        return Sums(self.ids[rows], self.posts[rows] @ marks, *totals)


class Sums(NamedTuple):
    ids: Ints
    posts: Ints
    everything: Ints
    with_topic: Ints

    @property
    def total(self) -> Floats:
        """NaN if too few to take a share of."""
        return np.where(self.with_topic >= FEWEST_POSTS, self.with_topic, np.nan)


def _tallies(
    rows: Iterable[pa.RecordBatch], period: Period, merges: Merges, floor: bool
) -> dict[str, Tally]:
    """For each of `SUMS`. With `floor`, a topic needs enough people to be told from the others."""
    parts = zip(*(_cells(some, period, merges) for some in rows), strict=True)
    cells, sums, people = map(np.concatenate, parts)
    shape = cells.max(initial=0) // (2 * len(period.starts)) + 1, len(period.starts)
    places, windows, again = np.unravel_index(cells, (*shape, 2))
    if floor:
        seen = np.zeros(shape[0], np.uint64)
        np.bitwise_or.at(seen, places, people)
        few = np.bitwise_count(seen).take(places) < FEWEST_PEOPLE
        places[few & (places + NAMELESS != UNASSIGNED)] = 0
    used = np.flatnonzero(np.bincount(places, sums[:, 0] + sums[:, 1]))

    def tally(posts: Ints) -> Tally:
        some = np.flatnonzero(posts)
        by_topic = sparse.csr_array((posts[some], (places[some], windows[some])), shape)
        everything = np.bincount(windows, posts * (1 - again), shape[1]).astype(np.int64)
        return Tally(used + NAMELESS, by_topic[used], everything)

    return dict(zip(SUMS, map(tally, sums.T.copy()), strict=True))


def _cells(rows: pa.RecordBatch, period: Period, merges: Merges) -> tuple[Ints, Ints, Keys]:
    """Each cell, its `SUMS` and its people.

    A cell numbers a topic from `NAMELESS` on, a window, and whether its posts count there again.
    Each person sets one of 64 bits, so there are at least as many people as bits, which is far
    cheaper to know than their exact number.
    """
    windows = (numbers(rows["created_at"]) - period.since * MINUTE) // (period.width * MINUTE)
    own, again = merges.under(numbers(rows["topic"]), numbers(rows["area"]))
    twice = np.flatnonzero(again != UNASSIGNED)
    places = np.append(np.arange(len(rows)), twice)
    topics = np.append(own, again.take(twice)).astype(np.int64) - NAMELESS
    cells = 2 * (topics * len(period.starts) + windows.take(places))
    cells[len(rows) :] += 1
    groups, firsts = group(pa.table({"cell": cells}), ["cell"])
    sums, people = np.zeros((len(firsts), len(SUMS)), np.int64), np.zeros(len(firsts), np.uint64)
    counts = np.array([numbers(rows[name]) for name in ("role", *_COUNTED)], np.int32)
    authors = np.full(len(rows), NO_ONE, np.uint64)
    if "author" in rows.column_names:
        authors = numbers(rows["author"]).copy()
    _add_up(groups, places, counts, authors, sums, people)
    return cells.take(firsts), sums, people


@bare
def _add_up(
    cells: Indices, rows: Ints, counts: Indices, authors: Keys, sums: Ints, people: Keys
) -> None:
    for at in range(len(cells)):
        cell, row = np.uint32(cells[at]), np.uint64(rows[at])
        by_citizen = counts[0, row] != POLITICIAN
        sums[cell, 1 - by_citizen] += counts[1, row]
        sums[cell, 2] += counts[2, row] * by_citizen
        sums[cell, 3] += counts[3, row]
        sums[cell, 4] += counts[4, row]
        if by_citizen and authors[row] != np.uint64(NO_ONE):
            people[cell] |= np.uint64(1) << (authors[row] & np.uint64(63))


class Counts:
    """A period's posts by topic and window, read once for everyone who looks at it."""

    def __init__(
        self,
        cursor: Connection,
        timeline: Timeline,
        period: Period,
        selection: Selection | None = None,
        kind: Kind | None = None,
    ) -> None:
        self._period, self._replies = period, dict[int | None, api.Activity]()
        self._merges = Merges(ask := asking(cursor))
        if selection:
            rows = selection.rows(cursor, _SELECTED, period.fill(WITHIN))
        else:
            rows = batches(cursor, period.fill(_MINUTES))
        tallies = _tallies(rows, period, self._merges, bool(selection and not selection.too_few))
        self._citizens, self._politicians = tallies["citizens"], tallies["politicians"]
        self._copies, self._covered = tallies["copies"], int(tallies["covered"].everything.sum())
        # The sample that was checked says nothing of a selection's errors.
        correction = None if selection else Correction(ask)
        areas = ask(period.fill(_AREAS))
        self._salience = Salience(period, Topics(ask), tallies, correction, areas, kind)

        since, until = period.since * MINUTE, period.until * MINUTE
        gaps = [gap for gap in read_gaps(ask) if gap.until >= since and gap.since < until]
        self._lost = sum(gap.lost for gap in gaps)
        self._stream, self._narrowing = self._posts(None), None
        if selection:
            start = max(selection.since or period.since, period.since)
            gaps += [Gap(since, start * MINUTE, "posts are no longer stored one by one", 0)]
            self._stream = timeline.by_window(period, start)
            self._narrowing = api.Narrowing(
                reading=selection.reading,
                stream_posts=self._stream.sum(),
                since=moment(start) if start > max(period.since, timeline.first) else None,
                too_few=selection.too_few,
            )
        self._outages = timeline.outages(period, gaps)
        self._observed_minutes, self._observed_posts = timeline.observed(period, self._outages)

    def about(self, topic: int | None) -> api.Activity:
        topic = self._merges.current(topic)
        if topic not in self._replies:
            self._replies[topic] = self._reply(topic)
        return self._replies[topic]

    def _reply(self, topic: int | None) -> api.Activity:
        posts, all_posts = self._posts(topic), self._posts(None)
        narrowing = self._narrowing
        if narrowing and not posts.any():  # a topic within the selection has its own floor
            narrowing = narrowing.model_copy(update={"too_few": True})
        return api.Activity(
            period=self._period.reply(),
            topic=topic,
            narrowing=narrowing,
            posts=posts.sum(),
            politician_posts=self._politicians.on(topic).sum(),
            coverage=self._covered / all_posts.sum() if all_posts.any() else None,
            copy_share=self._copies.on(topic).sum() / posts.sum() if posts.any() else None,
            lost_posts=self._lost,
            windows=self._windows(posts, self._stream),
            outages=[
                api.Outage(since=moment(since), until=moment(until), reason=reason)
                for since, until, reason in self._outages
            ],
            recent_since=self._salience.recent_since,
            share_minutes=self._salience.share_minutes,
            topics=self._salience.of_listed(also=topic),
            **self._salience.lists,
        )

    def _posts(self, topic: int | None) -> Ints:
        return self._citizens.on(topic) + self._politicians.on(topic)

    def _windows(self, posts: Ints, all_posts: Ints) -> list[api.Window]:
        observed = self._observed_minutes / self._period.width
        overall_rates = self._observed_posts / np.maximum(self._observed_minutes, 1)
        rates = overall_rates * (posts / np.maximum(all_posts, 1))
        return [
            api.Window(
                start=moment(start),
                posts=posts[at] if observed[at] or all_posts[at] else None,
                posts_per_minute=rates[at] if observed[at] >= LEAST_OBSERVED else None,
                observed=observed[at],
            )
            for at, start in enumerate(self._period.starts)
        ]


class Salience:
    """Shares are of the posts that have a topic, less the citizens' `excess`.

    `areas` are rows of `internal.story_areas`.
    """

    def __init__(
        self,
        period: Period,
        topics: Topics,
        tallies: dict[str, Tally],
        correction: Correction | None,
        areas: pa.Table,
        kind: Kind | None,
    ) -> None:
        citizens, excess, politicians = (tallies[n] for n in ("citizens", "excess", "politicians"))
        self._period, self._topics, self._ids, self._areas = period, topics, citizens.ids, areas
        self._discovered, self._correction = topics.discovered(self._ids), correction
        windows, recent = np.arange(len(period.starts)), _recent_window(citizens.with_topic)
        self.recent_since = moment(period.starts[recent])
        self._sizes = (citizens.posts + politicians.posts).sum(axis=1)
        self._citizens = citizens = Tally(
            self._ids, citizens.posts - excess.posts, citizens.everything - excess.everything
        )
        pooled = int(windows_to_pool(citizens.with_topic, period.width, FEWEST_POSTS))
        self.share_minutes = pooled * period.width
        self._together = windows[:, None] // pooled == windows // pooled
        # By the field of `api.Salience` that is their share.
        self._sums = {
            "share": citizens.summed(windows >= 0),
            "politician_share": politicians.summed(windows >= 0),
            "earlier_share": citizens.summed(windows < recent),
            "recent_share": citizens.summed(windows >= recent),
        }
        self._posts = {name: self._corrected(sums) for name, sums in self._sums.items()}
        self.lists = self._ranked(kind)

    def of_listed(self, also: int | None) -> list[api.Salience]:
        wanted = [topic for topics in self.lists.values() for topic in topics]
        wanted += [] if also is None else [also]
        needed = np.isin(self._ids, wanted) | ~self._discovered  # to correct any area takes all
        series = self._citizens.summed(self._together, needed)
        shares = {name: (self._ids, self._posts[name], s.total) for name, s in self._sums.items()}
        shares["shares"] = series.ids, self._corrected(series), series.total
        areas = self._areas.filter(np.isin(numbers(self._areas["topic"]), wanted))
        parts = areas.sort_by([("share", "descending"), ("label", "ascending")]).to_pylist()
        return [
            api.Salience(
                **topic.described(),
                **{  # no row, if the topic has no post in the period
                    name: with_nulls(posts[ids == topic.topic].sum(axis=0) / total)
                    for name, (ids, posts, total) in shares.items()
                },
                posts=self._sizes[self._ids == topic.topic].sum(),
                areas={p["label"]: p["share"] for p in parts if p["topic"] == topic.topic},
            )
            for topic in self._topics.among(wanted)
        ]

    def _corrected(self, sums: Sums) -> Floats:
        posts = sums.posts.astype(float)
        if self._correction:
            areas = ~self._topics.discovered(sums.ids)
            posts[areas] = self._correction(sums.ids[areas].tolist(), posts[areas], sums.everything)
        return np.asarray(np.minimum(posts, sums.with_topic))

    def _share(self, name: str) -> Floats:
        return self._posts[name] / self._sums[name].total

    def _ranked(self, kind: Kind | None) -> dict[str, list[int]]:
        period, sizes = self._period, self._sizes
        story, discovered = self._topics.watched(self._ids), self._discovered
        listed = story & (discovered == (kind == "stories")) if kind else story

        then, now = self._sums["earlier_share"], self._sums["recent_share"]
        earlier, recent = then.posts, now.posts
        before, after = self._share("earlier_share"), self._share("recent_share")
        exposure = np.maximum(now.with_topic, 1) / np.maximum(then.with_topic, 1)
        ratio, z = growth(recent, earlier, exposure)
        rose = (ratio >= RISE) & (after > before) & (recent >= RISE_POSTS) & (z >= RISE_Z)

        age = period.until - self._topics.births(self._ids) / MINUTE
        new = discovered & (age > 0) & (age <= period.length * YOUNG) & (sizes >= FEWEST_POSTS)

        def top(chosen: Array, by: Array) -> list[int]:
            values = np.where(chosen, by, 0)
            order = np.argsort(-values, kind="stable")[:LISTED]
            return [int(self._ids[row]) for row in order if values[row] > 0]

        return {
            "largest": top(listed, self._posts["share"]),
            "agenda": top(
                listed, np.maximum(self._share("share"), self._share("politician_share"))
            ),
            "rising": top(story & rose, after - before),
            "newborn": top(new, recent + sizes / (sizes + 1)),  # size only breaks ties
        }


def _recent_window(posts: Ints) -> int:
    """Where the last part of the time that has posts begins."""
    active = np.flatnonzero(posts)
    if not len(active):
        return len(posts) - 1
    return int(max(active[-1] - max(round((active[-1] - active[0]) * RECENT), 1), 0))


def with_nulls(values: Array) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
