import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from hustings.schemas.settings.store import StoreSettings
from hustings.streaming.store import Store, database
from hustings.streaming.store.database import BULK_POSTS, append, run
from hustings.streaming.store.files import header
from hustings.streaming.store.unlocked import UnlockedFiles


@pytest.mark.parametrize(("posts", "kept_commits"), [(BULK_POSTS, 3), (100, 40)])
def test_row_groups_do_not_pile_up(tmp_path, posts, kept_commits):
    """Those of large commits go once they are deleted, and those of small ones are merged."""
    with closing(Store(tmp_path / "night", StoreSettings())) as store:
        with store.preparing():
            store.expect(posts)
        for commit in range(40):
            rows = pa.table({"key": np.arange(posts), "serial": np.full(posts, commit)})
            with store.transaction():
                append(store.durable, "tombstones", rows)
                old = f"serial <= {commit - kept_commits}"
                run(store.durable, f"DELETE FROM internal.tombstones WHERE {old}")
            store.durable.execute("CHECKPOINT")
        layout = run(store.durable, "FROM pragma_storage_info('internal.tombstones')")
        assert len(layout["row_group_id"].unique()) <= 6


def test_a_long_log_is_checkpointed_as_soon_as_no_reader_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOG_MB", 1)

    def checkpointed():
        before = header(store.path)
        store.checkpoint_if_due()
        store.settle()
        return header(store.path) != before

    with closing(Store(tmp_path / "night", StoreSettings())) as store:
        with store.preparing():
            pass
        rows = pa.table({"key": np.arange(40_000), "serial": np.arange(40_000)})
        for _ in range(2):
            assert not checkpointed()
            with store.transaction():
                append(store.durable, "tombstones", rows)
        resume = store.put_off_checkpoints(100)
        assert not checkpointed()
        reader = store.cursor().begin()
        total = run(reader, "SELECT sum(serial) FROM internal.tombstones")
        with store.transaction():
            run(store.durable, "UPDATE internal.tombstones SET serial = 0 WHERE key < 9")
        resume()
        assert not checkpointed()
        assert run(reader, "SELECT sum(serial) FROM internal.tombstones") == total
        reader.close()
        assert checkpointed()


def test_a_commit_is_lost_with_the_work_that_it_awaits(tmp_path):
    with closing(Store(tmp_path / "night", StoreSettings())) as store:
        with store.preparing():
            pass
        with store.transaction(wait=False):
            append(store.durable, "tombstones", pa.table({"key": [1], "serial": [1]}))
            store.finish_after(work := Future())
        assert not store.settled
        work.set_exception(ConnectionError())
        with pytest.raises(ConnectionError):
            store.settle()
    with closing(Store(tmp_path / "night", StoreSettings())) as store:
        assert not len(run(store.durable, "FROM internal.tombstones"))


def test_threads_that_read_a_live_file_do_not_move_each_others_position(tmp_path):
    (path := tmp_path / "night").write_bytes(b"first block, second block")
    with UnlockedFiles().open(f"unlocked://{path}") as file, ThreadPoolExecutor(1) as other:
        file.seek(13)
        other.submit(file.seek, 0).result()
        assert (file.read(6), other.submit(file.read, 5).result()) == (b"second", b"first")


def test_no_connection_draws_a_progress_bar_in_an_interactive_session(tmp_path):
    script = """if True:
        import sys, pathlib, duckdb
        from hustings.streaming.store.files import connect, open_duckdb
        writer = connect(pathlib.Path(sys.argv[1]), read_only=False)
        for one in duckdb.connect(), open_duckdb(), writer, writer.cursor():
            print(*one.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0])
    """
    shown = subprocess.check_output([sys.executable, "-c", script, tmp_path / "night"], text=True)
    assert shown.split() == ["True", "False", "False", "False"]
