"""The politicians and parties of the model in force. Their numbers never change."""

import numpy as np
import pyarrow as pa

from ...models.model import Model
from ...schemas.arrays import Array, numbers, with_columns
from ..identity import Identity
from .database import Store, append, run, update_posts
from .profiles import describe_axes
from .removal import UNDO

PUBLIC, AUDIENCE, POLITICIAN = range(3)

_MISFILED = f"""
    SELECT {UNDO}, number FROM (
        SELECT posts.*, if(posts.politician < 0, accounts.politician, posts.politician) AS number
        FROM internal.posts LEFT JOIN accounts USING (author)
    ) AS post
    JOIN (SELECT politician AS number, party AS present FROM listed) USING (number)
    WHERE politician <> number OR party <> present
    ORDER BY serial
"""


def describe(store: Store, model: Model) -> None:
    roster, names = model.roster, _party_names(store)
    names += sorted({party for party in roster.party if party} - {*names})
    positions = {party.name: party.position for party in roster.parties()}
    parties = {"party": range(len(names)), "name": names, "position": [*map(positions.get, names)]}
    members = roster.table().select(["author", "party", "ideology", "se", "network"])
    members = members.append_column("politician", [range(len(roster))])
    members = members.append_column("listed", [np.isin(np.arange(len(roster)), roster.owners)])
    for table, rows in (("politicians", members), ("parties", pa.table(parties))):
        run(store.durable, f"DELETE FROM internal.{table}")
        append(store.durable, table, rows)
    describe_axes(store, model)


def party_numbers(store: Store, model: Model | None) -> Array:
    """By politician, with -1 for none. A last entry serves `NOBODY`."""
    names, parties = _party_names(store), model.roster.party if model else []
    return np.array([*(names.index(name) if name else -1 for name in parties), -1], np.int16)


def account_table(model: Model, identity: Identity) -> pa.Table:
    """The `author` key of each account of each `politician`."""
    keys = identity.author_keys(pa.array(model.roster.accounts, pa.string()))
    keys, firsts = np.unique(keys, return_index=True)
    return pa.table({"author": keys, "politician": model.roster.owners[firsts]})


def refile(store: Store, model: Model, identity: Identity) -> tuple[pa.Table, pa.Table]:
    """Give listed politicians' posts their present party, also those that they wrote as citizens.

    Returns those rows as they were, and as they are.
    """
    parties, listed = party_numbers(store, model), np.unique(model.roster.owners)
    members = {"politician": listed, "party": parties[listed]}
    old = run(store.personal, _MISFILED, accounts=account_table(model, identity), listed=members)
    changed = {
        "politician": old["number"],
        "party": parties[numbers(old["number"])],
        "role": np.full(len(old), POLITICIAN, np.int8),
        "copied": np.zeros(len(old), np.bool_),
        "excess": np.zeros(len(old), np.bool_),
    }
    unset = {
        "standing": pa.nulls(len(old), pa.float32()),
        "axis_standing": pa.nulls(len(old), pa.binary()),
    }
    if len(old):
        update_posts(store.personal, pa.table({"serial": old["serial"]} | changed | unset))
    return old, with_columns(old, changed)


def _party_names(store: Store) -> list[str]:
    parties = run(store.durable, "SELECT name FROM internal.parties ORDER BY party")
    return [*parties["name"].to_pylist()]
