"""Who the politicians are, which accounts are theirs, and where they stand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Floats, Indices, Keys
from ..hashing import FNV_OFFSET, FNV_PRIME, KeyTable, scramble, string_buffers
from ..kernels import kernel

_AT, _BLANK, _A, _Z = b"@ AZ"


class Party(NamedTuple):
    name: str
    position: float


@dataclass(frozen=True)
class Roster:
    """Politician `i` is entry `i` of `authors`, `party` and each array of positions."""

    authors: list[str]
    party: list[str | None]
    accounts: list[str]
    owners: Indices  # per account: its politician
    order: list[str]  # the parties that guide the axis, as given
    ideology: Floats  # NaN for a politician who could not be placed
    se: Floats
    network: Floats
    network_se: Floats

    def __len__(self) -> int:
        return len(self.authors)

    def table(self) -> pa.Table:
        positions = {"ideology": self.ideology, "se": self.se, "network": self.network}
        return pa.table(
            {"author": pa.array(self.authors, pa.string())}
            | {"party": pa.array(self.party, pa.string())}
            | {name: pa.array(values, from_pandas=True) for name, values in positions.items()}
        )

    def find(self, accounts: pa.Array | pa.ChunkedArray) -> Indices:
        """The politician behind each id or handle, or -1. Case and a leading `@` do not matter."""
        table, owners = self._lookup
        return owners[table.find(account_keys(accounts))]

    @cached_property
    def _lookup(self) -> tuple[KeyTable, Indices]:
        table = KeyTable()
        numbers = table.add(account_keys(pa.array(self.accounts, pa.string())))
        owners = np.full(len(table) + 1, -1, np.int32)
        owners[numbers] = self.owners
        return table, owners

    def parties(self) -> list[Party]:
        """Each guiding party at its median politician, left to right."""
        positions = self.network if np.isnan(self.ideology).all() else self.ideology
        party, placed = np.array(self.party, object), ~np.isnan(positions)
        members = {name: positions[placed & (party == name)] for name in self.order}
        medians = [Party(name, float(np.median(x))) for name, x in members.items() if len(x)]
        return sorted(medians, key=lambda party: party.position)


def account_keys(accounts: pa.Array | pa.ChunkedArray) -> Keys:
    """A key per account that ignores ASCII case, surrounding blanks and a leading `@`."""
    keys = np.empty(len(accounts), np.uint64)
    _hash_accounts(*string_buffers(accounts), keys)
    return keys


@kernel
def _hash_accounts(data: Bytes, offsets: Indices, keys: Keys) -> None:
    for row in range(len(keys)):
        start, end = offsets[row], offsets[row + 1]
        while start < end and (data[start] == _AT or data[start] == _BLANK):
            start += 1
        while start < end and data[end - 1] == _BLANK:
            end -= 1
        key = FNV_OFFSET
        for at in range(start, end):
            byte = data[np.uint64(at)]
            key = (key ^ np.uint64(byte + 32 * (_A <= byte <= _Z))) * FNV_PRIME
        keys[row] = scramble(key)
