"""Posts per minute, topic and corpus."""

import numpy as np
import pyarrow as pa

from ...schemas.arrays import numbers
from ...schemas.batches import TIME
from ..clock import MINUTE
from ..grouping import summed
from .breakdowns import BREAKDOWNS
from .database import Store
from .tally import Tally

KEYS = ("minute", *BREAKDOWNS)


class Minutes(Tally):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "minutes", lambda rows: summed(rows, KEYS))

    def count(self, added: list[pa.Table], removed: list[pa.Table]) -> None:
        changes = [_counts(posts, 1) for posts in added] + [_counts(posts, -1) for posts in removed]
        if changes:
            self.add(summed(pa.concat_tables(changes), KEYS))


def _counts(posts: pa.Table, sign: int) -> pa.Table:
    terms = numbers(posts["terms"]).astype(np.int64)
    minutes = pa.array(numbers(posts["created_at"]) // MINUTE * MINUTE, TIME)
    return pa.table(
        {"minute": minutes}
        | {name: posts[name] for name in KEYS[1:]}
        | {
            "posts": np.full(len(posts), sign),
            "covered": sign * (terms > 0),
            "words": sign * numbers(posts["words"]).astype(np.int64),
            "terms": sign * terms,
        }
    )
