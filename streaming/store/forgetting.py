"""Removing one person at an operator's request."""

import re

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Keys
from ...schemas.errors import InputError
from ..identity import Identity
from .database import Store, run
from .minutes import Minutes
from .removal import remove_accounts

_STORED = """
    SELECT author FROM (
        SELECT author FROM internal.citizens UNION ALL SELECT author FROM internal.posts
    ) WHERE author IN (FROM candidates) LIMIT 1
"""
_IN_REJECTS = """
    SELECT 1 FROM internal.rejects, person
    WHERE contains(lower(content), lower(ltrim(name, '@'))) LIMIT 1
"""


def find_person(store: Store, identity: Identity, author: str) -> Keys:
    """The key of the one whom an account, or a pseudonym from an export, names."""
    candidates = identity.author_keys(pa.array([author])).tolist()
    if re.fullmatch("[0-9a-f]{16}", author):
        candidates.append(int(author, 16))
    found = run(store.personal, _STORED, candidates={"author": np.array(candidates, np.uint64)})
    if not len(found):
        if len(run(store.durable, _IN_REJECTS, person={"name": [author]})):
            return np.array(candidates[:1], np.uint64)
        raise InputError(
            "Nothing is stored about that author. Give the `author` of their posts (on most "
            "platforms the account's id, not its handle), or their pseudonym."
        )
    keys: Keys = found["author"].to_numpy()
    return keys


def forget(store: Store, minutes: Minutes, keys: Keys, author: str) -> int:
    """Remove the person, and return how many posts went with them."""
    with store.transaction():
        posts = remove_accounts(store, keys, [author])
        minutes.count([], [posts])
    return len(posts)
