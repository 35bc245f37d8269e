"""How a reader reaches the database, whether it is stopped, live, or in this process."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from ..store.database import run
from ..store.files import Connection

Ask = Callable[[str], pa.Table]  # runs a SELECT


def asking(cursor: Connection) -> Ask:
    return partial(run, cursor)
