"""Saving and removing trackers, on a database that is stopped or live."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from ..schemas.settings import Settings
from ..schemas.settings.trackers import TrackerSettings
from ..streaming.store import Store
from ..streaming.store.setup import checked_identity
from ..streaming.trackers import Trackers
from .control import edit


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
