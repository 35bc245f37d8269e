"""The run and the health of its feed, for the page and for Prometheus."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...schemas import api
from ...schemas.errors import SettingsError
from ...schemas.settings.server import ServerSettings
from ...streaming.clock import SECOND, wall_time
from ...streaming.results import overview
from ...streaming.results.parties import estimated_parties, read_axes
from ...streaming.results.periods import moment
from ...streaming.results.selection import read_platforms
from ...streaming.results.sql import Ask
from ...streaming.results.timeline import Timeline
from ...streaming.scorer import Backlog, Commit, Scorer

RATE_SECONDS = 10

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
LEFT, RIGHT = "#0072b2", "#d55e00"
BETWEEN = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9")


class Progress:
    """How a live run is getting on, as of its last commit."""

    def __init__(self, scorer: Scorer) -> None:
        self._clock, self.live = scorer.clock, scorer.live
        self._reached = self.now = scorer.clock.reached
        self._started = self._heard = time.monotonic()
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=10_000)
        self.records = 0
        self.backlog: Backlog | None = None  # Kafka's
        scorer.subscribe(after_commit=self._committed)

    def _committed(self, commit: Commit) -> None:
        self.live = commit.live
        self._reached, self.now = self._clock.reached, commit.now
        self.backlog = commit.backlog
        if records := commit.receipt.passed.total():
            self._heard = time.monotonic()
            self._arrivals.append((self._heard, records))
            self.records += records

    @property
    def lag_seconds(self) -> float | None:
        if self.backlog:
            return self.backlog.seconds
        if not self.live or self._reached is None:
            return None
        return max(wall_time() - self._reached, 0) / SECOND

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._heard

    @property
    def records_per_second(self) -> float:
        now = time.monotonic()
        since = max(now - RATE_SECONDS, self._started)
        records = sum(count for at, count in self._arrivals.copy() if at > since)
        return records / max(now - since, 1)


def check_colours(ask: Ask, settings: ServerSettings) -> None:
    parties = overview.read_positions(ask)
    if parties and (unknown := sorted(settings.party_colours.keys() - parties.keys())):
        raise SettingsError(
            f"server.party_colours names {unknown[0]!r}, which is not a party on the scale. "
            f"Choose from: {', '.join(parties)}."
        )


def read_parties(ask: Ask, settings: ServerSettings) -> list[api.Party]:
    positions = overview.read_positions(ask)
    colours = party_colours([*positions], settings.party_colours)
    return [
        api.Party(name=name, position=position, colour=colour)
        for (name, position), colour in zip(positions.items(), colours, strict=True)
    ]


def read_status(
    ask: Ask,
    settings: ServerSettings,
    timeline: Timeline,
    progress: Progress | None,
) -> api.Status:
    """A stopped database has no `progress`."""
    parties = read_parties(ask, settings)  # `hustings update` may change them
    begun = len(timeline.minutes) > 0
    return api.Status(
        title=settings.title,
        notice=settings.notice,
        source=settings.source,
        parties=parties,
        axes=read_axes(ask),
        estimates_parties=bool(estimated_parties(ask)),
        edition=overview.read_edition(ask) if parties else None,
        platforms=read_platforms(ask),
        first=moment(timeline.first) if begun else None,
        now=moment(timeline.now) if begun else None,
        stray_posts=timeline.strays,
        undelivered_alerts=overview.count_undelivered(ask),
        outcomes=overview.read_outcomes(ask),
        input="stopped" if not progress else "live" if progress.live else "files",
        lag_seconds=progress.lag_seconds if progress else None,
        waiting_records=progress.backlog.records if progress and progress.backlog else None,
        idle_seconds=progress.idle_seconds if progress else None,
        records_per_second=progress.records_per_second if progress else None,
    )


def party_colours(parties: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """For parties from left to right.

    >>> party_colours(["Lab", "LD", "Con"], {"Lab": "#e4003b"})
    ['#e4003b', '#009e73', '#d55e00']
    """
    usual = [LEFT, *(BETWEEN[at % len(BETWEEN)] for at in range(len(parties) - 2)), RIGHT]
    return [chosen.get(party, colour) for party, colour in zip(parties, usual, strict=False)]


@dataclass
class Metrics:
    status: api.Status

    def collect(self) -> Iterator[Metric]:
        status = self.status
        records = CounterMetricFamily(
            "hustings_records", "Records, by what became of them.", labels=["outcome", "reason"]
        )
        for row in status.outcomes:
            records.add_metric([row.outcome, row.reason or ""], row.count)
        yield records
        now = status.now.timestamp() if status.now else None
        gauges = {
            "lag_seconds": ("How far scoring is behind.", status.lag_seconds),
            "waiting_records": ("Records on Kafka, not yet scored.", status.waiting_records),
            "idle_seconds": ("Since a record last arrived.", status.idle_seconds),
            "undelivered_alerts": ("Alerts in the outbox.", status.undelivered_alerts),
            "event_time_seconds": ("The stream's present.", now),
        }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"hustings_{name}", meaning, value)
        yield from ProcessCollector(registry=None).collect()
