"""A file that is out of order gives what the sorted stream gives, however often it is stopped."""

import gzip
import json
import random

import pyarrow as pa
import pytest
from hustings.streaming.sources import files, merge, open_source, sort

from tests.streaming.sources.lookalikes import ids, lines, merged, read, reasons, table
from tests.streaming.sources.test_merging import post, posts, records
from tests.streaming.sources.test_positions import parquet

POSTS = posts("p", range(3000))
ORDERS = {
    "newest first": POSTS[::-1],
    "shuffled": random.Random(1).sample(POSTS, len(POSTS)),
    "two files joined": POSTS[::2] + POSTS[1::2],
    "pages": [one for page in range(0, 3000, 100) for one in POSTS[page : page + 100][::-1]],
}
WRITERS = {
    "lines": lines,
    "gzip": lambda all: gzip.compress(lines(all), 1),
    "array": lambda all: json.dumps(all).encode(),
    "table": table,
    "parquet": lambda all: parquet(all, 1000),
}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 70_000)
    monkeypatch.setattr(files, "PIECE_BYTES", 10_000)
    monkeypatch.setattr(sort, "BATCH_POSTS", 700)
    monkeypatch.setattr(sort, "LEAST_MEMORY_BYTES", 0)
    monkeypatch.setattr(sort, "MEMORY_BYTES", 50_000)
    monkeypatch.setattr(merge, "_enough", lambda records, _since: records >= 500)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", WRITERS)
def test_any_order_in_any_kind_of_file_is_sorted(saved, small_batches, kind, order):
    assert read(saved(WRITERS[kind](ORDERS[order]))).posts == read(POSTS).posts


def test_a_table_in_memory_is_sorted_and_a_stream_is_not():
    assert ids(read(pa.Table.from_pylist(POSTS[::-1]))) == ids(read(POSTS))
    assert ids(read(iter(POSTS[::-1]))) == ids(read(POSTS))[::-1]


def test_a_few_late_posts_stay_where_they_came(saved):
    feed = [*POSTS[:500], post("late", 3), *POSTS[500:]]
    assert ids(read(saved(lines(feed)))) == ids(read(feed))


def test_ties_are_turned_round_and_a_notice_follows_its_post(saved):
    feed = [post(f"{minute}{name}", minute) for minute in range(3) for name in "ab"][::-1]
    feed.insert(3, {"notice": "delete", "id": "1b"})
    found = records(open_source(saved(lines(feed))).batches({}))
    assert " ".join(found) == "0a 0b 1a 1b 2a 2b 1b"


@pytest.mark.parametrize("several", [False, True])
def test_stopping_after_any_batch_changes_nothing(saved, small_batches, several):
    shuffled = [*ORDERS["shuffled"], {"notice": "delete", "id": "x"}, {"id": "bad"}]
    paths = [saved(lines(shuffled), "a"), saved(table(posts("q", range(2000, -9, -2))), "b")]
    paths = paths[: 1 + several]
    batches = list(open_source(paths).batches({}))
    times = merged(batches).posts["created_at"].to_pylist()
    assert (len(times), times) == (3000 + 1005 * several, sorted(times))
    assert len(batches) > 3
    for stop in range(len(batches) + 1):
        positions = merged(batches[:stop]).receipt.positions
        both = [*batches[:stop], *open_source(paths).batches(positions)]
        assert (records(both), len(reasons(merged(both)))) == (records(batches), 1)
        assert records(open_source(paths).batches(merged(both).receipt.positions)) == []


def test_a_file_that_changes_while_the_run_is_stopped(saved, small_batches):
    path = saved(lines(POSTS[::-1]))
    before = merged([batch for batch in open_source(path).batches({}) if len(batch.posts)][:2])
    saved(lines(POSTS[::-1] + posts("n", [9, 5])))
    rest = read(path, before.receipt.positions)
    assert ids(before) + ids(rest) == [*ids(read(POSTS)), "n5", "n9"]
    saved(lines(posts("o", range(3000))[::-1]))
    assert len(read(path, before.receipt.positions).posts) == 3000
