"""The run, and the health of its feed."""

from ...schemas import api
from ...schemas.settings.server import ServerSettings
from ...streaming.store.database import run
from ...streaming.store.files import Connection
from .colours import party_colours
from .periods import moment
from .pulse import Pulse
from .timeline import Timeline


def read_parties(cursor: Connection, settings: ServerSettings) -> list[api.Party]:
    rows = run(cursor, "SELECT party AS name, position FROM parties").to_pylist()
    colours = party_colours([row["name"] for row in rows], settings.party_colours)
    return [api.Party(**row, colour=colour) for row, colour in zip(rows, colours, strict=True)]


def read_status(
    cursor: Connection,
    settings: ServerSettings,
    parties: list[api.Party],
    timeline: Timeline,
    pulse: Pulse | None,
) -> api.Status:
    """A stopped database has no pulse."""
    begun = len(timeline.minutes) > 0
    return api.Status(
        title=settings.title,
        notice=settings.notice,
        parties=parties,
        first=moment(timeline.first) if begun else None,
        now=moment(timeline.now) if begun else None,
        stray_posts=timeline.strays,
        undelivered_alerts=run(cursor, "SELECT count(*) FROM undelivered")[0][0].as_py(),
        outcomes=run(cursor, "FROM ingest").to_pylist(),
        input="stopped" if not pulse else "live" if pulse.live else "files",
        lag_seconds=pulse.lag_seconds if pulse else None,
        waiting_records=pulse.backlog["records"] if pulse and pulse.backlog else None,
        idle_seconds=pulse.idle_seconds if pulse else None,
        records_per_second=pulse.records_per_second if pulse else None,
    )
