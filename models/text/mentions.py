"""The accounts that a post names in its text, for sources that have no field for them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Bytes, Indices, Ints
from ..compiled.kernels import bare
from ..compiled.strings import string_buffers, substrings
from .scanner import DIGIT, LONGEST_ADDRESS, address_end, character_classes

_AT, _BLANK, _SLASH, _UNDERSCORE, _Q, _R, _T = b"@ /_QRT"
_NEITHER, _REPOSTED, _MENTIONED = range(3)


def named_in(
    texts: pa.Array | pa.ChunkedArray, find: Callable[[pa.Array], Indices]
) -> tuple[Indices, Indices]:
    """Per post, whom it reposts and whom it first mentions, of those that `find` knows; or -1.

    A reply starts with a mention. Names in reposted or quoted words are somebody else's.

    >>> texts = pa.array(["RT @bo: ask @bo", "@cy and @bo.", "no QT @cy @bo", "al@bo"])
    >>> find = lambda names: np.array([7 if name == "bo" else -1 for name in names.to_pylist()])
    >>> [found.tolist() for found in named_in(texts, find)]
    [[7, -1, -1, -1], [-1, 7, -1, -1]]
    """
    data, bounds = string_buffers(texts)
    signs = np.flatnonzero(data[bounds[0] : bounds[-1]] == _AT) + bounds[0]
    posts, ends, kinds = np.zeros((3, len(signs)), np.int32)
    _read(data, bounds, character_classes(), signs, posts, ends, kinds)
    named = np.flatnonzero(kinds).astype(np.int32)
    known = find(substrings(data, signs.astype(np.int32), ends, named))
    named, known = named[known >= 0], known[known >= 0]
    found = np.full((2, len(texts)), -1, np.int32)
    cells, first = np.unique((kinds[named] - 1) * len(texts) + posts[named], return_index=True)
    found.flat[cells] = known[first]
    return found[0], found[1]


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
        if post == borrowed or (at > start and joined):  # as in an address
            continue
        kind = _MENTIONED
        word = at - 3 == start or (at - 3 > start and data[at - 4] <= _BLANK)
        if word and before == _BLANK and data[at - 2] == _T and data[at - 3] in (_Q, _R):
            borrowed, kind = post, _REPOSTED if at - 3 == start and data[start] == _R else _NEITHER
        end = min(np.int64(bounds[post + 1]), at + LONGEST_ADDRESS)
        posts[sign], ends[sign], kinds[sign] = post, address_end(data, classes, at + 1, end), kind
