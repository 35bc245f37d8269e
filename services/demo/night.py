"""The demo from start to finish: simulate, fit, stream, and compare with the truth."""

import functools
import hashlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.errors import SettingsError
from ...schemas.settings import Settings
from ...streaming.export import write_table
from ..fitting import fit
from ..running import Summary, Watcher, run
from .findings import Findings, compare
from .simulation import Election, Scenario, simulate
from .wording import CANDIDATES, RUMOUR, TOPICS

HEAD_START = 80  # minutes that are streamed before a replay begins
SPEED = 30.0
TITLE = "A simulated election night"
DASHBOARD = {
    "title": TITLE,
    "notice": "Simulated data",
    "party_colours": {
        "Lantern": "#0072b2",
        "Meadow": "#56b4e9",
        "Compass": "#e69f00",
        "Keystone": "#d55e00",
    },
}

TRACKERS: dict[str, Any] = {
    **{name: {"query": name.lower(), "group": "Candidates"} for name in CANDIDATES},
    TOPICS[RUMOUR]: "#MissingBoxes OR (northgate AND boxes)",
}

MODEL, DATABASE = "demo.model", "demo.duckdb"
TABLES = (
    "posts.jsonl",
    "speeches.jsonl",
    "politicians.csv",
    "seeds.csv",
    "follows.csv",
    "truth.csv",
)
FILES = (*TABLES, MODEL, DATABASE, f"{DATABASE}.key", f"{DATABASE}.wal")
CHECKSUMS = ".hustings-demo"


class Spectator(Watcher):
    """Hears how the demo is getting on."""

    def simulated(self, election: Election) -> None:
        """The election is invented, and fitting begins."""

    def found(self, findings: Findings) -> None:
        """After the head start of a replay, and when the night ends."""


def demo(
    out: Path | str | None = None,
    *,
    serve: bool = False,
    seed: int = 0,
    speed: float = SPEED,
    settings: Settings | None = None,
    stop: threading.Event | None = None,
    spectator: Spectator | None = None,
) -> Findings | None:
    """Run the demo, and keep its files in `out` if that is given.

    With `serve`, the night is replayed on the dashboard at `speed` times its own pace, until `stop`
    is set. It returns `None` if it is stopped before any post is scored.
    """
    stop, spectator = stop or threading.Event(), spectator or Spectator()
    settings = (settings or Settings()).updated(server=DASHBOARD, trackers=TRACKERS)
    with demo_folder(out) as folder:
        election = simulate(Scenario(seed=seed))
        spectator.simulated(election)
        if out is not None:
            write_tables(election, folder)
        model = fit(
            election.speeches,
            election.politicians,
            election.order,
            seeds=election.seeds,
            follows=election.follows,
            settings=settings,
            out=folder / MODEL,
        )
        if stop.is_set():
            return None
        db, posts = folder / DATABASE, election.posts
        early = pc.field("created_at") < election.scenario.time(HEAD_START)
        # Not stopped part of the way: it takes a moment, and leaves a database worth comparing.
        run(posts.filter(early) if serve else posts, db, model, settings=settings)
        compared = functools.partial(compare, election, model, db)
        spectator.found(findings := compared())
        if serve and not stop.is_set():
            relay = _Relay(spectator, compared)
            replay = _paced(posts.filter(~early), speed, stop)
            run(replay, db, model, settings=settings, serve=True, stop=stop, watcher=relay)
            findings = compared()
        return findings


class _Relay(Watcher):
    def __init__(self, spectator: Spectator, compared: Callable[[], Findings]) -> None:
        self._spectator, self._compared = spectator, compared

    def serving(self, url: str) -> None:
        self._spectator.serving(url)

    def ended(self, summary: Summary) -> None:
        self._spectator.found(self._compared())
        self._spectator.ended(summary)


def _paced(posts: pa.Table, speed: float, stop: threading.Event) -> Iterator[dict[str, Any]]:
    """Each post when its time has come."""
    started, first = time.monotonic(), posts["created_at"][0].as_py()
    for batch in posts.to_batches(1000):
        for post in batch.to_pylist():
            due = started + (post["created_at"] - first).total_seconds() / speed
            if stop.wait(max(due - time.monotonic(), 0)):
                return
            yield post


@contextmanager
def demo_folder(out: Path | str | None) -> Iterator[Path]:
    """A folder that holds none of `FILES`: `out`, or else a temporary one.

    Only files that an earlier demo wrote, and that have not changed, are replaced.
    """
    if out is None:
        with tempfile.TemporaryDirectory(prefix="hustings-demo-") as temporary:
            yield Path(temporary)
        return
    folder = Path(out)
    try:
        _clear(folder)
    except OSError as error:
        raise SettingsError(f"Cannot use {folder}: {error.strerror}. Check --out.") from None
    try:
        yield folder
    finally:
        (folder / CHECKSUMS).write_text("".join(map(_checksum, _present(folder))))


def write_tables(election: Election, folder: Path) -> None:
    for name in TABLES:
        write_table(getattr(election, Path(name).stem), folder / name)


def _clear(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record, present = folder / CHECKSUMS, _present(folder)
    ours = record.read_bytes() if record.exists() else b""
    for path in present:
        if path.is_symlink() or path.is_dir() or _checksum(path).encode() not in ours:
            raise SettingsError(
                f"{path} is not as an earlier demo left it, so it will not be replaced. Move it, "
                "or choose another --out."
            )
    record.write_text("")
    for path in present:
        path.unlink()


def _present(folder: Path) -> list[Path]:
    return [path for name in FILES if (path := folder / name).is_symlink() or path.exists()]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}\n"
