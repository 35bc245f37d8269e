"""Saving, removing and reading trackers, on a database that is stopped or live."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..schemas.settings import Settings
from ..schemas.settings.trackers import TrackerSettings
from ..streaming.results.periods import Bounds, Moment
from ..streaming.store import Store
from ..streaming.store.files import Connection, read_facts
from ..streaming.store.setup import checked_identity
from ..streaming.store.texts import cipher_of
from ..streaming.trackers import Trackers
from .control import consult, edit

WORDS = pa.schema(
    dict.fromkeys(["tracker", "side", "word"], pa.string())
    | dict.fromkeys(["share", "other_share"], pa.float64())
)


@dataclass(frozen=True)
class Tracked:
    """A row of the view `trackers`."""

    tracker: str
    query: str
    reading: str  # what is looked for
    tracker_group: str | None
    since: datetime | None  # how far back it reaches; `None` while the database has no post
    posts: int


def track(
    name: str,
    query: str,
    db: Path | str,
    settings: Settings | None = None,
    *,
    group: str | None = None,
) -> Tracked:
    """Count the posts that match a query, past and future. A known name gets the new query."""
    settings = settings or Settings()
    row = edit(
        db, "track", partial(_track, settings), settings, name=name, query=query, group=group
    )
    return Tracked(**row | {"since": row["since"] and datetime.fromisoformat(row["since"])})


def untrack(name: str, db: Path | str, settings: Settings | None = None) -> None:
    """Remove a tracker and its figures. Its alerts stay."""
    settings = settings or Settings()
    edit(db, "untrack", partial(_untrack, settings), settings, name=name)


def tracker_words(
    names: str | Sequence[str],
    db: Path | str,
    settings: Settings | None = None,
    *,
    since: Moment = None,
    until: Moment = None,
) -> pa.Table:
    """The words that set each side's citizens apart in the posts of one tracker, or of several."""
    from ..streaming.results.evidence import read_tracker_words  # it needs SciPy

    def stopped(connection: Connection, names: list[str], **_: Moment) -> list[dict[str, Any]]:
        cipher = cipher_of(read_facts(connection), Path(db), (settings or Settings()).store)
        return read_tracker_words(connection, cipher, names, bounds)

    bounds = Bounds.of(since, until).widened(timedelta(minutes=1))
    since, until = (end and end.isoformat() for end in bounds)
    names = [names] if isinstance(names, str) else [*names]
    rows = consult(db, "tracker_words", stopped, names=names, since=since, until=until)
    return pa.Table.from_pylist(rows, WORDS)


def _track(
    settings: Settings, store: Store, name: str, query: str, group: str | None
) -> dict[str, Any]:
    trackers = _trackers(settings, store)
    trackers.save({name: TrackerSettings(query=query, group=group)})
    return trackers.describe(name)


def _untrack(settings: Settings, store: Store, name: str) -> None:
    _trackers(settings, store).remove(name)


def _trackers(settings: Settings, store: Store) -> Trackers:
    settings = settings.updated(store={"identities": store.facts["identities"]})
    return Trackers(store, checked_identity(store, settings).cipher)
