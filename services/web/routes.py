"""Routes that only read: figures, their stream of events, and the run's health."""

import asyncio
from asyncio import wrap_future
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...schemas import api
from .access import editors_only
from .parameters import Embedding, Following, NoParameters, TheQueries, TheView
from .status import Metrics

router = APIRouter(tags=["Figures"])
operations = APIRouter(tags=["Operations"])

LOOK_SECONDS = 0.25
WAITING_LOOK_SECONDS = 0.02  # until a view's first figures are ready

# The events that a chart needs, besides `status` and `activity`.
NEEDS = {
    "distribution": ["ideology"],
    "movement": ["ideology"],
    "makeup": ["ideology"],
    "alerts": ["alerts"],
}


@router.get("/status")
async def status(queries: TheQueries, request: Request, _: NoParameters) -> api.Status:
    """The run, its parties and the health of its feed."""
    return _for(request, await wrap_future(queries.status()))


@router.get("/activity")
async def activity(queries: TheQueries, asked: TheView) -> api.Activity:
    """Volume, outages, topic salience, rising topics and the politicians' agenda."""
    return (await wrap_future(queries.counts(asked.view))).about(asked.topic)


@router.get("/ideology")
async def ideology(queries: TheQueries, asked: TheView) -> api.Ideology:
    """The distribution of citizens' scores, its movement, and each topic's make-up."""
    leanings = await wrap_future(queries.leanings(asked.view, by_topic=asked.topic is not None))
    return leanings.about(asked.topic)


@router.get("/alerts")
async def alerts(queries: TheQueries, asked: TheView) -> api.Alerts:
    """What changed in the period."""
    return (await wrap_future(queries.alerts(asked.view))).about(asked.topic)


@router.get("/topics")
async def topics(queries: TheQueries, _: NoParameters) -> list[api.Topic]:
    """Every topic, the largest first."""
    return await wrap_future(queries.topics())


@router.get("/events", response_class=EventSourceResponse)
async def events(
    queries: TheQueries, request: Request, asked: Annotated[Following, Query()]
) -> AsyncIterator[ServerSentEvent]:
    """The events `status`, `activity`, `alerts` and `ideology`: at once, and as they change.

    Each holds the whole reply of the route of that name, so a new connection misses nothing.
    """
    view, topic = asked.view, asked.topic
    feeds: dict[str, Callable[[], Future[Any]]] = {
        "status": queries.status,
        "activity": lambda: queries.counts(view),
        "alerts": lambda: queries.alerts(view),
        "ideology": lambda: queries.leanings(view, by_topic=topic is not None),
    }
    if asked.chart:
        feeds = {name: feeds[name] for name in ("status", "activity", *NEEDS.get(asked.chart, ()))}
    seen: dict[str, Future[Any]] = {}
    while not queries.closing.is_set():
        for name, ask in feeds.items():
            if (result := ask()).done() and result is not seen.get(name):
                seen[name], figures = result, result.result()
                reply = _for(request, figures) if name == "status" else figures.about(topic)
                yield ServerSentEvent(event=name, raw_data=reply.model_dump_json())
        await asyncio.sleep(LOOK_SECONDS if len(seen) == len(feeds) else WAITING_LOOK_SECONDS)


@router.get("/embed", dependencies=[Depends(editors_only)])
async def embed(
    queries: TheQueries, request: Request, _: Annotated[Embedding, Query()]
) -> api.Embed:
    """The address of one chart of one view, for another site's frame. For editors."""
    tokens, view = request.app.state.tokens, dict(request.query_params)
    key = {"key": tokens.key_for(view.items())} if tokens.required else {}
    sites = queries.settings.server.embed_sites
    return api.Embed(address=f"embed?{urlencode(view | key, safe=':')}", sites=sites)


def _for(request: Request, status: api.Status) -> api.Status:
    return status.model_copy(update={"may_edit": request.state.may_edit})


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
