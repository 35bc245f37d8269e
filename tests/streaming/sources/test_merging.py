"""Several files are one stream in order of time, whatever the batches and the restarts."""

import gzip
import io
import os
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from hustings.services import query, run
from hustings.streaming.sources import files, merge, open_source, read_posts, sort, tables
from hustings.streaming.sources.formats.plain import record_order
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import support
from tests.streaming.sources.lookalikes import ids, lines, merged, read, read_in_pieces, table
from tests.streaming.sources.test_positions import parquet

START = datetime(2024, 11, 5, tzinfo=UTC)


def post(name, minute):
    created_at = (START + timedelta(minutes=minute)).isoformat()
    return {"id": name, "author": "ann", "created_at": created_at, "text": "Vote"}


def posts(prefix, minutes):
    return [post(f"{prefix}{minute}", minute) for minute in minutes]


def records(batches):
    """The ids of posts and notices, in their order."""
    found = []
    for batch in batches:
        names = ids(batch) + batch.notices["id"].to_pylist()
        found += [names[at] for at in record_order(batch)]
    return found


@pytest.fixture
def small_batches(monkeypatch):
    def shrink(size):
        read_in_pieces(monkeypatch, size * 100)
        monkeypatch.setattr(tables, "BATCH_POSTS", size)
        monkeypatch.setattr(sort, "BATCH_POSTS", size)
        monkeypatch.setattr(merge, "_enough", lambda records, _since: records >= size)

    return shrink


def test_any_kinds_of_part_are_merged_by_time(saved, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines(posts("p", [3, 8])))))
    parts = [
        saved(gzip.compress(lines(posts("j", [4, 5, 9]))), "a"),
        saved(table(posts("c", [0, 5])), "b"),
        saved(parquet(posts("q", [1, 7])), "c"),
        "-",
        iter(posts("d", [2, 6])),
    ]
    assert " ".join(ids(read(parts))) == "c0 q1 d2 p3 j4 j5 c5 d6 q7 p8 j9"


def test_a_stray_date_holds_up_no_stream(saved):
    first = posts("a", [10**6, 0, 2, 10**5, 4, 6])
    second = saved(lines(posts("b", [1, 3, 5])), "b")
    assert " ".join(ids(read([first, second]))) == "a1000000 a0 b1 a2 b3 a100000 a4 b5 a6"


def test_a_file_of_notices_stays_before_or_after_the_posts(saved):
    early, late = (saved(lines([{"notice": "delete", "id": name}]), name) for name in "xy")
    first, second = saved(lines(posts("a", [1])), "a"), saved(lines(posts("b", [0, 2])), "b")
    batches = open_source([early, first, late, second]).batches({})
    assert records(batches) == ["x", "b0", "a1", "b2", "y"]


def test_posts_to_fit_on_keep_the_order_of_their_files(saved):
    paths = [saved(lines(posts("a", [1])), "a"), saved(lines(posts("b", [0])), "b")]
    assert read_posts(paths)["id"].to_pylist() == ["a1", "b0"]


def written(name, steps):
    """Mostly in order of time, with strays, notices and rubbish."""
    minute = 0
    for number, step in enumerate(steps):
        if step == "notice":
            yield {"notice": "delete", "id": f"{name}-{number}"}
        elif step == "bad":
            yield post(f"{name}-{number}", 0) | {"created_at": "never"}
        else:
            minute += step if abs(step) < 100 else 0
            yield post(f"{name}-{number}", minute + (step if abs(step) >= 100 else 0))


STEPS = st.lists(st.sampled_from([0, 0, 1, 1, 1, 7, -3, 900, -900, "notice", "bad"]), max_size=40)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(STEPS, min_size=2, max_size=4),
    st.sampled_from([2, 5, 13]),
    st.booleans(),
    st.booleans(),
)
def test_neither_batches_nor_restarts_change_anything(
    saved, small_batches, monkeypatch, contents, size, many, unsorted
):
    monkeypatch.setattr(files, "OPEN_FILES", 1 if many else 32)
    monkeypatch.setattr(sort, "is_unsorted", lambda _times: unsorted)
    given = [list(written(name, steps)) for name, steps in enumerate(contents)]
    paths = [saved(lines(content), f"{name}.jsonl") for name, content in enumerate(given)]
    small_batches(1000)
    whole = list(open_source(paths).batches({}))
    order, rejects = records(whole), Counter(merged(whole).receipt.rejects)
    for name, content in enumerate(given):
        sound = [record["id"] for record in content if record.get("created_at") != "never"]
        found = [id for id in order if id.startswith(f"{name}-")]
        assert sorted(found) == sorted(sound) if unsorted else found == sound

    small_batches(size)
    batches = list(open_source(paths).batches({}))
    for stop in range(0, len(batches) + 1, 1 + len(batches) // 6):
        small_batches(size + stop % 3)
        positions = merged(batches[:stop]).receipt.positions
        both = [*batches[:stop], *open_source(paths).batches(positions)]
        assert (records(both), Counter(merged(both).receipt.rejects)) == (order, rejects)
        assert records(open_source(paths).batches(merged(both).receipt.positions)) == []


@pytest.mark.parametrize("write", [lines, table, parquet])
def test_a_file_that_was_stopped_inside_a_batch_resumes_alone_unless_it_changed(
    saved, small_batches, write
):
    small_batches(30)
    sparse = posts("a", range(0, 400, 20))
    paths = [saved(write(sparse), "a"), saved(lines(posts("b", range(400))), "b")]
    batches = list(open_source(paths).batches({}))
    before = merged(batches[: len(batches) // 2])
    sent = [id for id in ids(before) if id.startswith("a")]
    assert 0 < len(sent) < len(sparse)
    assert sent + ids(read(paths[0], before.receipt.positions)) == [one["id"] for one in sparse]
    other = saved(write(posts("c", range(20))), "a")
    assert len(read(other, before.receipt.positions).posts) == 20


@pytest.mark.parametrize("overlapping", [False, True])
def test_few_files_are_open_at_once(tmp_path, small_batches, overlapping):
    small_batches(5)
    for number in range(100):
        minutes = range(number, 3000, 100) if overlapping else range(number * 30, number * 30 + 30)
        (tmp_path / f"{99 - number}.jsonl").write_bytes(lines(posts("", minutes)))
    found, most, before = [], 0, len(os.listdir("/dev/fd"))  # noqa: PTH208
    for batch in open_source(tmp_path).batches({}):
        found += ids(batch)
        most = max(most, len(os.listdir("/dev/fd")) - before)  # noqa: PTH208
    assert found == [str(minute) for minute in range(3000)]
    assert most <= (files.OPEN_FILES if overlapping else 2)


def test_a_run_on_two_files_or_a_reversed_one_gives_what_one_file_in_order_gives(tmp_path):
    stream = support.stream(600)
    for name, part in (
        ("all", stream),
        ("odd", stream[1::2]),
        ("even", stream[::2]),
        ("new", stream[::-1]),
    ):
        (tmp_path / f"{name}.jsonl").write_bytes(lines(part))
    stored = []
    for names in ["all"], ["odd", "even"], ["new"]:
        db = tmp_path / f"{names[0]}.duckdb"
        for _ in range(2):
            run(
                [tmp_path / f"{name}.jsonl" for name in names],
                db,
                support.tiny_model(),
                identities="keep",
            )
        stored.append(
            [
                query(sql, db)
                for sql in ("SELECT id, topic FROM posts ORDER BY serial", "FROM ingest")
            ]
        )
    assert stored[0] == stored[1] == stored[2]
