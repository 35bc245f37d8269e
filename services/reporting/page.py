"""A report as one HTML page, with its tables inside as downloads."""

import base64
from pathlib import Path

from ...schemas.times import HOUR, MINUTE
from ...streaming.export import csv_bytes
from ..pages import render, write_page
from .agendas import MIN_PEOPLE
from .analysis import Report
from .corpora import MIN_POSTS
from .figures import Figures
from .language import MIN_OBSERVATIONS
from .period import Period

LARGEST_DOWNLOAD = 1_500_000  # bytes


def write_report(report: Report, title: str, path: Path) -> None:
    files = {name: csv_bytes(table) for name, table in report.tables.items() if len(table)}
    timeline = report.timeline
    html = render(
        Path(__file__).with_name("report.html"),
        title=title,
        notes=report.notes,
        timeline=timeline,
        figures=timeline and Figures(report, timeline),
        window=timeline and _spoken(timeline.width // MINUTE),
        hours=timeline and Period(timeline.since, timeline.until).widened(HOUR),
        files={
            name: base64.b64encode(file).decode() if len(file) <= LARGEST_DOWNLOAD else None
            for name, file in files.items()
        },
        min_people=MIN_PEOPLE,
        min_posts=MIN_POSTS,
        min_observations=MIN_OBSERVATIONS,
    )
    write_page(html, path)


def _spoken(minutes: int) -> str:
    size, unit = next(u for u in ((1440, "day"), (60, "hour"), (1, "minute")) if minutes >= u[0])
    return f"{minutes // size} {unit}{'s' * (minutes > size)}"
