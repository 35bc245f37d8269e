"""Who the politicians are, which accounts are theirs, and where they stand."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Array, Bools, Floats, Indices
from ...schemas.errors import InputError
from ..accounts import account_keys, folded
from ..compiled.hashing import (
    KeyTable,
)
from ..labels import spelt_alike

POSITIONS = ("ideology", "se", "network", "network_se", "left_out")


class Party(NamedTuple):
    name: str
    position: float


@dataclass(frozen=True)
class Roster:
    """Politician `i` is entry `i` of `authors`, `party` and each array. NaN is "not placed".

    >>> roster = Roster.listing([("ann", "Green"), ("bo", None)], [("ann4mayor", "ann")])
    >>> roster.find(pa.array(["@Bo", "Ann4Mayor", "cy", None])).tolist()
    [1, 0, -1, -1]
    """

    authors: list[str]
    party: list[str | None]
    accounts: list[str]
    owners: Indices  # per account: its politician
    order: dict[str, float]  # the parties that guide the axis, at their given positions
    posts: Array
    guides: Bools  # whose posts shaped the lexicon
    ideology: Floats
    se: Floats
    left_out: Floats  # their position when the fit is not told their party
    network: Floats
    network_se: Floats
    names: list[str | None] | None = None
    handles: list[str | None] | None = None
    hidden_parties: float | None = None  # see `guided.hidden_parties`

    @classmethod
    def listing(
        cls, members: Iterable[tuple[str, str | None]], handles: Iterable[tuple[str, str]] = ()
    ) -> "Roster":
        """Unplaced politicians, from `(author, party)` pairs and `(handle, author)` pairs."""
        members = list(members)
        spelt = spelt_alike([party or "" for _, party in members])
        authors: list[str] = []
        parties: list[str | None] = []
        owners: dict[str, int] = {}
        for (author, _), party in zip(members, spelt, strict=True):
            number = owners.setdefault(folded(author), len(authors))
            if number == len(authors):
                authors.append(author)
                parties.append(party or None)
            elif parties[number] != (party or None):
                raise InputError(f"{author!r} is listed with two parties. Keep one of the rows.")
        for handle, author in handles:
            owner = owners.get(folded(author))
            if owner is not None and owners.setdefault(folded(handle), owner) != owner:
                raise InputError(f"{handle!r} is listed for two politicians. Keep one of them.")
        owners.pop("", None)  # a missing account reads as empty, and is no one's
        size = len(authors)
        unplaced: dict[str, Any] = {name: np.full(size, np.nan) for name in POSITIONS}
        return cls(
            authors,
            parties,
            accounts=list(owners),
            owners=np.array(list(owners.values()), np.int32),
            order={},
            posts=np.zeros(size, np.int64),
            guides=np.zeros(size, np.bool_),
            **unplaced,
        )

    def __len__(self) -> int:
        return len(self.authors)

    @cached_property
    def party_position(self) -> Floats:
        """Each politician's party's given position; NaN outside the order."""
        return np.array([self.order.get(party or "", np.nan) for party in self.party])

    @cached_property
    def sides(self) -> Floats:
        """-1 or 1 by which side of the mean guide their party is on; NaN outside the order."""
        sides: Floats = np.sign(self.party_position - self.party_position[self.guides].mean())
        return sides

    def label(self, politician: int) -> str:
        """What a reader knows them by."""
        known = (column[politician] for column in (self.names, self.handles) if column)
        return next(filter(None, known), self.authors[politician])

    def table(self) -> pa.Table:
        described = {"name": self.names, "handle": self.handles}
        return pa.table(
            {"author": pa.array(self.authors, pa.string())}
            | {"party": pa.array(self.party, pa.string())}
            | {name: pa.array(getattr(self, name), from_pandas=True) for name in POSITIONS}
            | {name: pa.array(given, pa.string()) for name, given in described.items() if given}
        )

    def find(self, accounts: pa.Array | pa.ChunkedArray) -> Indices:
        """The politician behind each id or handle, or -1. Case and a leading `@` do not matter."""
        table, owners = self._lookup
        return owners[table.find(account_keys(accounts))]

    def canonical(self, accounts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """The accounts, with each politician's under the one name that they are listed by."""
        found = self.find(accounts)
        names = pa.array(self.authors, pa.string()).take(pa.array(found, mask=found < 0))
        return pc.coalesce(names, accounts)

    @cached_property
    def _lookup(self) -> tuple[KeyTable, Indices]:
        table = KeyTable()
        table.add(account_keys(pa.array(self.accounts, pa.string())))
        return table, np.append(self.owners, np.int32(-1))

    def parties(self) -> list[Party]:
        """Where each party of the order lies for an author whom the fit has not seen.

        That is its median left-out member. Members' own scores lie further out, since the lexicon
        has learned their habits, and would make every citizen look like a centrist.
        """
        positions = self.network if np.isnan(self.left_out).all() else self.left_out
        medians = map(Party._make, self.medians(positions).items())
        return sorted(medians, key=lambda party: party.position)

    def medians(self, positions: Floats) -> dict[str, float]:
        """Of each party of the order that has a member with a position."""
        party, placed = np.array(self.party, object), ~np.isnan(positions)
        members = {name: positions[placed & (party == name)] for name in self.order}
        return {name: float(np.median(x)) for name, x in members.items() if len(x)}

    def closest_party(self, position: float) -> str:
        return min(self.parties(), key=lambda party: abs(party.position - position)).name
