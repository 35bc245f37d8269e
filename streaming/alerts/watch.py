"""The rules inside a run's transactions."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from msgspec import json

from ...schemas.alerts import Alert
from ...schemas.errors import SettingsError
from ...schemas.settings import Settings
from ..clock import DAY, HOUR, MINUTE, SECOND, wall_time
from ..grouping import numbers
from ..scorer import Commit, Scorer
from ..store.database import append, replace, run
from . import reading
from .episodes import Event, Fired
from .judge import Judge, State
from .lag import LagMeter
from .measures import measure, no_cells, packed, unpacked
from .table import alerts_table
from .terms import RecentPosts
from .topics import Topics
from .wording import alerts_for

MOST_LATE = 0.2  # of the baseline's posts


class Watch:
    """Call it from a hook. It stores alerts and its own state, and returns the notifications."""

    def __init__(self, scorer: Scorer) -> None:
        self._store, self._clock = scorer.store, scorer.clock
        self._rows_last = _rows_last(scorer.settings)
        # Only `durable` sees the sums of this transaction, and only `personal` its posts.
        self._ask = partial(run, self._store.durable)
        self._ask_people = partial(run, self._store.personal)
        stored = self._ask("SELECT state, cells FROM internal.judge").to_pylist()
        if stored:
            state = json.decode(stored[0]["state"], type=State, dec_hook=_alert_from)
            self._judge = Judge(scorer.settings.alerts, state, unpacked(stored[0]["cells"]))
        else:
            self._judge = Judge(scorer.settings.alerts)
        self._words = RecentPosts(self._judge.width)
        self._lag = LagMeter(self._store.facts.get("lag"))
        self._outages: list[tuple[int, int]] | None = None

    def __call__(self, commit: Commit) -> list[Alert]:
        judge = self._judge
        if not judge.rules and not judge.state.episodes:
            return []
        self._words.add(commit.batches)
        if commit.receipt.gaps:
            self._outages = None
        changed = self._drop_overtaken_baseline(commit)
        alerts: list[Alert] = []
        if (until := self._due(commit)) > judge.since:
            alerts, changed = self._judge_windows(until), True
            if not commit.final:
                self._words.tidy(judge.since)
        elif self._words.is_untidy:
            self._words.tidy(judge.since)
        if commit.live and (lag := self._lag.read(commit, wall := wall_time())):
            alerts += alerts_for(judge.lagging(wall, *lag), judge, {}, {})
        if changed or alerts:
            self._write(alerts)
        return [a for a in alerts if a.state == "firing" or self._announces_end(a)]

    def _due(self, commit: Commit) -> int:
        judge = self._judge
        if commit.now is None:
            return judge.since
        if judge.state.origin is None:
            judge.begin(reading.origin(self._ask_people, self._ask) or commit.now)
        return judge.due(commit.now, self._clock.recent.tolist() if commit.final else None)

    def _judge_windows(self, until: int) -> list[Alert]:
        judge, store = self._judge, self._store
        cells = measure(self._ask_people, judge.since, until, judge.width)
        if not self._rows_last and len(cells):
            row = {"minutes": [judge.state.minutes], "cells": [packed(cells)]}
            append(store.durable, "measures", pa.table(row))
        if self._outages is None:
            self._outages = reading.outages(self._ask)
        topics = Topics(self._ask)
        events = judge.advance(cells, until, topics, self._outages)
        return alerts_for(events, judge, topics.labels, self._terms(events))

    def _terms(self, events: Sequence[Event]) -> dict[Fired, list[str]]:
        keys = {}
        for event in events:
            if isinstance(event, Fired) and event.finding.authors:
                keys[event] = self._words.terms(event, self._judge.side(event))
        return reading.spelt(self._ask, keys, "key")

    def _drop_overtaken_baseline(self, commit: Commit) -> bool:
        """Files out of order add to windows that were judged. Those then understate the pace."""
        judge = self._judge
        if commit.live or not len(judge.cells):
            return False
        until = judge.state.judged
        since = until - judge.settings.baseline_windows * judge.width
        times = (numbers(batch.posts["created_at"]) for batch in commit.batches)
        late = sum(np.count_nonzero((part >= since) & (part < until)) for part in times)
        if late <= MOST_LATE * judge.recent_posts():
            return False
        judge.cells = no_cells()
        judge.begin(until)
        return True

    def _announces_end(self, alert: Alert) -> bool:
        rule = self._judge.settings.rules.get(alert.rule)
        return rule is not None and rule.send_resolved

    def _write(self, alerts: Sequence[Alert]) -> None:
        durable, judge = self._store.durable, self._judge
        latest = {alert.id: alert for alert in alerts}
        replace(durable, "alerts", alerts_table(latest.values()))
        state = json.encode(judge.state, enc_hook=Alert.model_dump)
        run(durable, "DELETE FROM internal.judge")
        append(durable, "judge", pa.table({"state": [state], "cells": [packed(judge.cells)]}))


def _rows_last(settings: Settings) -> bool:
    """Whether the posts' rows stay for good. They must at least outlast their window."""
    store, alerts = settings.store, settings.alerts
    kept = (
        HOUR if store.identities == "none" else store.retention_days and store.retention_days * DAY
    )
    if kept and alerts.window_minutes * MINUTE + alerts.lateness_seconds * SECOND > kept + MINUTE:
        raise SettingsError(
            f"Posts are kept for {kept / MINUTE:.0f} minutes, which is less than an alert window "
            "and its lateness. Lower alerts.window_minutes or alerts.lateness_seconds."
        )
    return not kept


def _alert_from(kind: type[Alert], fields: object) -> Alert:
    return kind.model_validate(fields)
