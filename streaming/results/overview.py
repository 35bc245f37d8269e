"""The run as a whole: its parties, what became of its records, and its alerts."""

from typing import Any

from ...schemas import api
from ...schemas.alerts import Alert
from .periods import Period
from .sql import Ask
from .topics import Topics

# Those that fired in the period, and earlier ones that lasted into it.
_ALERTS = """
    FROM alerts
    WHERE fired_at <= {until}
        AND (fired_at >= {since} OR coalesce(resolved_at > {since}, state = 'firing'))
    ORDER BY fired_at DESC, id
    LIMIT 500
"""


def read_positions(ask: Ask) -> dict[str, float]:
    """The parties on the scale, from left to right."""
    return dict(zip(*ask("FROM parties").to_pydict().values(), strict=True))


def read_outcomes(ask: Ask) -> list[api.Outcome]:
    return [api.Outcome(**row) for row in ask("FROM ingest").to_pylist()]


def count_undelivered(ask: Ask) -> int:
    return int(ask("SELECT count(*) FROM undelivered")[0][0].as_py())


def read_sources(ask: Ask) -> list[str]:
    """The files and feeds that the run has read."""
    return list(ask("SELECT source FROM internal.positions")[0].to_pylist())


def read_alerts(ask: Ask, period: Period) -> list[Alert]:
    """Newest first, each under the topic that its own is now part of."""
    rows: list[dict[str, Any]] = ask(period.fill(_ALERTS)).to_pylist()
    topics = Topics(ask)
    return [Alert(**row | {"topic": topics.current(row["topic"])}) for row in rows]
