"""Platforms by number. Two platforms may use one post id, so a post's key includes its platform."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.hashing import GOLDEN_RATIO, hash_strings
from ...schemas.arrays import Indices, Ints, Keys, numbers
from .database import Store, append, run

_ANY_PLATFORM = GOLDEN_RATIO


class Platforms:
    """Number 0 stands for posts that name no platform."""

    def __init__(self, store: Store) -> None:
        self._store = store
        names = run(store.durable, "SELECT name FROM internal.platforms ORDER BY platform")["name"]
        self._numbers = {name: number for number, name in enumerate(["", *names.to_pylist()])}
        self._stored = len(self._numbers)
        self._salts = hash_strings(pa.array(self._numbers))

    def numbered(self, rows: pa.Table) -> pa.Table:
        """The rows with `platform` as a number, and mixed into `key`."""
        platforms = self._number(rows["platform"])
        keys = pc.bit_wise_xor(rows["key"], self._salts[platforms])
        rows = rows.drop_columns(["key", "platform"])
        return rows.append_column("key", keys).append_column("platform", [platforms])

    def meant_by(self, notices: pa.Table) -> tuple[pa.Table, Keys]:
        """Each notice with each key that it may mean.

        One that names no platform means every platform, also those still to come. One that names
        a platform also means a post that names none.
        """
        platforms = self._number(notices["platform"])[:, None]
        salts = np.append(self._salts, _ANY_PLATFORM)
        candidates = np.arange(len(salts))
        rows, meant = np.nonzero((platforms == candidates) | (platforms == 0) | (candidates == 0))
        return notices.take(rows), numbers(notices["key"])[rows] ^ salts[meant]

    def on_any_platform(self, posts: pa.Table) -> tuple[Ints, Keys]:
        """The numbered posts that name a platform, and their keys in a notice that names none."""
        platforms = numbers(posts["platform"])
        rows = np.flatnonzero(platforms)
        return rows, numbers(posts["key"])[rows] ^ self._salts[platforms[rows]] ^ _ANY_PLATFORM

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
        if len(known) > len(self._salts):
            self._salts = hash_strings(pa.array(known))
        return np.array(found, np.int32)[numbers(encoded.indices)]
