"""What the database knows of policy areas."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array, Floats
from .database import Store, append, run

NO_AREA = -1


def store_correction(store: Store, areas: Array, matrix: Floats | None) -> None:
    """See `checking.correction`, whose last row and column are for posts with no area."""
    run(store.durable, "DELETE FROM internal.corrections")
    if matrix is not None:
        area, given = np.meshgrid(areas, np.append(areas, NO_AREA), indexing="ij")
        columns = {"area": area.ravel(), "given": given.ravel(), "weight": matrix[:-1].ravel()}
        append(store.durable, "corrections", pa.table(columns))
