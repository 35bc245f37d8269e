"""The small queries that a run and a back-test share."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import pyarrow as pa

from ...schemas.arrays import Array
from ..clock import MINUTE

Ask = Callable[[str], pa.Table]  # runs a SELECT
Subject = TypeVar("Subject")

_OPENING = "SELECT epoch_us(created_at) FROM internal.posts WHERE serial < 15 ORDER BY created_at"
_EARLIER = """
    SELECT
        epoch_us(min(minute)),
        (sum(posts) FILTER (epoch_us(minute) < {minute:d}))::BIGINT,
        sum(posts)::BIGINT
    FROM internal.minutes
"""
_GAPS = """
    SELECT epoch_us(started_at), epoch_us(ended_at) FROM internal.gaps WHERE lost IS DISTINCT FROM 0
"""
_WORDS = """
    SELECT {by}, word FROM internal.vocabulary WHERE {by} IN (SELECT unnest('{wanted}'::UBIGINT[]))
"""


def origin(ask_people: Ask, ask: Ask) -> int | None:
    """When the stream began: where its first posts are, since old ones trickle into any feed."""
    opening: list[int] = ask_people(_OPENING)[0].to_pylist()
    if not opening:
        return None
    start = opening[len(opening) // 2]
    sums = ask(_EARLIER.format(minute=start // MINUTE * MINUTE))
    earliest, earlier, posts = (column[0].as_py() or 0 for column in sums.columns)
    # If many posts are older, it is a file in some other order.
    return int(earliest) if earlier > len(opening) + posts / 10 else start


def outages(ask: Ask) -> list[tuple[int, int]]:
    """The start and the end of each gap in which posts were lost."""
    starts, ends = ask(_GAPS).columns
    return [*zip(starts.to_pylist(), ends.to_pylist(), strict=True)]


def spelt(ask: Ask, terms: Mapping[Subject, Array], by: str) -> dict[Subject, list[str]]:
    """Readable words for stems, `by` their key or their number. Rare words have none."""
    wanted = {stem for stems in terms.values() for stem in stems.tolist()}
    if not wanted:
        return {}
    found = ask(_WORDS.format(by=by, wanted=[*wanted]))
    words = dict(zip(*found.to_pydict().values(), strict=True))
    return {key: [*filter(None, map(words.get, stems.tolist()))] for key, stems in terms.items()}
