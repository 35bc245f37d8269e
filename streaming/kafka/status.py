"""How a pipeline is doing, as told by Kafka alone.

The scorer leaves a report with each offset that it commits to its group. Text agents check
themselves against it, and `hustings status` reads it from any machine.
"""

import hashlib
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from ...schemas.errors import BrokerError
from ...schemas.settings.kafka import KafkaSettings
from .cluster import Cluster, Topic

SAMPLE_SECONDS = 2.0


class Setup(msgspec.Struct, frozen=True):
    """Fingerprints of all that shapes a terms batch. None of them is a secret."""

    format: int
    model: str
    text: str
    identities: str
    key: str
    input: str
    posts: str
    keep_text: bool = False


class Report(msgspec.Struct):
    setup: Setup
    made_at: float
    covered: int  # the sum of the offsets of `posts` that the database has reached
    lag_seconds: float
    outcomes: dict[str, int]  # records, over the database's life
    gaps: int
    queries: bytes = b""  # the trackers', for text agents: see `terms.seal_queries`


def scorer_group(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.scorer"


def text_group(settings: KafkaSettings, setup: Setup) -> str:
    """With another model or key it is another group, which reads `posts` from the start."""
    digest = hashlib.blake2b(f"{setup.model} {setup.text} {setup.key}".encode(), digest_size=4)
    return f"{settings.prefix}.text.{digest.hexdigest()}"


def last_report(cluster: Cluster) -> Report | None:
    _, note = cluster.committed(scorer_group(cluster.settings), "terms").get(0, (0, ""))
    try:
        return msgspec.json.decode(note, type=Report)
    except msgspec.DecodeError:  # no scorer yet, or its offsets were reset by hand
        return None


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
        ours = "--prefix, or start `hustings run`"
        remedy = "kafka.posts_topic" if settings.posts_topic else ours
        raise BrokerError(f"There is no topic {settings.topic('posts')}. Check {remedy}.")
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
