"""The parts that plots share: escaped tags, scales, axes, colours and legends."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from markupsafe import Markup

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000", "#8a7d00")
LEFT, RIGHT, GREY = COLOURS[0], COLOURS[1], "#767676"
LETTER = 6.4  # the usual width of a character, in pixels

_MINUTES = (1, 5, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160, 43_200, 129_600)

Tick = tuple[float, str]


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An element in which everything but `Markup` is escaped.

    >>> print(tag("text", "<b>", x=1.26, text_anchor="end"))
    <text x="1.3" text-anchor="end">&lt;b&gt;</text>
    """
    written = Markup().join(
        Markup(' {}="{}"').format(
            key.rstrip("_").replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else value
        )
        for key, value in attributes.items()
        if value is not None
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, Markup().join(children))


def finite(*values: float | None) -> bool:
    return all(value is not None and math.isfinite(value) for value in values)


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"


@dataclass(frozen=True)
class Scale:
    """From values to pixels. `kind` is "number", "percent" or "time" (seconds since 1970)."""

    low: float
    high: float
    start: float
    end: float
    kind: str = "number"

    @classmethod
    def around(
        cls, values: Iterable[float], start: float, end: float, kind: str = "number"
    ) -> "Scale":
        known = [float(value) for value in values if finite(value)] or [0.0]
        low, high = min(known), max(known)
        if kind == "time":
            return cls(low, max(high, low + 60), start, end, kind)
        margin = (high - low) * 0.04 or 1
        return cls(low - margin * (low != 0), high + margin, start, end, kind)

    def __call__(self, value: float) -> float:
        share = (float(value) - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self, pixels_apart: float) -> list[Tick]:
        least = (self.high - self.low) * pixels_apart / abs(self.end - self.start)
        power = 10.0 ** math.floor(math.log10(least))
        steps = [60.0 * minutes for minutes in _MINUTES] if self.kind == "time" else []
        step = next(step for step in [*steps, *(power * n for n in (1, 2, 5, 10))] if step >= least)
        places = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(place * step, self._name(place * step, step)) for place in places]

    def _name(self, value: float, step: float) -> str:
        if self.kind == "time":
            moment = datetime.fromtimestamp(value, UTC)
            if value % 86_400 and step < 86_400:
                return f"{moment:%H:%M}"
            return f"{moment.day} {moment:%b %Y}" if step > 2e6 else f"{moment.day} {moment:%b}"
        name = f"{value * 100:,.6g}%" if self.kind == "percent" else f"{value:,.10g}"
        return name.replace("-", "−")


def x_axis(x: Scale, top: float, bottom: float, title: str = "") -> list[Markup]:
    marks = [tag("text", title, x=(x.start + x.end) / 2, y=bottom + 34, class_="middle")]
    for value, name in x.ticks(64):
        kind = "grid" if value else "zero"
        marks.append(tag("line", x1=x(value), x2=x(value), y1=top, y2=bottom, class_=kind))
        marks.append(tag("text", name, x=x(value), y=bottom + 16, class_="middle faint"))
    return marks


def y_axis(y: Scale, left: float, right: float, title: str = "") -> list[Markup]:
    marks = [tag("text", title, x=0, y=12)]
    for value, name in y.ticks(30):
        kind = "grid" if value else "zero"
        marks.append(tag("line", x1=left, x2=right, y1=y(value), y2=y(value), class_=kind))
        marks.append(tag("text", name, x=left - 6, y=y(value) + 4, class_="end faint"))
    return marks


def palette(groups: Iterable[str], given: Mapping[str, str] | None = None) -> dict[str, str]:
    """A colour for each group, in order of appearance. Those that `given` leaves out are grey."""
    names = list(dict.fromkeys(groups))
    if given is not None:
        return {name: given[name] for name in given if name in names} | {
            name: GREY for name in names if name not in given
        }
    return {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(names)}


def picture(
    marks: Sequence[Markup], width: float, height: float, title: str, legend: Mapping[str, str]
) -> Markup:
    """An inline SVG that shrinks with the page, under its legend if it has several groups."""
    keys = [
        tag("li", tag("i", style=f"background:{colour}"), name)
        for name, colour in legend.items()
        if name and len(legend) > 1
    ]
    box = f"0 0 {width:.0f} {height:.0f}"
    svg = tag("svg", *marks, viewBox=box, width=round(width), role="img", aria_label=title)
    return tag("div", tag("ul", *keys, class_="legend") if keys else "", svg, class_="plot")
