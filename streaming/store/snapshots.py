"""Keeps a set of arrays in the database by writing only the cells that changed."""

import io
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Array
from ..identity import Cipher
from .database import Store, append, delete, run
from .tally import stamped

REWRITE_AFTER = 2  # times an array's size, in changes

_CODEC = pa.Codec("lz4")


class Snapshots:
    """An array is one row in NumPy's `.npy` format, then rows of `cells` with their new `data`.

    The arrays hold hashes of words that few people have used, so `data` is sealed with the key.
    """

    def __init__(self, store: Store, cipher: Cipher) -> None:
        self._store, self._cipher = store, cipher
        self._stored: dict[str, Array] = {}
        self._changed_bytes: dict[str, int] = {}
        statement = "SELECT name, cells, data, size FROM internal.snapshots ORDER BY commit"
        for name, cells, data, size in zip(
            *run(store.durable, statement).to_pydict().values(), strict=True
        ):
            if size is not None:  # format 1 was not sealed
                data = _CODEC.decompress(cipher.open(data), size, asbytes=True)
            if cells is None:
                self._stored[name], self._changed_bytes[name] = np.load(io.BytesIO(data)), 0
            else:
                bits = _bits(self._stored[name])
                bits[np.frombuffer(cells, "<u4")] = np.frombuffer(data, bits.dtype)
                self._changed_bytes[name] += len(cells) + len(data)

    def load(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._stored.items()}

    def write(self, arrays: Mapping[str, Array]) -> None:
        """Store these arrays, and drop any others."""
        changes = {name: self._change(name, array) for name, array in arrays.items()}
        rows = [(name, *change) for name, change in changes.items() if change]
        dropped = [name for name in self._stored if name not in arrays]
        stale = dropped + [name for name, cells, _ in rows if cells is None]
        delete(self._store.durable, "snapshots", "name", stale)
        for name in dropped:
            del self._stored[name]
        if rows:
            names, cells, data = zip(*rows, strict=True)
            sealed = [self._cipher.seal(_CODEC.compress(part, asbytes=True)) for part in data]
            columns = {"name": names, "cells": pa.array(cells, pa.binary()), "data": sealed}
            table = pa.table(columns | {"size": [*map(len, data)]})
            append(self._store.durable, "snapshots", stamped(table, self._store.commit))

    def _change(self, name: str, array: Array) -> tuple[bytes | None, bytes] | None:
        stored = self._stored.get(name)
        if stored is not None and (stored.shape, stored.dtype) == (array.shape, array.dtype):
            old, new = _bits(stored), _bits(array)
            cells = np.flatnonzero(old != new)
            if not len(cells):
                return None
            size = len(cells) * (4 + new.itemsize)
            self._changed_bytes[name] += size
            if size < array.nbytes and self._changed_bytes[name] < REWRITE_AFTER * array.nbytes:
                old[cells] = values = new[cells]
                return cells.astype("<u4").tobytes(), values.tobytes()
        self._stored[name], self._changed_bytes[name] = array.copy(), 0
        np.save(whole := io.BytesIO(), array, allow_pickle=False)
        return None, whole.getvalue()


def _bits(array: Array) -> Array:
    """The cells as whole numbers, which unlike NaN equal themselves."""
    return array.reshape(-1).view(f"<u{np.gcd(array.itemsize, 8)}")
