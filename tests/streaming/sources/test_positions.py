"""A rerun continues where the last stopped, and counts no record twice."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import os
import sys
import time
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hustings.schemas.errors import InputError
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import decoding, files, open_source, parts, tables

from tests.streaming.sources import lookalikes as like
from tests.streaming.sources.lookalikes import (
    ids,
    lines,
    merged,
    read,
    read_in_pieces,
    reasons,
    simple,
    table,
)

POSTS = [
    post | ({"created_at": "never"} if index % 7 == 3 else {"text": 'Two\n"lines" {'})
    for index, post in enumerate(simple(40))
]


def parquet(posts, group=9):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(posts), buffer, row_group_size=group)
    return buffer.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


WRITERS = {
    "lines": lines,
    "unfinished": lambda posts: lines(posts) + b'{"id": "p',
    "gzip": lambda posts: gzip.compress(lines(posts[:9])) + gzip.compress(lines(posts[9:])),
    "cut gzip": lambda posts: gzip.compress(lines(posts), 0)[:-150],
    "zstd": lambda posts: zstd(lines(posts[:9])) + zstd(lines(posts[9:])),
    "array": lambda posts: json.dumps(posts, indent=1).encode(),
    "table": lambda posts: b"\xef\xbb\xbfTitle\n" + table(posts).rstrip(),
    "ragged": lambda posts: table(posts).replace(b",,\r\n", b"\r\n"),
    "events": lambda posts: like.events(
        like.mastodon(like.SAID[2]) | {"id": post["id"], "created_at": post["created_at"]}
        for post in posts
    ),
    "parquet": parquet,
}


@pytest.fixture
def small_batches(monkeypatch):
    read_in_pieces(monkeypatch, 500)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 100)
    monkeypatch.setattr(tables, "BATCH_POSTS", 7)


@pytest.fixture
def piped(monkeypatch):
    def pipe(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return "-"

    return pipe


@pytest.mark.parametrize(
    ("kind", "pipe"),
    [
        (kind, pipe)
        for kind in WRITERS
        for pipe in (False, True)
        if (kind, pipe) != ("parquet", True)
    ],
)
def test_stopping_after_any_batch_changes_nothing(saved, piped, request, kind, pipe):
    def location():
        return (piped if pipe else saved)(WRITERS[kind](POSTS))

    whole = read(location())
    counts = {"unfinished": (34, 7), "cut gzip": (33, 6)}.get(kind, (34, 6))
    assert (len(whole.posts), len(reasons(whole))) == counts
    request.getfixturevalue("small_batches")
    batches = list(open_source(location()).batches({}))
    assert len(batches) > 3
    for stop in range(len(batches) + 1):
        before = merged(batches[:stop])
        both = merged([before, read(location(), before.receipt.positions)])
        assert both.posts == whole.posts
        assert [one[:2] for one in both.receipt.rejects] == [
            one[:2] for one in whole.receipt.rejects
        ]


@pytest.mark.parametrize(
    "compress", [gzip.compress, zstd, partial(bz2.compress, compresslevel=1), lzma.compress, bytes]
)
def test_an_appended_file_continues_with_its_line_numbers(saved, compress):
    start = compress(lines(simple(2)) + b"bad\n")
    first = read(saved(start))
    rest = read(saved(start + compress(b"bad\n" + lines(simple(1, 2)))), first.receipt.positions)
    assert ids(rest) == ["p2"]
    assert [reject.place[-2:] for reject in rest.receipt.rejects] == [":4"]


def test_a_last_line_is_read_again_only_if_it_was_unfinished(saved):
    data = lines(simple(3))
    end = data.index(b"}", data.index(b"p1")) + 1
    for cut, expected in ((end - 5, ["p1", "p2"]), (end, ["p2"])):
        positions = read(saved(data[:cut])).receipt.positions
        rest = read(saved(data), positions)
        assert (ids(rest), reasons(rest)) == (expected, [])


@pytest.mark.parametrize("write", [lines, table, parquet])
@pytest.mark.parametrize("count", [2, 5, 9])
def test_other_content_under_the_same_name_is_read_from_the_start(saved, piped, write, count):
    other = [*simple(1), *simple(count - 1, 11)]
    for location in (saved, piped)[: 1 if write is parquet else 2]:
        positions = read(location(write([*simple(1), *simple(4, 21)]))).receipt.positions
        assert ids(read(location(write(other)), positions)) == [post["id"] for post in other]


def test_another_spelling_or_name_is_the_same_file(tmp_path, monkeypatch):
    path = tmp_path / "a.jsonl"
    path.write_bytes(lines(simple(2)))
    (tmp_path / "link.jsonl").symlink_to(path)
    monkeypatch.chdir(tmp_path)
    positions = read(path).receipt.positions
    assert ids(read(["./a.jsonl", "link.jsonl", "*.jsonl", "."])) == ["p0", "p1"]
    assert ids(read("link.jsonl", positions)) == []
    assert ids(read(path.rename("b.jsonl"), positions)) == []


def test_other_options_read_the_file_again(saved):
    path = saved(lines(simple(2)))
    positions = read(path, keywords=("0",)).receipt.positions
    assert ids(read(path, positions, keywords=("1",))) == ["p1"]


def test_damage_inside_a_compressed_file_is_named(saved):
    data = bytearray(gzip.compress(lines(simple(50))))
    data[-6] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read(saved(bytes(data)))


def until(batches, count):
    """The next posts of a source that does not end."""
    got, deadline = [], time.monotonic() + 20
    while sum(len(batch.posts) for batch in got) < count and time.monotonic() < deadline:
        got.append(next(batches))
    return merged(got)


def test_a_slow_pipe_is_read_as_it_comes(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as writer:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = open_source("-").batches({})
        assert ids(next(batches)) == []
        for index in range(2):
            writer.write(lines(simple(1, index)))
            assert ids(until(batches, 1)) == [f"p{index}"]
        writer.close()
        assert ids(merged(batches)) == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_untouched_file_resumes_without_being_checked_again(tmp_path, monkeypatch, pack):
    def read(positions, batches=None):
        ids = []
        for batch in itertools.islice(
            open_source([path], InputSettings()).batches(positions), batches
        ):
            ids += batch.posts["id"].to_pylist()
            positions |= batch.receipt.positions
        return ids

    def text():  # so varied that a piece of the file unpacks to no more than a few
        return os.urandom(500).hex().encode()

    def write(first):
        line = b'{"id": "%d", "author": "a", "created_at": "2020-01-01", "text": "%s"}\n'
        path.write_bytes(pack(b"".join(line % (first + n, text()) for n in range(9000))))
        return [str(first + n) for n in range(9000)]

    monkeypatch.setattr(files, "BATCH_BYTES", 2_000_000)
    monkeypatch.setattr(parts, "SETTLED_SECONDS", -1)
    path, positions = tmp_path / "posts.jsonl", {}
    ids = write(10_000)
    assert read(positions, 2) + read(positions) == ids
    with monkeypatch.context() as unread:
        unread.setattr(parts.Cursor, "advance", lambda *_: pytest.fail("it was read again"))
        unread.setattr(files.TextFile, "_inspect", lambda _: None)
        assert read(positions) == []
    ids = write(20_000)
    assert read(positions) == ids
