"""How a pipeline is doing, as told by Kafka alone."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from ...schemas.errors import BrokerError
from .cluster import Cluster, Topic
from .reports import Report, last_report, scorer_group, text_group

SAMPLE_SECONDS = 2.0


@dataclass(frozen=True)
class Status:
    """Lags count records of `posts`, and rates are records a second."""

    topic: str
    partitions: int
    text_agents: int
    scorers: int
    lag: int  # not yet committed to the database
    text_lag: int  # of those, not yet through a text agent
    lag_seconds: float | None  # how long the oldest has waited; known while a scorer runs
    arrival_rate: float
    scoring_rate: float
    outcomes: dict[str, int] = field(default_factory=dict)  # over the database's life
    gaps: int = 0


class _Sample(NamedTuple):
    report: Report | None
    ends: list[int]
    taken_at: float


def measure(cluster: Cluster, seconds: float = SAMPLE_SECONDS) -> Status:
    settings = cluster.settings
    if not (posts := cluster.find("posts")):
        raise BrokerError(
            f"There is no topic {settings.topic('posts')}. Check --prefix, or start `hustings run`."
        )
    before = _sample(cluster, posts)
    time.sleep(seconds)
    report, ends, now = _sample(cluster, posts)
    starts = cluster.starts(posts)
    group = report and text_group(settings, report.setup)
    sent = cluster.committed(group, "posts") if group else {}
    text_lag = sum(
        max(0, end - max(start, sent.get(partition, (0, ""))[0]))
        for partition, (start, end) in enumerate(zip(starts, ends, strict=True))
    )
    lag = max(0, sum(ends) - report.covered) if report else text_lag
    scorers = len(cluster.members(scorer_group(settings)))
    scoring_rate = 0.0
    if report and before.report and report.made_at > before.report.made_at:
        scored = max(0, sum(report.outcomes.values()) - sum(before.report.outcomes.values()))
        scoring_rate = scored / (report.made_at - before.report.made_at)
    return Status(
        topic=posts.name,
        partitions=posts.partitions,
        text_agents=len(cluster.members(group)) if group else 0,
        scorers=scorers,
        lag=lag,
        text_lag=min(text_lag, lag),
        lag_seconds=report.lag_seconds if report and scorers else None,
        arrival_rate=(sum(ends) - sum(before.ends)) / (now - before.taken_at),
        scoring_rate=scoring_rate,
        outcomes=report.outcomes if report else {},
        gaps=report.gaps if report else 0,
    )


def _sample(cluster: Cluster, posts: Topic) -> _Sample:
    return _Sample(last_report(cluster), cluster.ends(posts), time.monotonic())
