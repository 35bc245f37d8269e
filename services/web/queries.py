"""The dashboard's SQL."""

from functools import cache
from importlib.resources import files

from .periods import Period


def named(query: str, period: Period | None = None, **numbers: float) -> str:
    """A file of `sql/`, with the period's `{since}`, `{until}` and `{minutes}` filled in."""
    bounds = period and {
        "since": f"internal.moment({period.since:d})",
        "until": f"internal.moment({period.until:d})",
        "minutes": period.width,
    }
    return _text(query).format(**bounds or {}, **numbers)


@cache
def _text(query: str) -> str:
    return (files(__package__) / "sql" / f"{query}.sql").read_text("utf-8")
