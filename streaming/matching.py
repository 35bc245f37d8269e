"""Which of a batch's posts match which trackers. It needs no order, so the text stage does it."""

import json
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.text import Tokens
from ..models.text.matcher import Matcher
from ..models.text.query import Query
from ..models.text.stemming import WordStemmer, by_language, frozen
from ..schemas.arrays import Bools, Bytes, Ints, numbers, with_columns
from ..schemas.settings.text import TextSettings


class MatchColumns:
    """Adds a bit for each query in `matches_0`, `matches_1`, ..., and their stamp as `matcher`.

    Not safe to share between threads, but `queries` may be replaced from any.
    """

    def __init__(self, text: TextSettings) -> None:
        self.text = text
        self.queries: Sequence[Query] = ()
        self._ready: tuple[Sequence[Query], Matcher, int] | None = None

    def __call__(self, posts: pa.Table, tokens: Tokens) -> pa.Table:
        """Posts that have been matched with the same queries are left as they are."""
        if not (queries := self.queries) or not len(posts):
            return posts
        if not self._ready or self._ready[0] is not queries:
            stemmer = WordStemmer(by_language(frozen(self.text))[0])
            described = json.dumps([(query.text, query.accounts) for query in queries])
            self._ready = queries, Matcher(queries, stemmer), zlib.crc32(described.encode())
        _, matcher, stamp = self._ready
        if "matcher" in posts.column_names and posts["matcher"][0].as_py() == stamp:
            return posts
        octets = np.zeros((-(-len(queries) // 8), len(posts)), np.uint8)
        for place, found in enumerate(matching(matcher, posts, tokens)):
            octets[place // 8] |= found.view(np.uint8) * np.uint8(1 << place % 8)
        columns = {f"matches_{at}": octet for at, octet in enumerate(octets)}
        return with_columns(posts, columns | {"matcher": np.full(len(posts), stamp, np.uint32)})


def unmatched(posts: pa.Table) -> pa.Table:
    """For posts whose politicians have been numbered anew."""
    return posts.select([name for name in posts.column_names if name != "matcher"])


def match_bits(posts: pa.Table, queries: int) -> Bytes:
    """A row for each eight queries, and a column for each post."""
    return np.stack([numbers(posts[f"matches_{at}"]) for at in range(-(-queries // 8))])


def matched_rows(bits: Bytes, query: int) -> Ints:
    return np.flatnonzero((bits[query // 8] & 1 << query % 8).astype(np.bool_))


def matching(matcher: Matcher, posts: pa.Table, tokens: Tokens) -> list[Bools]:
    """If a query has accounts, the posts need the columns `politician` and `named`."""
    accounts = {}
    for account in matcher.accounts:
        if account.wrote:
            accounts[account] = numbers(posts["politician"]) == account.politician
        else:
            named = posts["named"].combine_chunks()
            theirs = numbers(pc.list_flatten(named)) == account.politician
            accounts[account] = np.zeros(len(posts), np.bool_)
            accounts[account][numbers(pc.list_parent_indices(named))[theirs]] = True
    return matcher(tokens, accounts)
