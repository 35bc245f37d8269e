from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import times
from hypothesis import given
from hypothesis import strategies as st

MOMENT = datetime(2020, 11, 13, 20, 15, tzinfo=UTC)


def parsed(*values, **settings):
    result, faults = times.parse_times(pa.array(values), InputSettings(**settings))
    return [faults.get(row, moment) for row, moment in enumerate(result.to_pylist())]


@pytest.mark.parametrize(
    "spelling",
    [
        "2020-11-13T20:15:00Z",
        "2020-11-13T21:15:00.000000000+01:00",
        " 2020-11-13 20:15 ",
        "2020-11-13 20:15:00 UTC",
        "2020-11-13 17:15:00 BRT",
        "2020/11/13 20:15",
        "20201113201500",
        "Fri Nov 13 20:15:00 +0000 2020",
        "Fri, 13 Nov 2020 15:15:00 -0500",
        "Fri Nov 13 2020 21:15:00 GMT+0100 (CET)",
        "November 13th, 2020 at 3:15 p.m. EST",
        "13-Nov-20 20:15",
        "13.11.2020 20:15",
        "13/11/2020 20:15",
        "11/13/20 8:15\u202fPM",
        "1605298500",
        "1605298500.0",
        "44148.84375",
        1605298500000,
        1605298500000000,
        1605298500000000000,
        MOMENT,
        MOMENT.replace(tzinfo=None),
    ],
)
def test_spellings_of_one_moment(spelling):
    assert parsed(spelling) == [MOMENT]
    if isinstance(spelling, str):
        assert parsed(spelling, "soon") == [MOMENT, times.UNREADABLE]


@pytest.mark.parametrize(
    "spelling", ["", "2020", "20:15", "13 Nov", "1.6E+09", "31/02/2020", "13/11/2020 13:00 PM", "²"]
)
def test_nothing_is_made_up(spelling):
    assert parsed(spelling) == [times.UNREADABLE]


def test_what_is_ambiguous_needs_its_option():
    assert parsed("03/11/2020") == [times.DAY_OR_MONTH]
    assert parsed("13/11/2020", dates="mdy") == [times.UNREADABLE]
    assert parsed("2020-11-13 14:15 CST") == [times.UNKNOWN_ZONE]
    for spelling in ("2020-11-13 14:15 CST", "2020-11-13 14:15", "2020-11-13T20:15Z"):
        assert parsed(spelling, timezone="America/Chicago") == [MOMENT]


def test_an_abbreviation_settles_the_repeated_hour():
    early, late = parsed("2020-11-01 01:30 CDT", "2020-11-01 01:30 CST", timezone="America/Chicago")
    assert (early.hour, late.hour) == (6, 7)


FORMS = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %I:%M:%S %p", "%a %b %d %H:%M:%S +0000 %Y", "%d %B %y %X"]


@given(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), st.sampled_from(FORMS))
def test_whatever_strftime_writes_is_read_back(moment, form):
    assert parsed(moment.strftime(form), dates="dmy") == [moment.replace(microsecond=0, tzinfo=UTC)]


@given(st.lists(st.text("0129-/:. TZ+apm", max_size=22) | st.integers(0).map(str), min_size=1))
def test_a_time_reads_the_same_in_any_company(values):
    def raw(*some):
        return times.parse_times(pa.array(some), InputSettings())[0].cast(pa.int64()).to_pylist()

    assert raw(*values) == [raw(value)[0] for value in values]
