from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import numpy as np
import pytest
from hustings.services.reporting import plots
from hustings.services.reporting.pages import render
from hustings.services.reporting.plots import Estimate, Line, Point
from hustings.services.reporting.svg import Scale

from tests.support import tiny_model

MARKUP = '"><script>&'
START = datetime(2024, 6, 1, 22, tzinfo=UTC)


def every_plot(name, values):
    times = [START + timedelta(hours=hour) for hour in range(len(values))]
    estimates = [Estimate(f"{name}{n}", v, v, v, name) for n, v in enumerate(values)]
    return [
        plots.scatter([Point(v, v, name, name, labelled=True) for v in values], name, name),
        plots.intervals(estimates, name),
        plots.lines(times, [Line(name, values), Line("other", values)], name),
        plots.shares(times, values, name),
        plots.heat_map([name], [name] * len(values), [values], name),
    ]


@pytest.mark.parametrize(
    "values", [[], [0.0], [0.5, 0.5], [None, np.nan, np.inf], [0.2, np.nan, np.float32(0.7)]]
)
def test_any_values_and_names_give_a_sound_picture(values):
    for plot in every_plot(MARKUP, values):
        picture = ElementTree.fromstring(plot)
        assert MARKUP in picture.find(".//svg").get("aria-label")
        assert not picture.findall(".//script")
        assert "nan" not in plot and "inf" not in plot


def test_a_missing_value_breaks_the_line():
    plot = plots.lines(range(5), [Line("a", [1, 2, None, 0, 1])], "")
    assert len(ElementTree.fromstring(plot)[0].findall(".//polyline")) == 2


def test_ticks_are_round_and_midnight_is_a_date():
    assert [name for _, name in Scale(-0.25, 0.45, 0, 300).ticks(60)] == ["−0.2", "0", "0.2", "0.4"]
    night = Scale(START.timestamp(), START.timestamp() + 3 * 3600, 0, 200, "time")
    assert [name for _, name in night.ticks(60)] == ["22:00", "23:00", "2 Jun", "01:00"]


def test_a_page_escapes_its_values():
    rows = [{"group": MARKUP, "r": np.nan}]
    page = {"model": tiny_model(), "methods": (), "both": None, "curve": None, "settings": {}}
    html = render("validation.html", title=MARKUP, notes=[MARKUP], rows=rows, **page)
    assert "<script" not in html and ">nan" not in html
    assert html.count("&lt;script&gt;") == 4
