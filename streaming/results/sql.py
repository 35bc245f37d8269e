"""How a reader reaches the database, whether it is stopped, live, or in this process."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from ..store.database import run
from ..store.files import Connection

Ask = Callable[[str], pa.Table]  # runs a SELECT


def asking(cursor: Connection) -> Ask:
    return partial(run, cursor)


def literal(text: str) -> str:
    """A user's text as SQL. In hexadecimal, it can be nothing else, even to `str.format`."""
    return f"decode(unhex('{text.encode(errors='replace').hex()}'))"
