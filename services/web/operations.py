"""Routes for supervisors and Prometheus."""

from asyncio import wrap_future
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...schemas import api
from .asking import TheDesk

router = APIRouter(tags=["Operations"])


@router.get("/health")
async def health() -> api.Health:
    """The process is up. It needs no token."""
    return api.Health()


@router.get("/ready")
def ready(desk: TheDesk) -> api.Health:
    """The database can take posts and answer queries; otherwise 503. It needs no token."""
    if not desk.ready():
        raise HTTPException(503, "The run has stopped. Its log says why.")
    return api.Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(desk: TheDesk) -> Response:
    """For Prometheus."""
    collector = _Metrics(await wrap_future(desk.status()))
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)


@dataclass
class _Metrics:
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
