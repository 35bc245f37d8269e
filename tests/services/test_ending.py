"""A command that is told to end while it writes."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

from tests.support import score, stream

HUSTINGS = Path(sys.executable).with_name("hustings")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_an_ended_export_leaves_nothing(tmp_path, ending):
    db, folder = tmp_path / "night.duckdb", tmp_path / "out"
    folder.mkdir()
    score(db, stream(10))
    with duckdb.connect(db) as connection:  # so long that the signal always comes first
        connection.execute("CREATE OR REPLACE VIEW gaps AS FROM range(10_000_000_000)")
    command = [HUSTINGS, "export", "gaps", "--db", db, "--out", folder / "gaps.jsonl"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(f.stat().st_size for f in folder.iterdir()):
            time.sleep(0.01)
        process.send_signal(ending)
        assert (process.stderr.read(), process.wait()) == (b"", -ending)
    assert not list(folder.iterdir())
