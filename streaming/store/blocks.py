"""What is kept of posts' words: encrypted, in blocks of neighbouring posts.

A block is read only through the rows of `internal.posts`, so a deleted post is out of sight at
once. Its serial waits in `internal.stale` until `purge` has written its block again without it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...models.text import Tokens
from ...schemas.arrays import Bools, Ints, numbers
from ..identity import Cipher
from ..packing import Streams, pack, token_tables, tokens_from, unpack
from .database import Store, append, run
from .files import Connection

BLOCK_POSTS = 8_192  # smaller blocks are joined
LOOSE_BLOCKS, LOOSE_POSTS = 100, 3 * BLOCK_POSTS  # that live commits may leave before then
READ_POSTS = 250_000  # at a time
# DuckDB counts a row group in rows, and rewrites it whole. Short rows keep it small.
PIECE_BYTES = 128
READ_PIECES = 122_880

_PIECES = "SELECT first, piece FROM internal.blocks WHERE kind = '{kind}' AND {where}"


class Block(NamedTuple):
    """Posts in order of `serial`, which is among the columns."""

    posts: pa.Table
    tokens: Tokens | None = None

    @property
    def serials(self) -> Ints:
        return numbers(self.posts["serial"])

    def filter(self, wanted: Bools) -> "Block":
        if wanted.all():
            return self
        return Block(self.posts.filter(wanted), self.tokens and self.tokens.filter(wanted))

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """With no word left in its vocabulary that its posts do not use."""
        tokens = [block.tokens for block in blocks if block.tokens is not None]
        posts = pa.concat_tables(block.posts for block in blocks).combine_chunks()
        return cls(posts, Tokens.joined(tokens) if tokens else None)


class Blocks:
    """Writes the blocks of one `kind`."""

    def __init__(self, store: Store, cipher: Cipher, kind: str) -> None:
        self._store, self._cipher, self._kind = store, cipher, kind
        self._loose_from = self._loose = self._loose_posts = 0

    def append(self, blocks: Sequence[Block]) -> None:
        """Store these, which follow all that are stored."""
        if not blocks:
            return
        if not self._loose:
            self._loose_from, self._loose_posts = int(blocks[0].serials[0]), 0
        self._loose += 1
        if self._loose > LOOSE_BLOCKS or self._loose_posts >= LOOSE_POSTS:
            blocks = [*self._take(f"first >= {self._loose_from}"), *blocks]
            self._loose, self._loose_posts = 1, 0
        self._loose_posts += sum(len(block.posts) for block in blocks)
        joined = [*map(Block.joined, gathered(blocks))]
        self._put(joined)
        if len(joined) > 1 or len(joined[0].posts) >= BLOCK_POSTS:
            self._loose = 0

    def drop_before(self, serial: int) -> None:
        """Let go of the blocks that hold no post from this one on."""
        where = f"kind = '{self._kind}' AND last < {serial:d}"
        run(self._store.personal, f"DELETE FROM internal.blocks WHERE {where}")

    def rewrite(self, first: int, last: int) -> None:
        """Write a block again, with only the posts that still have a row."""
        stored = f"SELECT serial FROM internal.posts WHERE serial BETWEEN {first} AND {last}"
        serials = numbers(run(self._store.personal, stored)["serial"])
        for block in self._take(f"first = {first}"):
            if (kept := np.isin(block.serials, serials)).any():
                self._put([Block.joined([block.filter(kept)])])

    def _take(self, where: str) -> list[Block]:
        connection = self._store.personal
        blocks = _stored(connection, self._cipher, self._kind, where)
        run(connection, f"DELETE FROM internal.blocks WHERE kind = '{self._kind}' AND {where}")
        return blocks

    def _put(self, blocks: Sequence[Block]) -> None:
        rows = []
        for block in blocks:
            tables = {"posts": block.posts} | (token_tables(block.tokens) if block.tokens else {})
            sealed = self._cipher.seal(msgspec.msgpack.encode(pack(tables)))
            first, last = block.serials[[0, -1]]
            rows.append(in_pieces(sealed, kind=self._kind, first=first, last=last))
        append(self._store.personal, "blocks", pa.concat_tables(rows))


def in_pieces(data: bytes, **columns: object) -> pa.Table:
    """The bytes in the column `piece` of as many rows as it takes, which are otherwise alike."""
    ends = np.append(np.arange(0, len(data), PIECE_BYTES), len(data)).astype(np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.binary(), len(ends) - 1, buffers)
    alike = {name: pa.repeat(value, len(pieces)) for name, value in columns.items()}
    return pa.table(alike | {"piece": pieces})


def read_blocks(
    connection: Connection, cipher: Cipher, kind: str, where: str = "true", columns: str = ""
) -> Iterator[Block]:
    """The posts for which `where` holds, in order of arrival, with these `columns` of their rows.

    Both are SQL over `internal.posts`. Posts that have no block are left out.
    """
    span = f"""
        SELECT min(serial), max(serial) FROM internal.posts
        WHERE ({where}) AND serial >= (SELECT min(first) FROM internal.blocks WHERE kind = '{kind}')
    """
    ((first, last),) = connection.execute(span).fetchall()
    while first is not None and first <= last:
        near = f"last >= {first} AND first < {min(first + READ_POSTS, last + 1)}"
        blocks = _stored(connection, cipher, kind, near)
        end = int(blocks[-1].serials[-1]) + 1 if blocks else first + READ_POSTS
        within = f"serial >= {first} AND serial < {min(end, last + 1)} AND ({where})"
        rows = run(connection, f"SELECT serial, {columns} FROM internal.posts WHERE {within}")
        row_of = np.full(end - first + 1, -1)
        row_of[numbers(rows["serial"]) - first] = np.arange(len(rows))
        for block in blocks:
            places = row_of[np.maximum(block.serials - first, -1)]
            if (wanted := places >= 0).any():
                posts, tokens = block.filter(wanted)
                found = rows.take(places[wanted])
                for name in found.column_names[1:]:
                    posts = posts.append_column(name, found[name])
                yield Block(posts, tokens)
        first = end


def read_whole_blocks(
    connection: Connection, cipher: Cipher, kind: str, first: int, last: int
) -> Iterator[Block]:
    """In any order, the blocks that may hold these serials, with deleted posts too.

    DuckDB reads ahead meanwhile, so the connection can do nothing else until the last.
    """
    query = _PIECES.format(kind=kind, where=f"last >= {first} AND first <= {last}")
    return _opened(connection.sql(query).to_arrow_reader(READ_PIECES), cipher)


def mark_stale(store: Store, removed: pa.Table) -> pa.Table:
    """Pass the rows of all deleted posts through this."""
    append(store.personal, "stale", removed.select(["serial"]))
    for listener in store.on_removal if len(removed) else ():
        listener(store.commit, numbers(removed["serial"]).copy())
    return removed


def purge(store: Store, cipher: Cipher, most: int | None = None) -> bool:
    """Rid blocks of deleted posts, the oldest first. Returns whether it had anything to do."""
    stale = np.sort(numbers(run(store.personal, "FROM internal.stale")["serial"]))
    if not len(stale):
        return False
    near = f"""
        SELECT DISTINCT first, last, kind FROM internal.blocks
        WHERE last >= {stale[0]} AND first <= {stale[-1]} ORDER BY ALL
    """
    blocks = run(store.personal, near)
    before = np.searchsorted(stale, numbers(blocks["first"]))
    due = blocks.filter(np.searchsorted(stale, numbers(blocks["last"]), "right") > before)
    for first, last, kind in zip(*due.slice(0, most).to_pydict().values(), strict=True):
        Blocks(store, cipher, kind).rewrite(first, last)
    done = due["first"][most].as_py() if most and len(due) > most else stale[-1] + 1
    run(store.personal, f"DELETE FROM internal.stale WHERE serial < {done}")
    return True


def _stored(connection: Connection, cipher: Cipher, kind: str, where: str) -> list[Block]:
    rows = run(connection, _PIECES.format(kind=kind, where=where))
    return sorted(_opened(rows.to_batches(), cipher), key=lambda block: block.serials[0])


def _opened(rows: Iterable[pa.RecordBatch], cipher: Cipher) -> Iterator[Block]:
    """A block's pieces were appended together, and a scan keeps their order."""
    for _, runs in groupby(_runs(rows), itemgetter(0)):
        parts = [part for _, part in runs]
        sealed = b"".join(parts) if parts[1:] else parts[0]
        tables = unpack(msgspec.msgpack.decode(cipher.open(sealed), type=Streams))
        yield Block(tables["posts"], tokens_from(tables) if "tokens" in tables else None)


def _runs(rows: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, memoryview]]:
    """The bytes that each batch has of each block, after the block's first serial."""
    for batch in filter(len, rows):
        firsts, (_, offsets, data) = numbers(batch["first"]), batch["piece"].buffers()
        starts = np.append(0, np.flatnonzero(firsts[1:] != firsts[:-1]) + 1)
        bounds = np.frombuffer(offsets, np.int32)[np.append(starts, len(batch))]
        for first, (start, end) in zip(firsts[starts].tolist(), pairwise(bounds), strict=True):
            yield first, memoryview(data).cast("B")[start:end]


def gathered(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """In groups of `BLOCK_POSTS` or more, but for the last."""
    group: list[Block] = []
    size = 0
    for block in blocks:
        group.append(block)
        if (size := size + len(block.posts)) >= BLOCK_POSTS:
            yield group
            group, size = [], 0
    if size:
        yield group
