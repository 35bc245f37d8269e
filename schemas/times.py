"""Times as they are stored: counted from 1970, in UTC."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

# In minutes: where figures about people outlive their rows.
SEALED_WIDTHS = (1, 5, 15, 30, 60, 1440)


def from_microseconds(count: int) -> datetime:
    return EPOCH + count * MICROSECOND


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND
