"""Which posts have been seen, and in which version."""

import numpy as np

from ..models.compiled.hashing import KeyTable
from ..models.compiled.kernels import bare
from ..schemas.arrays import Bools, Bytes, Indices, Ints, Keys

DELETED = np.iinfo(np.int64).max  # the revision that no other can follow

# What `Seen.admit` says of each post.
NEW, EDIT, REPEATED, OUTDATED, WITHDRAWN = range(5)


class Seen:
    """Remembers at least the last `horizon` keys, and at most twice as many.

    >>> verdicts = Seen(10).admit(np.array([7, 7, 7, 7], np.uint64), np.array([0, 0, 2, 1]))
    >>> verdicts.tolist() == [NEW, REPEATED, EDIT, OUTDATED]
    True
    """

    def __init__(self, horizon: int) -> None:
        self._horizon = horizon
        self._recent, self._older = _Generation(horizon, KeyTable()), _Generation(1, KeyTable())

    def admit(self, keys: Keys, revisions: Ints) -> Bytes:
        verdicts = np.empty(len(keys), np.uint8)
        done = 0
        while done < len(keys):
            if len(self._recent.keys) == self._horizon:
                self._older = self._recent
                self._recent = _Generation(self._horizon, KeyTable(expected=self._horizon))
            recent, older, known = self._recent, self._older, len(self._recent.keys)
            part = slice(done, min(len(keys), done + self._horizon - known))
            _judge(
                recent.keys.add(keys[part]),
                known,
                recent.revisions,
                older.keys.find(keys[part]),
                older.revisions,
                revisions[part].copy(),
                verdicts[part],
            )
            done = part.stop
        return verdicts

    def is_deleted(self, keys: Keys) -> Bools:
        deleted = np.zeros(len(keys), np.bool_)
        for generation in (self._recent, self._older):
            numbers = generation.keys.find(keys)
            deleted |= (numbers >= 0) & (generation.revisions[numbers] == DELETED)
        return deleted


class _Generation:
    def __init__(self, size: int, keys: KeyTable) -> None:
        self.keys = keys
        self.revisions: Ints = np.zeros(size, np.int64)  # pages that stay zero take no memory


@bare
def _judge(
    numbers: Indices,
    known: int,
    highest: Ints,
    older_numbers: Indices,
    older_highest: Ints,
    revisions: Ints,
    verdicts: Bytes,
) -> None:
    for row in range(len(numbers)):
        number, revision = numbers[row], revisions[row]
        if number < known:
            before = highest[number]
        else:
            known += 1
            before = older_highest[older_numbers[row]] if older_numbers[row] >= 0 else -1
        if before < 0:
            verdicts[row] = NEW
        elif before == DELETED:
            verdicts[row] = WITHDRAWN
        else:
            verdicts[row] = (
                EDIT if revision > before else REPEATED if revision == before else OUTDATED
            )
        if max(before, revision) > 0:
            highest[number] = max(before, revision)
