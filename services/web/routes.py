"""Routes that only read: figures, their stream of events, and the run's health."""

import asyncio
from asyncio import wrap_future
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...schemas import api
from .parameters import TheQueries, TheTopic, TheView
from .status import Metrics

router = APIRouter(tags=["Figures"])
operations = APIRouter(tags=["Operations"])

LOOK_SECONDS = 0.25
WAITING_LOOK_SECONDS = 0.02  # until a view's first figures are ready


@router.get("/status")
async def status(queries: TheQueries) -> api.Status:
    """The run, its parties and the health of its feed."""
    return await wrap_future(queries.status())


@router.get("/activity")
async def activity(queries: TheQueries, view: TheView, topic: TheTopic = None) -> api.Activity:
    """Volume, outages, topic salience, rising topics and the politicians' agenda."""
    return (await wrap_future(queries.counts(view))).about(topic)


@router.get("/ideology")
async def ideology(queries: TheQueries, view: TheView, topic: TheTopic = None) -> api.Ideology:
    """The distribution of citizens' scores, its movement, and each topic's make-up."""
    return (await wrap_future(queries.leanings(view, by_topic=topic is not None))).about(topic)


@router.get("/alerts")
async def alerts(queries: TheQueries, view: TheView) -> api.Alerts:
    """What changed in the period."""
    return await wrap_future(queries.alerts(view))


@router.get("/topics")
async def topics(queries: TheQueries) -> list[api.Topic]:
    """Every topic, the largest first."""
    return await wrap_future(queries.topics())


@router.get("/events", response_class=EventSourceResponse)
async def events(
    queries: TheQueries, view: TheView, topic: TheTopic = None
) -> AsyncIterator[ServerSentEvent]:
    """The events `status`, `activity`, `alerts` and `ideology`: at once, and as they change.

    Each holds the whole reply of the route of that name, so a new connection misses nothing.
    """
    feeds: dict[str, tuple[Callable[[], Future[Any]], Callable[[Any], Any]]] = {
        "status": (queries.status, lambda reply: reply),
        "activity": (lambda: queries.counts(view), lambda counts: counts.about(topic)),
        "alerts": (lambda: queries.alerts(view), lambda reply: reply),
        "ideology": (
            lambda: queries.leanings(view, by_topic=topic is not None),
            lambda leanings: leanings.about(topic),
        ),
    }
    seen: dict[str, Future[Any]] = {}
    while not queries.closing.is_set():
        for name, (ask, reply_of) in feeds.items():
            if (result := ask()).done() and result is not seen.get(name):
                seen[name] = result
                reply = reply_of(result.result()).model_dump_json()
                yield ServerSentEvent(event=name, raw_data=reply)
        await asyncio.sleep(LOOK_SECONDS if len(seen) == len(feeds) else WAITING_LOOK_SECONDS)


@operations.get("/health")
async def health() -> api.Health:
    """The process is up. It needs no token."""
    return api.Health()


@operations.get("/ready")
def ready(queries: TheQueries) -> api.Health:
    """The database can take posts and answer queries; otherwise 503. It needs no token."""
    if not queries.ready():
        raise HTTPException(503, "The run has stopped. Its log says why.")
    return api.Health()


@operations.get("/metrics", response_class=PlainTextResponse)
async def metrics(queries: TheQueries) -> Response:
    """For Prometheus."""
    collector = Metrics(await wrap_future(queries.status()))
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)
