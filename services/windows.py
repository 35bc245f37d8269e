"""What the dashboard and the report share in reading windows, sealed ones among them."""

import math

from ..schemas.times import SEALED_WIDTHS

MOST_WINDOWS = 100
HOUR, DAY = 60, 1440  # minutes, as all widths are here
ROUND_WIDTHS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)

ANY_SEALED = "SELECT EXISTS (FROM internal.sealed)"


def window_width(minutes: float, sealed: bool = False) -> int:
    """A round width for a series this long. Sealed windows have people only at some widths.

    >>> window_width(180), window_width(180, sealed=True), window_width(7 * DAY, sealed=True)
    (2, 5, 60)
    """
    needed = minutes / MOST_WINDOWS
    if sealed and minutes < 10 * DAY:  # too few days make no series, so hours run on
        needed = min(needed, HOUR)
    fitting = (width for width in (SEALED_WIDTHS if sealed else ROUND_WIDTHS) if width >= needed)
    return next(fitting, math.ceil(needed / DAY) * DAY)
