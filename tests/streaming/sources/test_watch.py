"""Whatever is done to a watched file, each of its posts is read."""

import gzip
import os
import shutil
import time

import pytest
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import open_source, watch

from tests.streaming.sources.lookalikes import ids, lines, merged, read, reasons, table
from tests.streaming.sources.test_merging import posts
from tests.streaming.sources.test_positions import until


class Watcher:
    def __init__(self, location):
        self.location, self.seen = location, []
        self.start()

    def start(self):
        positions = merged(self.seen).receipt.positions
        self.batches = open_source(self.location, InputSettings(watch=True)).batches(positions)

    def expect(self, minutes, prefix="p"):
        """These posts come next, and then no others."""
        got = merged([until(self.batches, len(minutes)), next(self.batches), next(self.batches)])
        self.seen.append(got)
        assert (ids(got), reasons(got)) == ([f"{prefix}{minute}" for minute in minutes], [])


def append(path, minutes):
    with path.open("ab") as file:
        file.write(lines(posts("p", minutes)))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(watch, "RESCAN_SECONDS", 0.02)


@pytest.fixture
def path(tmp_path):
    append(tmp_path / "posts.jsonl", range(50))
    return tmp_path / "posts.jsonl"


@pytest.fixture
def watcher(path):
    watcher = Watcher(path)
    watcher.expect(range(50))
    yield watcher
    watcher.batches.close()


def test_files_grow_and_appear_and_a_bad_one_stops_nothing(tmp_path, path, caplog):
    watcher = Watcher(tmp_path)
    with path.open("ab", buffering=0) as file:
        file.write((line := lines(posts("p", [50])))[:20])
        watcher.expect(range(50))
        file.write(line[20:])
    (tmp_path / "other.csv").write_bytes(b"not,posts\n" * 40)
    (tmp_path / "new.csv").write_bytes(table(posts("p", [51])))
    watcher.expect([50, 51])
    watcher.batches.close()
    assert "other.csv has no" in caplog.text
    assert ids(read(path, merged(watcher.seen).receipt.positions)) == []


@pytest.mark.parametrize("count", [10, 50, 90])
def test_another_file_is_copied_over_it(watcher, path, count):
    path.write_bytes(lines(posts("q", range(count))))
    watcher.expect(range(count), "q")


def renamed(path, name):
    path.rename(path.with_name(name))


def compressed(path, name):
    path.with_name(name).write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def truncated(path, name):
    shutil.copy(path, path.with_name(name))
    path.write_bytes(b"")


@pytest.mark.parametrize(
    ("rotate", "name"),
    [
        (renamed, "posts.jsonl.1"),
        (renamed, "posts-old.jsonl"),
        (compressed, "posts.jsonl-20241105.gz"),
        (truncated, "posts.jsonl.1"),
    ],
)
def test_it_is_rotated_while_the_run_is_stopped(watcher, path, rotate, name):
    watcher.batches.close()
    append(path, range(50, 60))
    rotate(path, name)
    append(path, range(60, 70))
    watcher.start()
    watcher.expect(range(50, 70))
    watcher.batches.close()
    watcher.start()
    watcher.expect([])


def test_it_is_copied_and_emptied_while_the_run_goes_on(watcher, path):
    append(path, range(50, 60))
    truncated(path, "posts.jsonl.1")
    append(path, range(60, 70))
    watcher.expect(range(50, 70))


def test_it_is_rotated_twice_but_what_was_rotated_before_is_not_read(path):
    append(old := path.with_name("posts.jsonl.9"), range(900, 905))
    os.utime(old, (0, time.time() - 60))
    watcher = Watcher(path)
    watcher.expect(range(50))
    watcher.batches.close()
    for name, start in ("posts.jsonl.2", 50), ("posts.jsonl.1", 60):
        append(path, range(start, start + 10))
        renamed(path, name)
    append(path, [70])
    watcher.start()
    watcher.expect(range(50, 71))


@pytest.mark.parametrize("name", ["posts.jsonl.1", "elsewhere"])
def test_the_writer_keeps_the_rotated_file_for_a_while(watcher, path, name):
    renamed(path, name)
    append(path, [50])
    watcher.expect([50])
    append(path.with_name(name), [51, 53])
    append(path, [52])
    watcher.expect([51, 52, 53])


def test_files_and_their_pages_are_merged_by_time(tmp_path):
    first, second = tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    append(first, range(0, 40, 2))
    append(second, range(39, 0, -2))
    watcher = Watcher(tmp_path)
    watcher.expect(range(40))
    append(first, [44, 42, 40])
    append(second, [41, 43])
    watcher.expect(range(40, 45))


def test_a_last_line_without_a_newline_is_read_once_the_file_is_quiet(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(table(posts("p", [1, 2])).rstrip())
    watcher = Watcher(path)
    watcher.expect([1])
    os.utime(path, (0, time.time() - watch.QUIET_SECONDS - 1))
    watcher.expect([2])


def test_few_files_are_kept_open(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "OPEN_FILES", 3)
    for number in range(20):
        append(tmp_path / f"{number}.jsonl", [number])
    before, watcher = len(os.listdir("/dev/fd")), Watcher(tmp_path)  # noqa: PTH208
    watcher.expect(range(20))
    for number in range(20):
        append(tmp_path / f"{number}.jsonl", [20 + number])
    watcher.expect(range(20, 40))
    assert len(os.listdir("/dev/fd")) - before <= 3  # noqa: PTH208
