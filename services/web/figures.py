"""Routes for aggregates, topics and alerts."""

from asyncio import wrap_future

from fastapi import APIRouter

from ...schemas import api
from .asking import TheDesk, TheTopic, TheView

router = APIRouter(tags=["Figures"])


@router.get("/status")
async def status(desk: TheDesk) -> api.Status:
    """The run, its parties and the health of its feed."""
    return await wrap_future(desk.status())


@router.get("/activity")
async def activity(desk: TheDesk, view: TheView, topic: TheTopic = None) -> api.Activity:
    """Volume, outages, topic salience, rising topics and the politicians' agenda."""
    return (await wrap_future(desk.counts(view))).about(topic)


@router.get("/ideology")
async def ideology(desk: TheDesk, view: TheView, topic: TheTopic = None) -> api.Ideology:
    """The distribution of citizens' scores, its movement, and each topic's make-up."""
    return (await wrap_future(desk.leanings(view, by_topic=topic is not None))).about(topic)


@router.get("/alerts")
async def alerts(desk: TheDesk, view: TheView) -> api.Alerts:
    """What changed in the period."""
    return await wrap_future(desk.alerts(view))


@router.get("/topics")
async def topics(desk: TheDesk) -> list[api.Topic]:
    """Every topic, the largest first."""
    return await wrap_future(desk.topics())
