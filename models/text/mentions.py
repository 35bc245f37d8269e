"""The accounts that a post names in its text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Indices, Ints
from ..compiled.kernels import bare
from ..compiled.strings import places_of, string_buffers, substrings
from .scanner import DIGIT, LONGEST_ADDRESS, address_end, character_classes

_AT, _BLANK, _SLASH, _UNDERSCORE, _Q, _R, _T = b"@ /_QRT"
BORROWED, REPOSTED, MENTIONED = range(3)  # the first is in reposted or quoted words


class Named(NamedTuple):
    """An entry for each `@name` that is known, in order.

    >>> texts = pa.array(["RT @bo: ask @bo", "@cy and @bo.", "no QT @cy @bo", "al@bo"])
    >>> find = lambda names: np.array([7 if name == "bo" else -1 for name in names.to_pylist()])
    >>> [Named.of(texts, find).first(kind, 4).tolist() for kind in (REPOSTED, MENTIONED)]
    [[7, -1, -1, -1], [-1, 7, -1, -1]]
    """

    posts: Indices
    accounts: Indices
    kinds: Indices

    @classmethod
    def of(cls, texts: pa.Array | pa.ChunkedArray, find: Callable[[pa.Array], Indices]) -> "Named":
        """`find` gives each name's number, or -1."""
        data, bounds = string_buffers(texts)
        signs = places_of(_AT, data[bounds[0] : bounds[-1]]) + bounds[0]
        posts, ends, kinds = np.zeros((3, len(signs)), np.int32)
        _read(data, bounds, character_classes(), signs, posts, ends, kinds)
        named = np.flatnonzero(ends > signs + 1).astype(np.int32)
        known = find(substrings(data, (signs + 1).astype(np.int32), ends, named))
        named = named[known >= 0]
        return cls(posts[named], known[known >= 0], kinds[named])

    def first(self, kind: int, posts: int) -> Indices:
        """Each post's first account of this kind, or -1. A reply starts with a mention."""
        found, chosen = np.full(posts, -1, np.int32), np.flatnonzero(self.kinds == kind)
        rows, first = np.unique(self.posts[chosen], return_index=True)
        found[rows] = self.accounts[chosen[first]]
        return found


@bare
def _read(
    data: Bytes,
    bounds: Indices,
    classes: Bytes,
    signs: Ints,
    posts: Indices,
    ends: Indices,
    kinds: Indices,
) -> None:
    post, borrowed = 0, -1  # the last post whose words have turned into somebody else's
    for sign in range(len(signs)):
        at = signs[sign]
        while bounds[post + 1] <= at:
            post += 1
        start, before = bounds[post], data[at - 1]
        joined = (before < 0x80 and classes[before] >= DIGIT) or before in (_SLASH, _UNDERSCORE)
        if at > start and joined:  # as in an address
            continue
        kind = BORROWED if post == borrowed else MENTIONED
        word = at - 3 == start or (at - 3 > start and data[at - 4] <= _BLANK)
        if word and before == _BLANK and data[at - 2] == _T and data[at - 3] in (_Q, _R):
            borrowed, kind = post, REPOSTED if at - 3 == start and data[start] == _R else BORROWED
        end = int(min(np.int64(bounds[post + 1]), at + LONGEST_ADDRESS))
        posts[sign], ends[sign], kinds[sign] = post, address_end(data, classes, at + 1, end), kind
