"""Times as platforms, programs and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.batches import TIME
from ...schemas.settings.input import InputSettings
from ...schemas.times import from_microseconds, to_microseconds

UNREADABLE = "created_at is not a date; write it like 2024-11-05T21:30:00Z"
DAY_OR_MONTH = "created_at could have the day or the month first; pass --dates dmy or --dates mdy"
UNKNOWN_ZONE = "created_at has an ambiguous or unknown zone; name the zone with --timezone"

SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# A count since 1970 shows its unit by its size: (below this, nanoseconds per unit).
UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (2**63, 1))

MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
# Hours east of UTC. CST, IST and BST each mean several zones, so they are left out.
ZONES = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "msk": 3, "sast": 2, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12},
    **{"nzdt": 13, "brt": -3, "brst": -2, "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7},
    **{"pdt": -7, "pst": -8, "coordinated universal time": 0, "greenwich mean time": 0},
    **{"central european standard time": 1, "central european summer time": 2},
    **{
        f"{zone} {season} time": hours + (season == "daylight")
        for hours, zone in enumerate(("pacific", "mountain", "central", "eastern"), -8)
        for season in ("standard", "daylight")
    },
}

NUMBER = re.compile(r"(\d{1,19})(?:[.,](\d{1,20}))?")
CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<![\d:]))(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\b\.?)?"
    r"(?: ?(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?\b)?"
    r"(?: ?\(?([a-z][a-z. ]+ time|[a-z]{1,4})\b\)?)?"
)
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
DATE_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]+)")
YEAR_LAST = r"^\s*(?P<day_and_month>\d\d?[/-]\d\d?)[/-]\d\d"


class TimeError(ValueError):
    """Its message is the reason for rejecting the record."""


def parse_times(values: pa.Array, settings: InputSettings) -> tuple[pa.Array, dict[int, str]]:
    """UTC times, and the reason for each row that holds something else."""
    with suppress(pa.ArrowInvalid):
        return _parse_alike(values, settings.timezone), {}
    spellings = values.cast(pa.string()).dictionary_encode()
    zone = ZoneInfo(settings.timezone) if settings.timezone else None
    parsed: list[int | None] = []
    reasons = {}
    for spelling in spellings.dictionary.to_pylist():
        try:
            parsed.append(to_microseconds(parse_time(spelling, settings.dates, zone)))
        except (ValueError, OverflowError) as error:
            reasons[len(parsed)] = str(error) if isinstance(error, TimeError) else UNREADABLE
            parsed.append(None)
    rows = enumerate(spellings.indices.to_pylist() if reasons else ())
    faults = {row: reasons[index] for row, index in rows if index in reasons}
    return pa.array(parsed, TIME).take(spellings.indices), faults


def true_times(written: pa.Array, counts: pa.Array) -> pa.Array:
    """A Unix time replaces the time beside it, if that is the same moment on a local clock."""
    counts = pc.if_else(pc.match_substring_regex(counts, r"^\d{9,16}(\.\d+)?$"), counts, None)
    unix, _ = parse_times(counts, InputSettings())
    ahead = np.asarray(pc.seconds_between(unix, written).cast(pa.float64()))
    return pc.if_else((abs(ahead) <= 14 * 3600) & ((ahead + 60) % 900 < 120), unix, written)


def _parse_alike(values: pa.Array, zone: str | None) -> pa.Array:
    """The common case, without a call per value: all are in one machine-written form."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(TIME, safe=False)
    if pa.types.is_temporal(values.type):
        return _localised(values.cast(pa.timestamp("us"), safe=False), zone)
    first = str(values[0].as_py()) if len(values) else ""
    if first.isdigit():
        counts = values.cast(pa.int64())
        low, high = (bound.as_py() for bound in pc.min_max(counts).values())
        below, nanoseconds = next(unit for unit in UNITS if high < unit[0])
        if low >= below // 1000 and high * nanoseconds < 2**62:
            return pc.divide(pc.multiply(counts, nanoseconds), 1000).cast(TIME)
        raise pa.ArrowInvalid
    text = values.cast(pa.string())
    if re.search(r":.*(Z|[+-][\d:]+)$", first):
        return text.cast(TIME)
    return _localised(text.cast(pa.timestamp("us")), zone)


def _localised(times: pa.Array, zone: str | None) -> pa.Array:
    return (pc.assume_timezone(times, zone) if zone else times).cast(TIME)


def parse_time(spelling: str, order: str | None = None, zone: tzinfo | None = None) -> datetime:
    """One time, in any spelling that has only one meaning.

    >>> parse_time("Nov 3rd, 2020 8:15 PM EST").astimezone(UTC).isoformat()
    '2020-11-04T01:15:00+00:00'
    """
    text = spelling.strip()
    if len(text) > 80:
        raise TimeError(UNREADABLE)
    if number := NUMBER.fullmatch(text):
        moment = _from_number(number[1], number[2] or "0")
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _from_words(" ".join(text.lower().split()), order, zone)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC)


def _from_number(whole: str, fraction: str) -> datetime:
    count, part = int(whole), float(f"0.{fraction}")
    if 30_000 < count < 80_000:
        return SPREADSHEET_EPOCH + timedelta(days=count, seconds=round(part * 86_400))
    if len(whole) in (8, 14) and whole.startswith(("19", "20")):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:] or '00'}")
    if not 10**8 <= count < 2**63:
        raise TimeError(UNREADABLE)
    nanoseconds = next(size for below, size in UNITS if count < below)
    return from_microseconds((count * nanoseconds + round(part * nanoseconds)) // 1000)


def _from_words(text: str, order: str | None, zone: tzinfo | None) -> datetime:
    clock = CLOCK.search(text)
    if not clock:
        return _date(text, order)
    hour, minute, second, fraction, half, sign, hours, minutes, name = clock.groups()
    if half and not 1 <= int(hour) <= 12:
        raise TimeError(UNREADABLE)
    moment = _date(f"{text[: clock.start()]} {text[clock.end() :]}", order).replace(
        hour=int(hour) % 12 + 12 * (half == "p") if half else int(hour),
        minute=int(minute),
        second=int(second or 0),
        microsecond=int((fraction or "").ljust(6, "0")[:6]),
    )
    if sign:
        offset = timedelta(hours=int(hours), minutes=int(minutes or 0))
        return moment.replace(tzinfo=timezone(-offset if sign == "-" else offset))
    if not name:
        return moment
    for fold in (0, 1):
        local = moment.replace(tzinfo=zone, fold=fold)
        if local.tzname() == name.upper():
            return local
    if name not in ZONES and zone is None:
        raise TimeError(UNKNOWN_ZONE)
    return moment.replace(tzinfo=timezone(timedelta(hours=ZONES[name])) if name in ZONES else zone)


def _date(text: str, order: str | None) -> datetime:
    parts = DATE_PARTS.findall(WEEKDAY.sub("", text))
    numbers = [number for number, _ in parts if number]
    words = [word for _, word in parts if word and word != "of"]
    if len(numbers) == 2 and len(words) == 1 and words[0] in MONTHS:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        month = str(MONTHS[words[0]])
    elif len(numbers) != 3 or words:
        raise TimeError(UNREADABLE)
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers
        if order is None and "." not in text:  # dotted dates always have the day first
            if int(day) != int(month) and max(int(day), int(month)) <= 12:
                raise TimeError(DAY_OR_MONTH)
            order = "mdy" if int(month) > 12 else "dmy"
        if order == "mdy":
            day, month = month, day
    if len(year) not in (2, 4):
        raise TimeError(UNREADABLE)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    return datetime(century + int(year), int(month), int(day))


def date_orders(values: pa.Array) -> set[str]:
    """What dates like 13/11/2020 show: `dmy`, `mdy`, and `either` for an ambiguous one."""
    if not pa.types.is_string(values.type):
        return set()
    orders = set()
    for date in pc.struct_field(pc.extract_regex(values, YEAR_LAST), 0).unique().drop_null():
        first, second = map(int, re.split("[/-]", date.as_py()))
        if first != second and min(first, second) <= 12:
            orders.add("dmy" if first > 12 else "mdy" if second > 12 else "either")
    return orders
