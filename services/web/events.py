"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Any

from fastapi import APIRouter
from fastapi.sse import EventSourceResponse, ServerSentEvent

from .asking import TheDesk, TheTopic, TheView

router = APIRouter(tags=["Figures"])

LOOK_SECONDS = 0.25
WAITING_LOOK_SECONDS = 0.02  # until a view's first figures are ready


@router.get("/events", response_class=EventSourceResponse)
async def events(
    desk: TheDesk, view: TheView, topic: TheTopic = None
) -> AsyncIterator[ServerSentEvent]:
    """The events `status`, `activity`, `alerts` and `ideology`: at once, and as they change.

    Each holds the whole reply of the route of that name, so a new connection misses nothing.
    """
    feeds: dict[str, tuple[Callable[[], Future[Any]], Callable[[Any], Any]]] = {
        "status": (desk.status, lambda reply: reply),
        "activity": (lambda: desk.counts(view), lambda counts: counts.about(topic)),
        "alerts": (lambda: desk.alerts(view), lambda reply: reply),
        "ideology": (
            lambda: desk.leanings(view, by_topic=topic is not None),
            lambda leanings: leanings.about(topic),
        ),
    }
    seen: dict[str, Future[Any]] = {}
    while not desk.closing.is_set():
        for name, (ask, reply_of) in feeds.items():
            if (result := ask()).done() and result is not seen.get(name):
                seen[name] = result
                reply = reply_of(result.result()).model_dump_json()
                yield ServerSentEvent(event=name, raw_data=reply)
        await asyncio.sleep(LOOK_SECONDS if len(seen) == len(feeds) else WAITING_LOOK_SECONDS)
