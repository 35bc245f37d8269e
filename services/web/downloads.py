"""The data behind each chart, as CSV."""

from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa
from fastapi import APIRouter, Response

from ...schemas import api
from ...schemas.alerts import Alert
from ...streaming.export import csv_bytes
from . import routes
from .parameters import TheQueries, TheTopic, TheView

router = APIRouter(tags=["Figures"])

Chart = Literal["volume", "salience", "topics", "distribution", "movement", "makeup", "alerts"]


class CsvResponse(Response):
    media_type = "text/csv"


@router.get("/charts/{chart}.csv", response_class=CsvResponse)
async def download(
    chart: Chart, queries: TheQueries, view: TheView, topic: TheTopic = None
) -> Response:
    """The figures behind one of the dashboard's charts."""
    if chart == "alerts":
        alerts = (await routes.alerts(queries, view)).alerts
        topic = (await routes.activity(queries, view, topic)).topic  # or its heir
        table = _table([row for row in alerts if topic in (None, row.topic)], *Alert.model_fields)
    elif chart in ("volume", "salience", "topics"):
        table = _of_activity(chart, await routes.activity(queries, view, topic))
    else:
        labels = {row.topic: row.label for row in await routes.topics(queries)}
        ideology = await routes.ideology(queries, view, None if chart == "makeup" else topic)
        table = _with(_of_ideology(chart, ideology, labels), "sample", ideology.sample)
    if notice := queries.settings.server.notice:
        table = _with(table, "notice", notice)
    saved_as = {"Content-Disposition": f'attachment; filename="{chart}.csv"'}
    return CsvResponse(csv_bytes(table), headers=saved_as)


def _of_activity(chart: Chart, activity: api.Activity) -> pa.Table:
    if chart == "volume":
        return _table(activity.windows, *api.Window.model_fields)
    if chart == "topics":
        columns = [name for name in api.Salience.model_fields if name != "shares"]
        return _table(activity.topics, *columns)
    rows = [
        dict(topic) | {"start": window.start, "share": share}
        for topic in activity.topics
        for window, share in zip(activity.windows, topic.shares, strict=True)
    ]
    return _table(rows, "start", "topic", "label", "share")


def _of_ideology(chart: Chart, ideology: api.Ideology, labels: dict[int, str]) -> pa.Table:
    if chart == "movement":
        return _table(ideology.windows, "start", *api.Leaning.model_fields)
    if chart == "makeup":
        rows = [dict(topic) | {"label": labels.get(topic.topic)} for topic in ideology.topics]
        return _table(rows, "topic", "label", *api.Leaning.model_fields)
    periods = {"this": ideology.distribution, "previous": ideology.previous_distribution}
    rows = [dict(bin) | {"period": name} for name, bins in periods.items() for bin in bins]
    return _table(rows, "period", *api.Bin.model_fields)


def _table(records: Sequence[Any], *columns: str) -> pa.Table:
    rows = [dict(record) for record in records]
    return pa.table({column: [row[column] for row in rows] for column in columns})


def _with(table: pa.Table, name: str, value: Any) -> pa.Table:
    return table.append_column(name, pa.repeat(value, len(table)))
