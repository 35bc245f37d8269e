"""A run: the scorer, with everything that watches it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..models.model import Model
from ..schemas.alerts import Alert
from ..schemas.settings import Settings
from ..schemas.settings.store import Identities
from ..streaming.embedded import run_embedded
from ..streaming.scorer import POSTED, Scorer
from ..streaming.sources import open_source
from ..streaming.store.database import run as run_sql
from .alerts import Alerting, alerting, check_destinations
from .control import listening

FEW_RECORDS, ALMOST_ALL = 10, 0.9


@dataclass(frozen=True)
class Summary:
    """`outcomes` and `seconds` are this run's; the rest describes the whole database."""

    outcomes: Counter[tuple[str, str]]  # (outcome, reason) -> records
    seconds: float
    topics: pa.Table
    cut_short: bool = False  # it was stopped before the end of files that have one
    resumed: bool = False  # the database held posts before

    @property
    def kept(self) -> int:
        return self.outcomes["kept", ""]

    def dropped(self, *outcomes: str) -> float:
        """The share of records with these outcomes, leaving aside those that a filter skipped."""
        counts = Counter[str]()
        for (outcome, _), count in self.outcomes.items():
            counts[outcome] += count
        return sum(counts[one] for one in outcomes) / max(counts.total() - counts["skipped"], 1)

    @property
    def kept_almost_none(self) -> bool:
        """A later run may well meet nothing but posts that it knows."""
        faults = ["rejected"] if self.resumed else ["rejected", "duplicate"]
        return self.outcomes.total() >= FEW_RECORDS and self.dropped(*faults) > ALMOST_ALL


class Watcher:
    """Hears how a run is getting on. The command line's draws a progress bar."""

    def started(self, reload: Callable[[Settings], None]) -> None:
        """The database is open. From now on, any thread may call `reload` with other settings.

        Their alert rules, destinations and trackers then apply. Wrong ones raise an error, and
        change nothing.
        """

    def serving(self, url: str) -> None:
        """The dashboard is up."""

    def advanced(self, posts: int, done: int, total: int | None) -> None:
        """More posts are scored, and `done` of the source's `total` bytes are read."""

    def ended(self, summary: Summary) -> None:
        """The input has ended and is committed. With `serve`, the run goes on serving."""


def run(
    sources: Any,
    db: Path | str,
    model: Model | Path | str | None = None,
    *,
    settings: Settings | None = None,
    identities: Identities | None = None,
    frozen: bool | None = None,
    keep_text: bool | None = None,
    serve: bool = False,
    on_alert: Callable[[Alert], None] | None = None,
    stop: threading.Event | None = None,
    watcher: Watcher | None = None,
) -> Summary:
    """Score posts into a database, resuming where an earlier run left off.

    `sources` are paths, feeds, a data frame or dicts. It returns when they end, or with `serve` or
    a live feed when `stop` is set.
    """
    started = time.monotonic()
    stop, watcher, db = stop or threading.Event(), watcher or Watcher(), Path(db)
    settings = (settings or Settings()).updated(
        store={"identities": identities, "keep_text": keep_text}, ideology={"frozen": frozen}
    )
    if isinstance(model, Path | str):
        model = Model.load(model)
    settings = settings.exempting(model.roster.accounts if model else ())
    source = open_source(sources, settings.input) if sources is not None else None
    live = source is None or source.live
    with monitoring(db, model, settings, live, serve, on_alert, watcher) as scorer:
        cut_short = False
        if source:
            if settings.input.keywords:  # an update, past or to come, lists more politicians
                settings.exempt(listed := scorer.settings.input.exempt)
                scorer.subscribe(after_commit=lambda _: settings.exempt(listed))
            ended = run_embedded(
                source,
                scorer,
                stop,
                lambda batch: watcher.advanced(len(batch.posts), *source.progress()),
            )
            cut_short = not (ended or live)
            watcher.ended(summary := summarise(scorer, started, cut_short))
            if not serve:
                return summary
        while serve and not stop.wait(0.1):
            scorer.commit_if_due()
        return summarise(scorer, started, cut_short)


@contextmanager
def monitoring(
    db: Path,
    model: Model | Path | str | None,
    settings: Settings,
    live: bool,
    serve: bool,
    on_alert: Callable[[Alert], None] | None,
    watcher: Watcher,
    on_alerting: Callable[[Alerting], None] = lambda alerting: None,
) -> Iterator[Scorer]:
    """An open scorer, reachable by other commands, with its alerts and its dashboard."""
    if isinstance(model, Path | str):
        model = Model.load(model)
    check_destinations(settings)
    with Scorer(db, model, settings, live=live) as scorer, ExitStack() as stack:
        stack.enter_context(listening(scorer))
        on_alerting(alerts := stack.enter_context(alerting(scorer, on_alert)))
        watcher.started(partial(_reload, scorer, alerts))
        if serve:
            from .web import serving

            url = stack.enter_context(serving(scorer))
            scorer.listen(POSTED, if_used_before=True)
            watcher.serving(url)
        yield scorer


def _reload(scorer: Scorer, alerts: Alerting, settings: Settings) -> None:
    alerts.check(settings)
    scorer.save_trackers(settings.trackers, configured=True)
    alerts.configure(settings)


def summarise(scorer: Scorer, started: float, cut_short: bool = False) -> Summary:
    with scorer.store.cursor() as cursor:
        topics = run_sql(cursor, "FROM topics WHERE posts > 0")
    outcomes = scorer.outcomes.copy()
    resumed = scorer.store.facts["posts"] > outcomes["kept", ""] + outcomes["notice", "edit"]
    return Summary(outcomes, time.monotonic() - started, topics, cut_short, resumed)
