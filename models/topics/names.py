"""Which stems are names of parties and candidates."""

from collections.abc import Sequence

import numpy as np

from ...schemas.arrays import Keys
from ..compiled.hashing import KeyTable
from ..text import Analyzer, Tokens

RARELY = 0.1


def name_keys(names: Sequence[str], posts: Tokens, seeds: Tokens, analyzer: Analyzer) -> Keys:
    """The stems of these names, less those that are everyday words too.

    "Green" is part of a name only now and then, and topics need it. So a word of a longer name is
    kept if the seeds or the posts use it, and rarely next to another word of that name.
    """
    named = analyzer.analyze([name.replace("_", " ") for name in names])
    size = len(named.keys)
    table = KeyTable()
    table.add(named.keys)
    groups = np.split(named.stems.astype(np.int64), named.offsets[1:-1])
    pairs = [first * size + second for group in groups for first in group for second in group]

    uses, in_names = np.zeros(size), np.zeros(size)
    for tokens in (posts, seeds):
        stems = table.find(tokens.keys)[tokens.stems].astype(np.int64)
        uses += np.bincount(stems[stems >= 0], minlength=size)
        at = np.flatnonzero((stems[:-1] >= 0) & (stems[1:] >= 0) & (stems[:-1] != stems[1:]))
        at = at[np.isin(stems[at] * size + stems[at + 1], pairs)]
        in_names += np.bincount(stems[np.union1d(at, at + 1)], minlength=size)

    is_name = in_names >= RARELY * uses
    is_name[named.stems[np.repeat(named.lengths == 1, named.lengths)]] = True
    return named.keys[is_name]
