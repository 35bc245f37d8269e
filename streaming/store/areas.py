"""What the database knows of policy areas."""

import numpy as np
import pyarrow as pa

from ...models.labels import label_key
from ...schemas.arrays import Array, Floats, Ints, numbers
from ..clock import HOUR
from .database import Store, append, run

NO_AREA = -1

_WHOLE_HOURS = """
    SELECT epoch_us(created_at) // {hour} * {hour} AS hour FROM internal.posts GROUP BY hour
    HAVING min(serial) >= (SELECT min(first) FROM internal.blocks WHERE kind = 'terms')
        AND hour >= {sealed_before}
"""


def area_ids(store: Store) -> dict[str, int]:
    """Of all the areas that there have been, by `label_key`."""
    rows = run(store.durable, "SELECT label, topic FROM internal.topics WHERE known").to_pylist()
    return {label_key(row["label"]): row["topic"] for row in rows}


def whole_hours(store: Store) -> Ints:
    """The starts of the hours whose posts all have their terms stored."""
    sql = _WHOLE_HOURS.format(hour=HOUR, sealed_before=store.facts.get("sealed_before", -(2**62)))
    return numbers(run(store.personal, sql)["hour"])


def store_correction(store: Store, areas: Array, matrix: Floats | None) -> None:
    """See `checking.correction`, whose last row and column are for posts with no area."""
    run(store.durable, "DELETE FROM internal.corrections")
    if matrix is not None:
        area, given = np.meshgrid(areas, np.append(areas, NO_AREA), indexing="ij")
        columns = {"area": area.ravel(), "given": given.ravel(), "weight": matrix[:-1].ravel()}
        append(store.durable, "corrections", pa.table(columns))
