"""The figures behind each chart, as a CSV file that reads well in a spreadsheet."""

import re
import unicodedata
from asyncio import wrap_future
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import pyarrow as pa
from fastapi import APIRouter, Query, Response

from ...schemas import api
from ...streaming.export import csv_bytes
from ...streaming.results.periods import Filter
from . import routes
from .parameters import Chart, Downloading, TheQueries

router = APIRouter(tags=["Figures"])

Row = dict[str, Any]

# A field, and its column's heading. A time gets a column for each zone.
WINDOW = {"start": "Window start", "end": "Window end"}
TOPIC = {"label": "Topic", "topic": "Topic id"}
FLOOR = {"too_few": "Citizens left out, being under ten"}
LEANING = {
    "people": "Scored people",
    "left_share": "Share left of centre",
    "left_share_low": "Share left of centre, 95% from",
    "left_share_high": "Share left of centre, 95% to",
    "ideology": "Mean position",
    "low": "Mean position, 95% from",
    "high": "Mean position, 95% to",
    "scored_posts": "Posts by scored people",
    "left_share_per_post": "Share of those posts left of centre",
    "ideology_per_post": "Mean position per post",
    "low_per_post": "Mean position per post, 95% from",
    "high_per_post": "Mean position per post, 95% to",
    "sample": "Share of people sampled",
}
AGENDA = {"share": "Share of the public's posts", "politician_share": "Share of politicians' posts"}
COLUMNS = {
    "volume": WINDOW
    | {
        "posts": "Posts",
        "posts_per_minute": "Posts a minute",
        "observed": "Share of the window observed",
    },
    "salience": WINDOW | TOPIC | {"share": "Share of the public's posts"},
    "agenda": TOPIC | AGENDA,
    "topics": TOPIC | {"posts": "Posts"} | AGENDA | {"words": "Words"},
    "rising": TOPIC
    | {
        "trend": "Rising or new",
        "earlier_share": "Share of the public's posts before",
        "recent_share": "Share of the public's posts since",
        "recent_since": "Since",
        "born_at": "Found",
        "posts": "Posts",
        "words": "Words",
    },
    "distribution": {
        "period": "Period",
        "low": "Position from",
        "high": "Position to",
        "share": "Share of scored people",
        "share_of_posts": "Share of their posts",
        "sample": LEANING["sample"],
    },
    "movement": WINDOW | LEANING,
    "makeup": TOPIC | LEANING,
    "voice": WINDOW | {"name": "Tracker", "group": "Group", "voice": "Share of voice"} | FLOOR,
    "tracked": WINDOW | {"name": "Tracker", "query": "Query", "posts": "Posts"} | FLOOR,
    "sides": {"name": "Tracker", "query": "Query"} | LEANING,
    "parties": {
        "party": "Party that they sound like",
        "share": "Share of scored people",
        "low": "Share, 95% from",
        "high": "Share, 95% to",
        "sample": LEANING["sample"],
    },
    "map": {
        "axis": "Axis",
        "x": "Left to right, from",
        "y": "Position on the axis, from",
        "share": "Share of scored people",
        "sample": LEANING["sample"],
    },
    "words": {
        "side": "Side",
        "word": "Word",
        "share": "Share of that side's people",
        "other_share": "Share of the other side's people",
    },
    "wording": {"text": "Words", "people": "People", "sample": LEANING["sample"]},
    "politicians": {
        "author": "Politician",
        "party": "Party",
        "created_at": "Posted",
        "platform": "Platform",
        "text": "Text",
    },
    "alerts": {
        "title": "Alert",
        "message": "Description",
        "state": "State",
        "started_at": "Evidence from",
        "fired_at": "Fired",
        "resolved_at": "Resolved",
        "topic_label": "Topic",
        "value": "Value",
        "baseline": "Baseline",
        "authors": "People",
        "terms": "Terms",
        "edition": "Lexicon edition when fired",
        "rule": "Rule",
        "id": "Alert id",
    },
}
_TIME = re.compile(r"start|end|.*_(at|since|until)")


class CsvResponse(Response):
    media_type = "text/csv"


@router.get("/charts/{chart}.csv", response_class=CsvResponse)
async def download(
    chart: Literal[Chart, "topics"], queries: TheQueries, asked: Annotated[Downloading, Query()]
) -> Response:
    """The figures behind one of the dashboard's charts. Every row says which view it is of."""
    activity, status = await routes.activity(queries, asked), await wrap_future(queries.status())
    period = activity.period
    if chart == "alerts":
        rows = [dict(alert) for alert in (await routes.alerts(queries, asked)).alerts]
    elif routes.NEEDS.get(chart) == ["evidence"]:
        evidence = (await wrap_future(queries.evidence(asked.view, asked.topic, asked.alert))).reply
        rows = [dict(row) | {"sample": evidence.sample} for row in getattr(evidence, chart)]
        period = evidence.period
    elif routes.NEEDS.get(chart) == ["trackers"]:
        rows = [*_of_trackers(chart, await routes.trackers(queries, asked), asked.group)]
    elif routes.NEEDS.get(chart) == ["parties"]:
        found = await routes.parties(queries, asked)
        cells = [dict(cell) | {"axis": axis} for axis in found.maps for cell in found.maps[axis]]
        rows = cells if chart == "map" else [*map(dict, found.shares)]
        rows = [row | {"sample": found.sample} for row in rows]
    elif chart in routes.NEEDS:
        ideology = await routes.ideology(queries, asked)
        rows = [row | {"sample": ideology.sample} for row in _of_people(chart, activity, ideology)]
    else:
        rows = [*_of_posts(chart, activity)]

    narrowed = _narrowing(chart, asked.view.only, activity)
    view = {
        "period_since": ("Period start", period.since),
        "period_until": ("Period end", period.until),
        "narrowed": ("Only", "; ".join(narrowed) or None),
        "present_edition": ("Lexicon edition", status.edition),
        "source": ("Source", status.source),
        "notice": ("Notice", status.notice),
    }
    headings = COLUMNS[chart] | {
        field: name for field, (name, value) in view.items() if value is not None
    }
    shared = {field: value for field, (_, value) in view.items()}
    table = _table([row | shared for row in rows], headings, asked.zone)
    name = _file_name(chart, *narrowed, f"to {period.until:%Y-%m-%d %H%M} utc")
    saved_as = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return CsvResponse(BOM_UTF8 + csv_bytes(table), headers=saved_as)  # or Excel guesses wrong


def _narrowing(chart: str, only: Filter, activity: api.Activity) -> list[str]:
    """A chart of topics marks the open one, but still shows the others."""
    parts = dict(zip(("search", "tracker", "side", "platform"), only, strict=True))
    if chart == "alerts":  # they are not raised anew for a search
        parts = {"tracker": only.tracker}
    if activity.topic is not None and not {"label", "name"} & COLUMNS[chart].keys():
        labels = {topic.topic: topic.label for topic in activity.topics}
        parts["topic"] = labels.get(activity.topic, str(activity.topic))
    return [f"{name}: {value}" for name, value in parts.items() if value]


def _of_posts(chart: str, activity: api.Activity) -> Iterator[Row]:
    width = activity.period.width_minutes
    if chart == "volume":
        yield from (
            dict(row) | _window(row.start, width, activity.period) for row in activity.windows
        )
    elif chart == "salience":
        for topic in _listed(activity, [activity.topic, *activity.largest]):
            for at in range(0, len(activity.windows), activity.share_minutes // width):
                window = _window(
                    activity.windows[at].start, activity.share_minutes, activity.period
                )
                yield topic | window | {"share": topic["shares"][at]}
    elif chart == "rising":
        lists = {"rising": activity.rising, "new": activity.newborn}
        for topic in _listed(activity, [*activity.rising, *activity.newborn]):
            trend = [name for name, ids in lists.items() if topic["topic"] in ids]
            yield topic | {"trend": trend, "recent_since": activity.recent_since}
    elif chart == "topics":
        yield from map(dict, activity.topics)
    elif activity.agenda:
        yield from _listed(activity, [activity.topic, *activity.agenda])


def _of_people(chart: str, activity: api.Activity, ideology: api.Ideology) -> Iterator[Row]:
    if chart == "movement":  # as drawn: without a window that has only just begun
        begun = [row.start for row in activity.windows if row.posts_per_minute is not None]
        for row in ideology.windows:
            if not begun or row.start <= begun[-1]:
                yield dict(row) | _window(row.start, ideology.period.width_minutes, activity.period)
    elif chart == "makeup":
        leanings = {leaning.topic: dict(leaning) for leaning in ideology.topics}
        for topic in _listed(activity, [activity.topic, *activity.largest]):
            if topic["topic"] in leanings:
                yield topic | leanings[topic["topic"]]
    else:
        periods = {"this": ideology.distribution, "previous": ideology.previous_distribution}
        yield from (dict(bin) | {"period": name} for name in periods for bin in periods[name])


def _of_trackers(chart: str, reply: api.Trackers, group: str | None) -> Iterator[Row]:
    period = reply.period
    for tracker in (routes.of_group(reply, group) if chart == "voice" else reply).trackers:
        if chart == "sides" and tracker.leaning:
            yield dict(tracker) | dict(tracker.leaning) | {"sample": reply.sample}
        elif chart != "sides":
            for at, (posts, voice) in enumerate(zip(tracker.windows, tracker.voices, strict=True)):
                start = period.since + timedelta(minutes=at * period.width_minutes)
                window = _window(start, period.width_minutes, period)
                yield dict(tracker) | window | {"posts": posts, "voice": voice}


def _listed(activity: api.Activity, ids: list[int | None]) -> list[Row]:
    topics: dict[int | None, Row] = {topic.topic: dict(topic) for topic in activity.topics}
    return [topics[id] for id in dict.fromkeys(ids) if id in topics]


def _window(start: datetime, minutes: int, period: api.TimeRange) -> Row:
    return {"start": start, "end": min(start + timedelta(minutes=minutes), period.until)}


def _table(rows: list[Row], headings: dict[str, str], zone: ZoneInfo | None) -> pa.Table:
    """Spreadsheets read a time only without its T and its zone."""
    zones = {"UTC": UTC, **({zone.key: zone} if zone else {})}
    columns: dict[str, list[Any]] = {}
    for field, heading in headings.items():
        values = [row[field] for row in rows]
        if _TIME.fullmatch(field):
            for name, there in zones.items():
                times = [time and f"{time.astimezone(there):%Y-%m-%d %H:%M}" for time in values]
                columns[f"{heading} ({name})"] = times
        else:
            columns[heading] = [round(x, 5) + 0 if isinstance(x, float) else x for x in values]
    return pa.table(columns)


def _file_name(*parts: str) -> str:
    """
    >>> _file_name("volume", 'topic: "Grüne" / AfD', "to 2020-11-07")
    'volume-topic-grune-afd-to-2020-11-07'
    """
    plain = (unicodedata.normalize("NFKD", part).encode("ascii", "ignore") for part in parts)
    return "-".join(re.findall(r"\w+", " ".join(part.decode().lower()[:50] for part in plain)))
