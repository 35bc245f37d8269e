"""Sending posts to Kafka."""

import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from ..schemas.errors import InputError, SettingsError
from ..schemas.settings import Settings
from ..streaming.kafka.cluster import Cluster
from ..streaming.kafka.publishing import Publisher
from ..streaming.kafka.session import Session
from ..streaming.sources import open_source


def publish(
    sources: Any,
    settings: Settings,
    *,
    speed: float | None = None,
    positions: Path | str | None = None,
    stop: threading.Event | None = None,
) -> Counter[tuple[str, str]]:
    """Send posts to Kafka, and return the records by outcome and reason.

    `speed` replays them at that multiple of their own pace. The file `positions` remembers how far
    each source was sent, so that the next call resumes there.
    """
    if speed is not None and not 0 < speed < float("inf"):
        raise SettingsError("The speed must be above 0. Leave it out to send all at once.")
    stop, source = stop or threading.Event(), open_source(sources, settings.input)
    bookmark = _Bookmark(None if positions is None else Path(positions))
    resumed = bool(bookmark.positions)
    with Cluster(settings.kafka) as cluster, Session(cluster, stop) as session:
        publisher = Publisher(session, speed, stop)
        with (
            session.watching(lambda: cluster.confirm("posts", publisher.topic)),
            closing(source.batches(bookmark.positions)) as batches,
        ):
            for batch in batches:
                if publisher.send(batch) and (resumed or _any_readable(publisher)):
                    bookmark.advance(batch.receipt.positions)
                if session.ending:
                    break
        session.raise_failure()
    if not (resumed or _any_readable(publisher) or stop.is_set()):
        raise InputError(
            "The input holds no readable record. Check the file, or describe it with --format or "
            "--columns."
        )
    return publisher.outcomes


def _any_readable(publisher: Publisher) -> bool:
    return any(outcome != "rejected" for outcome, _ in publisher.outcomes)


class _Bookmark:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.positions: dict[str, str] = {}
        if path and path.exists():
            try:
                self.positions = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
            except (OSError, ValueError):
                raise InputError(f"{path} is not a file of positions. Name a new file.") from None

    def advance(self, positions: dict[str, str]) -> None:
        if self._path and positions.items() - self.positions.items():
            self.positions = self.positions | positions
            partial = self._path.with_name(self._path.name + ".partial")
            try:
                partial.write_bytes(msgspec.json.encode(self.positions))
                partial.replace(self._path)
            except OSError as error:
                raise SettingsError(
                    f"Cannot write {self._path}: {error.strerror}. Check --positions."
                ) from None
