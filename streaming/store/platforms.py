"""Platforms by number. Two platforms may use one post id, so a post's key includes its platform."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Indices, numbers
from ..deletions import salts
from .database import Store, append, run


class Platforms:
    """Number 0 stands for posts that name no platform."""

    def __init__(self, store: Store) -> None:
        self._store = store
        names = run(store.durable, "SELECT name FROM internal.platforms ORDER BY platform")["name"]
        self._numbers = {name: number for number, name in enumerate(["", *names.to_pylist()])}
        self._stored = len(self._numbers)
        self.salts = salts(pa.array(self._numbers))

    def numbered(self, rows: pa.Table) -> pa.Table:
        """The rows with `platform` as a number, and mixed into `key`."""
        platforms = self._number(rows["platform"])
        keys = pc.bit_wise_xor(rows["key"], self.salts[platforms])
        rows = rows.drop_columns(["key", "platform"])
        return rows.append_column("key", keys).append_column("platform", [platforms])

    def write(self) -> None:
        new = list(self._numbers.items())[self._stored :]
        rows = [{"name": name, "platform": number} for name, number in new]
        append(self._store.durable, "platforms", pa.Table.from_pylist(rows))
        self._stored = len(self._numbers)

    def _number(self, names: pa.ChunkedArray) -> Indices:
        if names.null_count == len(names):
            return np.zeros(len(names), np.int32)
        encoded = names.fill_null("").combine_chunks().dictionary_encode()
        known = self._numbers
        found = [known.setdefault(name, len(known)) for name in encoded.dictionary.to_pylist()]
        if len(known) > len(self.salts):
            self.salts = salts(pa.array(known))
        return np.array(found, np.int32)[numbers(encoded.indices)]
