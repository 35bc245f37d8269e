"""Plots as inline SVG. Every name is escaped, and a value that is missing or NaN is not drawn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import wraps
from itertools import groupby
from typing import Concatenate, NamedTuple, ParamSpec

from markupsafe import Markup

from .svg import (
    COLOURS,
    LETTER,
    Scale,
    finite,
    palette,
    picture,
    shortened,
    tag,
    x_axis,
    y_axis,
)

WIDTH, NARROW = 860, 340
PANEL = 272, 130
LONGEST_NAME = 38
SMALLEST_CELL = 52
PALE_LEFT, PALE_RIGHT = "#4d9cc9", "#eba673"
NEGATIVE, POSITIVE = COLOURS[4], COLOURS[2]

Colours = Mapping[str, str] | None
Arguments = ParamSpec("Arguments")


class Point(NamedTuple):
    x: float
    y: float
    name: str = ""
    group: str = ""
    labelled: bool = False  # the name is written beside it, if there is room


class Estimate(NamedTuple):
    name: str  # estimates with one name share a row
    value: float
    low: float
    high: float
    group: str


class Line(NamedTuple):
    name: str
    values: Sequence[float | None]


def _at_both_widths(
    plot: Callable[Concatenate[int, Arguments], Markup],
) -> Callable[Arguments, Markup]:
    """Drawn again for a phone, where the wide one's text would shrink past reading."""

    @wraps(plot)
    def both(*arguments: Arguments.args, **options: Arguments.kwargs) -> Markup:
        drawn = (
            tag("div", plot(width, *arguments, **options), class_=screen)
            for screen, width in (("on-desk", WIDTH), ("on-phone", NARROW))
        )
        return tag("div", *drawn)

    return both


@_at_both_widths
def scatter(
    width: int,
    points: Sequence[Point],
    x_title: str,
    y_title: str,
    *,
    colours: Colours = None,
    height: int = 440,
) -> Markup:
    """Earlier points get their labels first."""
    points = [point for point in points if finite(point.x, point.y)]
    x = Scale.around((point.x for point in points), 52, width - 16)
    y = Scale.around((point.y for point in points), height - 40, 24)
    legend = palette((point.group for point in points), colours)
    marks = [*x_axis(x, y.end, y.start, x_title), *y_axis(y, x.start, x.end, y_title)]
    radius = 4 if len(points) < 200 else 3 if len(points) < 1000 else 2
    for point in points:
        place = {"cx": x(point.x), "cy": y(point.y), "r": radius, "fill": legend[point.group]}
        marks.append(tag("circle", _hint(point.name), class_="point", **place))
    return picture([*marks, *_labels(points, x, y)], width, height, f"{y_title}, {x_title}", legend)


def _labels(points: Sequence[Point], x: Scale, y: Scale) -> Iterator[Markup]:
    taken: list[tuple[float, float, float]] = []
    for point in (point for point in points if point.labelled):
        name = shortened(point.name, LONGEST_NAME)
        length, base = len(name) * LETTER, y(point.y) + 4
        for left in (x(point.x) + 6, x(point.x) - 6 - length):
            clear = all(
                abs(base - line) > 12 or left > end or left + length < start
                for start, end, line in taken
            )
            if clear and x.start <= left <= x.end - length:
                taken.append((left, left + length, base))
                yield tag("text", name, x=left + length / 2, y=base, class_="middle halo")
                break


def interval_panel(
    width: int,
    estimates: Sequence[Estimate],
    title: str,
    *,
    colours: Colours = None,
    including: Sequence[float] = (),
) -> Markup:
    """A row for each name, from the top down, with a dot and an interval for each estimate."""
    estimates = [estimate for estimate in estimates if finite(estimate.value)]
    rows, left, marks = _rows([estimate.name for estimate in estimates], 18, _longest_name(width))
    ends = (end for e in estimates for end in (e.value, e.low, e.high))
    x, bottom = Scale.around([*ends, *including], left, width - 16), 18 * len(rows) + 4
    legend = palette((estimate.group for estimate in estimates), colours)
    marks += x_axis(x, 0, bottom, title)
    marks += [tag("line", x1=left, x2=x.end, y1=y, y2=y, class_="guide") for y in rows.values()]
    for name, value, low, high, group in estimates:
        y, colour = rows[name], legend[group]
        if finite(low, high):
            ends_at = {"x1": x(low), "x2": x(high), "y1": y, "y2": y}
            marks.append(tag("line", stroke=colour, stroke_width=2, **ends_at))
        hint = _hint(f"{name}: {_value(value, 'number')} {group}")
        marks.append(tag("circle", hint, cx=x(value), cy=y, r=4, fill=colour))
    return picture(marks, width, bottom + 40, title, legend)


intervals = _at_both_widths(interval_panel)


@_at_both_widths
def lines(
    width: int,
    along: Sequence[float] | Sequence[datetime],
    series: Sequence[Line],
    title: str,
    *,
    x_title: str = "",
    colours: Colours = None,
    including: Sequence[float] = (0,),
    height: int = 280,
) -> Markup:
    """A missing value leaves a gap. The vertical axis reaches the values in `including`."""
    places = [at.timestamp() if isinstance(at, datetime) else at for at in along]
    timed = any(isinstance(at, datetime) for at in along)
    x = Scale.around(places, 56, width - 20, "time" if timed else "number")
    runs = [(line.name, run) for line in series for run in _runs(places, line)]
    values = [value for _, run in runs for _, value in run]
    y = Scale.around([*including, *values], height - (40 if x_title else 22), 24)
    legend = palette((line.name for line in series), colours)
    marks = [*x_axis(x, y.end, y.start, x_title), *y_axis(y, x.start, x.end, title)]
    for name, run in runs:
        # A lone value is a short stroke, or it could not be seen.
        spread = (-2, 2) if len(run) == 1 else (0,)
        points = " ".join(f"{x(at) + dx:.1f},{y(value):.1f}" for at, value in run for dx in spread)
        marks.append(tag("polyline", _hint(name), points=points, stroke=legend[name]))
    return picture(marks, width, height, title, legend)


def _runs(places: Sequence[float], line: Line) -> Iterator[list[tuple[float, float]]]:
    """Each unbroken stretch of (place, value)."""
    for known, run in groupby(zip(places, line.values, strict=True), lambda pair: finite(*pair)):
        if known:
            yield [(at, value or 0.0) for at, value in run]


def shares(starts: Sequence[datetime], values: Sequence[float | None], title: str) -> Markup:
    """A small panel of evenly spaced columns: the left's share below, and the right's above."""
    width, height = PANEL
    places = [start.timestamp() for start in starts]
    step = places[1] - places[0] if len(places) > 1 else 60
    x = Scale.around([*places, *(place + step for place in places)], 38, width - 12, "time")
    y = Scale(0, 1, height - 22, 6, "percent")
    marks = [*x_axis(x, y.end, y.start), *y_axis(y, x.start, x.end)]
    for place, value in zip(places, values, strict=True):
        if value is not None and finite(value):
            for low, high, colour in ((0, value, PALE_LEFT), (value, 1, PALE_RIGHT)):
                box = {"x": x(place), "y": y(high), "width": x(place + step) - x(place) + 0.2}
                marks.append(tag("rect", height=y(low) - y(high), fill=colour, **box))
    marks.append(tag("line", x1=x.start, x2=x.end, y1=y(0.5), y2=y(0.5), class_="half"))
    return picture(marks, width, height, title, {})


@_at_both_widths
def heat_map(
    width: int,
    rows: Sequence[str],
    columns: Sequence[str],
    values: Sequence[Sequence[float | None]],
    title: str,
    *,
    kind: str = "number",
    most: float | None = None,
) -> Markup:
    """Cells darken as values near ±`most`."""
    most = most or max((abs(v) for row in values for v in row if v and finite(v)), default=1)
    names = [shortened(name, _longest_name(width)) for name in rows]
    left = max(map(len, names), default=0) * (LETTER + 0.8) + 12
    cell = min(max((width - left) / max(len(columns), 1), SMALLEST_CELL), 150)
    style = "middle" if cell > 60 else "middle small"
    headings = [name.split("\n") for name in columns]
    top, marks = 14 * max(map(len, headings), default=1) + 6, []
    for place, heading in enumerate(headings):
        for line, part in enumerate(heading):
            at = {"x": left + (place + 0.5) * cell, "y": top - 14 * (len(heading) - line) + 8}
            marks.append(
                tag(
                    "text",
                    shortened(part, int(cell / (LETTER if cell > 60 else 5.4))),
                    class_=style,
                    **at,
                )
            )
    for number, (name, row) in enumerate(zip(names, values, strict=True)):
        y = top + 22 * number
        marks.append(tag("text", name, _hint(rows[number]), x=left - 8, y=y + 15, class_="end"))
        for place, value in enumerate(row):
            x = left + place * cell
            if value is not None and finite(value):
                # Never so dark that black figures are hard to read on it.
                strength = f"{0.04 + 0.66 * min(abs(value) / most, 1):.2f}"
                colour = NEGATIVE if value < 0 else POSITIVE
                box = {"x": x, "y": y, "width": cell - 1, "height": 21}
                marks.append(tag("rect", fill=colour, opacity=strength, **box))
                marks.append(
                    tag("text", _value(value, kind), x=x + cell / 2, y=y + 15, class_=style)
                )
    drawn = picture(marks, left + cell * len(columns), top + 22 * len(rows), title, {})
    return tag("div", drawn, class_="scroll")


def _longest_name(width: int) -> int:
    return min(LONGEST_NAME, width // 18)


def _rows(
    names: Sequence[str], height: int, longest: int
) -> tuple[dict[str, float], float, list[Markup]]:
    """The middle of each name's row, the room that the names take, and their marks."""
    rows = {name: (place + 0.5) * height + 2 for place, name in enumerate(dict.fromkeys(names))}
    left = min(max(map(len, rows), default=0), longest) * LETTER + 20
    marks = [
        tag("text", shortened(name, longest), x=left - 8, y=y + 4, class_="end")
        for name, y in rows.items()
    ]
    return rows, left, marks


def _hint(text: str) -> Markup:
    return tag("title", text) if text else Markup()


def _value(value: float, kind: str) -> str:
    return f"{value:z.1%}" if kind == "percent" else f"{value:z,.2f}".replace("-", "−")
