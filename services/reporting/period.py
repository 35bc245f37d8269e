"""The stretch of time that a report covers."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from ...schemas.errors import SettingsError
from ...schemas.times import EPOCH, HOUR

Moment = datetime | date | str | None


class Period(NamedTuple):
    """From `since` up to, but not including, `until`. `None` leaves an end open."""

    since: datetime | None
    until: datetime | None

    @classmethod
    def of(cls, since: Moment, until: Moment) -> "Period":
        """Times without an offset are in UTC."""
        period = cls(_parsed(since, "--since"), _parsed(until, "--until"))
        if period.since and period.until and period.since >= period.until:
            raise SettingsError("The period is empty: --since must come before --until.")
        return period

    def widened(self, unit: timedelta) -> "Period":
        """Every whole minute or hour that it touches.

        >>> period = Period.of("2024-11-05 20:30", "2024-11-05 22:10").widened(HOUR)
        >>> period.since.hour, period.until.hour
        (20, 23)
        """
        return Period(
            self.since and self.since - (self.since - EPOCH) % unit,
            self.until and self.until + (EPOCH - self.until) % unit,
        )


def _parsed(moment: Moment, option: str) -> datetime | None:
    if moment is None:
        return None
    try:
        parsed = datetime.fromisoformat(str(moment).strip())
        parsed = parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC)
        parsed + HOUR  # room to be rounded up
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{option}: cannot read {str(moment)!r} as a time. Write 2024-11-05, 2024-11-05T20:30 "
            "or 2024-11-05T20:30-05:00."
        ) from None
    return parsed
