"""The run as a whole: its parties and trackers, what became of its records, and its alerts."""

from dataclasses import replace
from typing import Any

from ...schemas import api
from ...schemas.alerts import Alert
from ...schemas.errors import InputError
from .periods import Period
from .sql import Ask, literal
from .topics import Merges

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


def describe_trackers(ask: Ask) -> list[dict[str, Any]]:
    """The rows of the view `trackers`."""
    return list(ask("FROM trackers").to_pylist())


def count_undelivered(ask: Ask) -> int:
    return int(ask("SELECT count(*) FROM undelivered")[0][0].as_py())


def read_edition(ask: Ask) -> int | None:
    edition: int | None = ask("SELECT internal.fact('edition')::INTEGER")[0][0].as_py()
    return edition


def keeps_text(ask: Ask) -> bool:
    return bool(ask("SELECT internal.fact('archive') IS NOT NULL")[0][0].as_py())


def find_alert(ask: Ask, id: str) -> Alert:
    if not len(rows := ask(f"FROM alerts WHERE id = {literal(id)}")):
        raise InputError(f"There is no alert {id!r}.")
    return _told(rows.to_pylist()[0])


def _told(row: dict[str, Any]) -> Alert:
    """It keeps the label that it had, and says what has become of its story."""
    if heir := row["merged_into_label"]:
        row = row | {"message": f"{row['message']} This story has since merged into “{heir}”."}
    return Alert(**row)


def read_sources(ask: Ask) -> list[str]:
    """The files and feeds that the run has read."""
    return list(ask("SELECT source FROM internal.positions")[0].to_pylist())


class Alerts:
    """A period's, newest first, each under the topic that its own is now part of."""

    def __init__(self, ask: Ask, period: Period, until: int, tracker: str | None) -> None:
        rows = ask(replace(period, until=until).fill(_ALERTS)).to_pylist()
        if tracker:
            rows = [row for row in rows if (row["tracker"] or "").casefold() == tracker.casefold()]
        self._period, self._merges = period, Merges(ask)
        self._all = [
            _told(row | {"topic": self._merges.current(row["topic"])})
            for row in rows
            if not self._merges.is_hidden(row["topic"])
        ]

    def about(self, topic: int | None) -> api.Alerts:
        topic = self._merges.current(topic)
        alerts = [alert for alert in self._all if topic in (None, alert.topic)]
        return api.Alerts(period=self._period.reply(), alerts=alerts)
