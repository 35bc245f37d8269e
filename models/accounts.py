"""When two spellings name the same account: case, Unicode form, blanks and a leading `@` aside."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..schemas.arrays import Bytes, Indices, Keys
from .compiled.hashing import FNV_OFFSET, FNV_PRIME, account_span, lower_case, scramble
from .compiled.kernels import bare
from .compiled.siphash import siphash
from .compiled.strings import string_buffers

Accounts: TypeAlias = pa.Array | pa.ChunkedArray
LOTS = 250


def folded(account: str) -> str:
    """The one spelling that stands for all of an account's.

    >>> folded(" @ΟΔΥΣΣΕΑΣ") == folded("οδυσσεας")
    True
    """
    name: str = caseless(pa.array([account]))[0].as_py()
    return name.lower().lstrip("@ ").rstrip(" ")


def account_keys(accounts: Accounts) -> Keys:
    """A key for each account, the same in every process."""
    keys = np.empty(len(accounts), np.uint64)
    _hash_accounts(*string_buffers(caseless(accounts)), keys)
    return keys


def lots(accounts: Accounts) -> Bytes:
    """A number below `LOTS` for each account, the same under any key: for folds and head counts."""
    keys = siphash(caseless(accounts), bytes(16), accounts=True)
    return (keys % np.uint64(LOTS)).astype(np.uint8)


def caseless(accounts: Accounts) -> Accounts:
    """Ready for a hash of accounts, which itself folds ASCII. An ASCII column is left as it is."""
    data, offsets = string_buffers(accounts)
    if data[offsets[0] : offsets[-1]].max(initial=0) < 128:
        return accounts
    # By way of capitals, since Greek has two small sigmas.
    return pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(accounts, "NFKD")))


@bare
def _hash_accounts(data: Bytes, offsets: Indices, keys: Keys) -> None:
    for row in range(len(keys)):
        start, end = account_span(data, offsets[row], offsets[row + 1])
        key = FNV_OFFSET
        for at in range(start, end):
            key = (key ^ np.uint64(lower_case(data[np.uint64(at)]))) * FNV_PRIME
        keys[row] = scramble(key)
