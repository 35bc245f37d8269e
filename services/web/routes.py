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
from ...schemas.errors import HustingsError
from ...streaming.results.evidence import Evidence
from .access import editors_only
from .parameters import Embedding, Following, NoParameters, TheQueries, TheView
from .status import Metrics

router = APIRouter(tags=["Figures"])
operations = APIRouter(tags=["Operations"])

LOOK_SECONDS = 0.25

# The events that a chart needs, besides `status` and `activity`.
NEEDS = {
    "distribution": ["ideology"],
    "movement": ["ideology"],
    "makeup": ["ideology"],
    "alerts": ["alerts"],
    "voice": ["trackers"],
    "tracked": ["trackers"],
    "sides": ["trackers"],
    "parties": ["parties"],
    "map": ["parties"],
    "words": ["evidence"],
    "wording": ["evidence"],
    "politicians": ["evidence"],
}


@router.get("/status")
async def status(queries: TheQueries, request: Request, _: NoParameters) -> api.Status:
    """The run, its parties and the health of its feed."""
    return _status(await wrap_future(queries.status()), request)


@router.get("/activity")
async def activity(queries: TheQueries, asked: TheView) -> api.Activity:
    """Volume, outages, topic salience, rising topics and the politicians' agenda."""
    return (await wrap_future(queries.counts(asked.view, asked.kind))).about(asked.topic)


@router.get("/ideology")
async def ideology(queries: TheQueries, asked: TheView) -> api.Ideology:
    """The distribution of citizens' scores, its movement, and each topic's make-up."""
    leanings = await wrap_future(queries.leanings(asked.view, by_topic=asked.topic is not None))
    return leanings.about(asked.topic)


@router.get("/parties")
async def parties(queries: TheQueries, asked: TheView) -> api.Parties:
    """Each party's share of those who posted, and their map on any further axes."""
    return await wrap_future(queries.parties(asked.view, asked.topic))


@router.get("/alerts")
async def alerts(queries: TheQueries, asked: TheView) -> api.Alerts:
    """What changed in the period."""
    return (await wrap_future(queries.alerts(asked.view))).about(asked.topic)


@router.get("/evidence")
async def evidence(queries: TheQueries, request: Request, asked: TheView) -> api.Evidence:
    """The words of each side, wording that many share, and typical posts."""
    found = await wrap_future(queries.evidence(asked.view, asked.topic, asked.alert))
    return found.shown(to_editor=request.state.may_edit)


@router.get("/trackers")
async def trackers(queries: TheQueries, asked: TheView) -> api.Trackers:
    """Each tracker's posts, share of voice and sides, whatever their topic."""
    return await wrap_future(queries.trackers(asked.view))


@router.get("/topics")
async def topics(queries: TheQueries, _: NoParameters) -> list[api.Topic]:
    """Every topic, the largest first."""
    return await wrap_future(queries.topics())


def _followed(queries: TheQueries, asked: Annotated[Following, Query()]) -> Following:
    queries.check(asked.view, asked.alert)
    return asked


@router.get("/events", response_class=EventSourceResponse)
async def events(
    queries: TheQueries, request: Request, asked: Annotated[Following, Depends(_followed)]
) -> AsyncIterator[ServerSentEvent]:
    """The events `status`, `activity`, `alerts` and `ideology`: at once, and as they change.

    With a topic, a search, a tracker or an alert there is also `evidence`, and otherwise
    `trackers`. With three parties or a further axis there is `parties`.

    Each holds the whole reply of its route, so a new connection misses nothing.
    """
    view, topic = asked.view, asked.topic
    feeds: dict[str, Callable[[], Future[Any]]] = {
        "status": queries.status,
        "activity": lambda: queries.counts(view, asked.kind),
        "alerts": lambda: queries.alerts(view),
        "ideology": lambda: queries.leanings(view, by_topic=topic is not None),
        "parties": lambda: queries.parties(view, topic),
        "trackers": lambda: queries.trackers(view),
        "evidence": lambda: queries.evidence(view, topic, asked.alert),
    }
    if asked.chart:
        more = NEEDS.get(asked.chart, [])
    else:
        has_subject = topic is not None or asked.q or asked.tracker or asked.alert
        more = ["alerts", "ideology", "evidence" if has_subject else "trackers"]
        status = await wrap_future(queries.status())
        more += ["parties"] * bool(status.axes or status.estimates_parties)
    feeds = {name: feeds[name] for name in ("status", "activity", *more)}
    seen: dict[str, Future[Any]] = {}
    while not queries.closing.is_set():
        awaited = []
        for name, ask in feeds.items():
            if not (result := ask()).done():
                awaited.append(result)
                if name == "ideology" and not asked.q:
                    break  # the quick charts get the processor first, unless all await a search
            elif result is not seen.get(name):
                if isinstance(result.exception(), HustingsError):  # a tracker has gone, say
                    problem = api.Problem(detail=str(result.exception()))
                    yield ServerSentEvent(event="problem", raw_data=problem.model_dump_json())
                    return
                seen[name], reply = result, _reply(result.result(), request, asked)
                yield ServerSentEvent(event=name, raw_data=reply.model_dump_json())
        await _any_ready(awaited)


async def _any_ready(results: list[Future[Any]]) -> None:
    """Or else it is time to look for newer ones."""
    waiting = [asyncio.ensure_future(asyncio.sleep(LOOK_SECONDS)), *map(wrap_future, results)]
    try:
        await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for one in waiting:
            one.cancel()


@router.get("/embed", dependencies=[Depends(editors_only)])
async def embed(
    queries: TheQueries, request: Request, _: Annotated[Embedding, Query()]
) -> api.Embed:
    """The address of one chart of one view, for another site's frame. For editors."""
    tokens, view = request.app.state.tokens, dict(request.query_params)
    key = {"key": tokens.key_for(view.items())} if tokens.required else {}
    sites = queries.settings.server.embed_sites
    return api.Embed(address=f"embed?{urlencode(view | key, safe=':')}", sites=sites)


def _reply(figures: Any, request: Request, asked: Following) -> api.Reply:
    match figures:
        case api.Status():
            return _status(figures, request)
        case Evidence():
            return figures.shown(to_editor=request.state.may_edit)
        case api.Trackers() if asked.chart == "voice":  # an embed gives away no other tracker
            return of_group(figures, asked.group)
        case api.Reply():
            return figures
    reply: api.Reply = figures.about(asked.topic)
    return reply


def of_group(reply: api.Trackers, group: str | None) -> api.Trackers:
    """Only this group's trackers, or else the first group's."""
    groups = [tracker.group for tracker in reply.trackers if tracker.group]
    group = group if group in groups else next(iter(groups), "")
    return reply.model_copy(update={"trackers": [t for t in reply.trackers if t.group == group]})


def _status(status: api.Status, request: Request) -> api.Status:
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
