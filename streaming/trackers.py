"""Saved searches: each new post is held against them, and a new one against the stored posts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import to_builtins

from ..models.model import Model
from ..models.text import Tokens
from ..models.text.matcher import Matcher
from ..models.text.query import Query, QueryReader
from ..schemas.arrays import Bytes, Ints, numbers
from ..schemas.errors import InputError, QueryError
from ..schemas.settings.text import TextSettings
from ..schemas.settings.trackers import TrackerSettings
from .identity import Cipher
from .matching import MatchColumns, match_bits, matched_rows
from .results.overview import describe_trackers
from .results.sql import asking
from .store import Store
from .store.files import Connection
from .store.trackers import (
    Matches,
    StoredTrackers,
    Tracker,
    matching_stored,
    named,
    next_serial,
    query_reader,
    searchable_since,
)

MOST_TRACKERS = 500
LONGEST_NAME = 60


class Change(NamedTuple):
    """What `Trackers.prepare` has worked out, without writing anything."""

    kept: list[Tracker]  # as they were, but for their group, say
    dropped: list[str]
    new: list[Tracker]
    queries: list[Query]  # of the new ones
    matcher: Matcher
    serials: list[Ints]  # their posts
    searched: int  # the serial before which those were looked for


class Trackers:
    def __init__(self, store: Store, cipher: Cipher) -> None:
        self._store, self._cipher, self.stored = store, cipher, StoredTrackers(store)
        self._text = TextSettings.model_validate(store.facts["text"])
        self._columns = MatchColumns(self._text)
        self._read: dict[int, Query] = {}  # by tracker
        self._pending: list[Bytes] = []
        self._read_queries()

    @property
    def queries(self) -> Sequence[Query]:
        """The same object until the trackers change."""
        return self._columns.queries

    def _read_queries(self) -> None:
        if unread := [t for t in self.stored.all if t.tracker not in self._read]:
            reader = QueryReader(self._text)
            self._read |= {t.tracker: reader.read(t.query, t.accounts) for t in unread}
        self._columns.queries = [self._read[tracker.tracker] for tracker in self.stored.all]

    def add(self, posts: pa.Table, tokens: Tokens) -> None:
        """Note these posts' matches, which are found here if their text stage had other queries."""
        if self.queries:
            self._pending.append(match_bits(self._columns(posts, tokens), len(self.queries)))

    def write(self, added: Sequence[pa.Table]) -> None:
        """`added` holds the rows of a commit's posts, in one table or none."""
        if self._pending:
            bits, trackers, self._pending = np.hstack(self._pending), self.stored.all, []
            self._count(added[0], trackers, [matched_rows(bits, at) for at in range(len(trackers))])

    def _count(self, posts: pa.Table, trackers: Sequence[Tracker], rows: Sequence[Ints]) -> None:
        times = numbers(posts["created_at"])
        rows = [
            own if tracker.began is None else own[times[own] >= tracker.began]
            for tracker, own in zip(trackers, rows, strict=True)
        ]
        owners = np.array([tracker.tracker for tracker in trackers], np.int32)
        matches = Matches(owners.repeat([*map(len, rows)]), np.concatenate(rows, dtype=np.int32))
        self.stored.count(posts, matches)

    def prepare(
        self,
        cursor: Connection,
        wanted: Mapping[str, TrackerSettings],
        configured: bool,
        model: Model | None = None,
    ) -> Change:
        """Check these trackers and search the past for them, which need not hold up a run.

        If they are `configured`, they replace all that earlier settings had.
        """
        reader, searched = (
            query_reader(cursor, model.roster if model else None),
            next_serial(cursor),
        )
        began = searchable_since(cursor)
        stored = {tracker.name.casefold(): tracker for tracker in self.stored.all}
        kept, new, queries = [], [], []
        names = [_checked(name, "name") for name in wanted]
        if len(folded := {name.casefold() for name in names}) < len(names):
            raise InputError("Two trackers have the same name. Rename one.")
        if len(folded | stored.keys()) > MOST_TRACKERS:
            raise InputError(f"A database has {MOST_TRACKERS} trackers at most. Remove some.")
        for name, given in zip(names, wanted.values(), strict=True):
            group = None if given.group is None else _checked(given.group, "group")
            if (same := stored.get(name.casefold())) and same.query == given.query:
                kept.append(same._replace(name=name, tracker_group=group, configured=configured))
                continue
            queries.append(query := _read(reader, name if configured else None, given.query))
            about = query.text, query.reading, query.accounts, group
            new.append(Tracker(0, name, *about, began, configured))
        matcher = Matcher(queries, reader.stemmer)
        where = f"serial < {searched}"
        serials = matching_stored(cursor, self._cipher, matcher, where) if new else []
        dropped = [name for name, t in stored.items() if t.configured and name not in folded]
        return Change(kept, dropped if configured else [], new, queries, matcher, serials, searched)

    def apply(self, change: Change) -> None:
        """In a transaction of its own. No post may be waiting for a commit."""
        standing = {tracker.tracker for tracker in self.stored.all}
        with self._store.transaction():
            self.stored.put([t for t in change.kept if t.tracker in standing])
            self._drop([*change.dropped, *(tracker.name for tracker in change.new)])
            if trackers := self.stored.put(change.new):
                where = f"serial >= {change.searched}"
                later = matching_stored(self._store.personal, self._cipher, change.matcher, where)
                serials = [*map(np.concatenate, zip(change.serials, later, strict=True))]
                for posts, rows in self.stored.rows_of(serials):
                    self._count(posts, trackers, rows)
        self._read |= zip((tracker.tracker for tracker in trackers), change.queries, strict=True)
        self._read_queries()

    def save(
        self,
        wanted: Mapping[str, TrackerSettings],
        configured: bool = False,
        model: Model | None = None,
    ) -> None:
        self.apply(self.prepare(self._store.personal, wanted, configured, model))

    def remove(self, name: str) -> None:
        """No post may be waiting for a commit."""
        named(self.stored.all, name)
        with self._store.transaction():
            self._drop([name.strip()])
        self._read_queries()

    def _drop(self, names: Sequence[str]) -> None:
        folded = {name.casefold() for name in names}
        for tracker in self.stored.all:
            if tracker.name.casefold() in folded:
                self.stored.drop(tracker)

    def describe(self, name: str) -> dict[str, Any]:
        """Its row of the view `trackers`, as JSON."""
        name = named(self.stored.all, name).name
        rows = describe_trackers(asking(self._store.durable))
        return dict(to_builtins(next(row for row in rows if row["tracker"] == name)))


def _checked(text: str, role: str) -> str:
    if not 0 < len(text := text.strip()) <= LONGEST_NAME or not text.isprintable():
        raise InputError(f"A tracker's {role} is 1 to {LONGEST_NAME} printable characters.")
    return text


def _read(reader: QueryReader, setting: str | None, text: str) -> Query:
    try:
        return reader.read(text)
    except QueryError as error:
        problem = f"trackers.{setting}: {error.problem}" if setting else error.problem
        raise QueryError(problem, text, error.start, error.end) from None
