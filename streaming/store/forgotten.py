"""The list of people who were forgotten. It lies outside the database, so it outlasts a restore.

`<database>.forgotten` has a line for each: the mark of a deleted account, in hexadecimal. A
database remembers where its lists were, so a copy under another name finds them too.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ...schemas.arrays import Keys
from ...schemas.errors import InputError
from ...schemas.files import owner_only

_MARK = re.compile(rb"[0-9a-f]{16}\b")
_UNLISTED = """
    SELECT unnest(?::UBIGINT[]) EXCEPT SELECT key FROM internal.tombstones WHERE serial IS NULL
"""


def list_paths(db: Path, facts: dict[str, Any]) -> list[str]:
    """This database's list, and then those of the databases that it is a copy of."""
    return [*dict.fromkeys([f"{db.resolve()}.forgotten", *facts.get("forgotten_lists", ())])]


def add_to_list(db: Path, marks: Keys) -> None:
    path = list_paths(db, {})[0]
    try:
        with open(path, "a", opener=owner_only) as file:
            file.writelines(f"{mark:016x}\n" for mark in marks.tolist())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Nobody was forgotten.") from None


def still_known(connection: duckdb.DuckDBPyConnection, db: Path, facts: dict[str, Any]) -> Keys:
    """The authors who are on a list, though this database has not forgotten them."""
    marks: list[int] = []
    for path in map(Path, list_paths(db, facts)):
        with suppress(OSError):  # there is none, or this is another user's copy
            marks += [int(mark, 16) for mark in _MARK.findall(path.read_bytes())]
    if marks:
        marks = [mark for (mark,) in connection.execute(_UNLISTED, [marks]).fetchall()]
    if not marks:
        return np.zeros(0, np.uint64)
    from ..deletions import marked_authors  # it needs Numba, which readers seldom wait for

    return marked_authors(np.array(marks, np.uint64))
