"""The `[trackers]` table."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from .section import Section


class TrackerSettings(Section):
    """Saved searches, by name: `NAME = 'QUERY'`, or `NAME = {query = '...', group = '...'}`."""

    query: str
    """What its posts say. See trackers.md."""
    group: str | None = None
    """Trackers of one group are compared by their share of voice."""


def _as_table(given: Any) -> Any:
    return {"query": given} if isinstance(given, str) else given


TrackerTable = dict[str, Annotated[TrackerSettings, BeforeValidator(_as_table)]]
