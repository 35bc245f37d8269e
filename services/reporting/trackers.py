"""A report's section on trackers: its tables' columns, and its plots."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from markupsafe import Markup

from ...schemas.batches import TIME
from ...streaming.results.report import Windows
from ..tracking import WORDS
from .plots import Estimate, Line, intervals, lines, shares
from .svg import GREY

Row = dict[str, Any]

PANELS = 12  # the largest trackers
LISTED = 5  # topics or words of each
LEAST_SHARE = 0.02  # of its posts, for a topic to be listed
_ENDS = ("", "_low", "_high")

_TEXT, _COUNT, _REAL = pa.string(), pa.int64(), pa.float64()
_FIGURES = {"posts": _COUNT, "stream_share": _REAL, "authors": _COUNT} | dict.fromkeys(
    ("ideology", "right_share", "right_share_low", "right_share_high"), _REAL
)
COLUMNS = {
    "trackers": {
        **{"tracker": _TEXT, "query": _TEXT, "tracker_group": _TEXT, "since": TIME},
        **{**_FIGURES, "voice": _REAL},
    },
    "tracker_windows": {"start": TIME, "tracker": _TEXT, **_FIGURES},
    "share_of_voice": {
        **{"start": TIME, "tracker_group": _TEXT, "tracker": _TEXT},
        **{"posts": _COUNT, "share": _REAL},
    },
    "tracker_topics": {
        **{"tracker": _TEXT, "topic": _COUNT, "topic_label": _TEXT},
        **{"posts": _COUNT, "share": _REAL},
    },
    "tracker_words": WORDS,
}


def tracker_tables(rows: Mapping[str, list[Row]]) -> dict[str, pa.Table]:
    return {
        name: pa.Table.from_pylist(rows.get(name, []), pa.schema(columns))
        for name, columns in COLUMNS.items()
    }


def largest(trackers: pa.Table) -> list[Row]:
    found = [row for row in trackers.to_pylist() if row["posts"]]
    return sorted(found, key=lambda row: -row["posts"])[:PANELS]


class TrackerFigures:
    def __init__(self, tables: Mapping[str, pa.Table], timeline: Windows) -> None:
        self._rows = {name: tables[name].to_pylist() for name in COLUMNS}
        self._starts, self.all = timeline.starts, self._rows["trackers"]
        self._largest = largest(tables["trackers"])
        self.late = [row for row in self.all if row["since"] > timeline.since]
        self._heard = set(tables["volume"]["start"].to_pylist())
        self._width = timeline.width

    def voices(self) -> Iterator[tuple[str, Markup]]:
        for group in dict.fromkeys(row["tracker_group"] for row in self._rows["share_of_voice"]):
            series = []
            for name in (row["tracker"] for row in self.all if row["tracker_group"] == group):
                share = self._by_start("share_of_voice", name, "share")
                values = [100 * share[start] if start in share else None for start in self._starts]
                series.append(Line(name, values))
            yield group, lines(self._starts, series, "Share of voice, %", including=(0, 100))

    def over_time(self) -> Iterator[tuple[str, Markup, Markup]]:
        """Each one's share of the stream, and its people's sides."""
        for row in self._largest:
            name = row["tracker"]
            share = self._by_start("tracker_windows", name, "stream_share")
            covered = {start for start in self._heard if start + self._width > row["since"]}
            values = [100 * share.get(at, 0) if at in covered else None for at in self._starts]
            right = self._by_start("tracker_windows", name, "right_share")
            left = [None if right.get(at) is None else 1 - right[at] for at in self._starts]
            plot = lines(self._starts, [Line("", values)], "Share of all posts, %", height=160)
            yield name, plot, shares(self._starts, left, name)

    def sides(self) -> Markup | None:
        estimates = [
            Estimate._make([row["tracker"], *(100 * row[f"right_share{e}"] for e in _ENDS), ""])
            for row in self.all
            if row["right_share"] is not None
        ]
        title = "Its people who are on the right, %"
        return intervals(estimates, title, colours={"": GREY}) if estimates else None

    def subjects(self) -> list[Row]:
        def listed(table: str, name: str, column: str, side: str | None = None) -> str:
            rows = [r for r in self._rows[table] if r["tracker"] == name and r.get("side") == side]
            rows = [row for row in rows if side or row["share"] >= LEAST_SHARE]
            return ("; " if column == "topic_label" else ", ").join(
                r[column] for r in rows[:LISTED]
            )

        return [
            {"name": name, "topics": listed("tracker_topics", name, "topic_label")}
            | {side: listed("tracker_words", name, "word", side) for side in ("left", "right")}
            for name in (row["tracker"] for row in self._largest)
        ]

    def _by_start(self, table: str, tracker: str, column: str) -> dict[Any, Any]:
        return {row["start"]: row[column] for row in self._rows[table] if row["tracker"] == tracker}
