"""Inputs that cannot be read again: pipes, generators and posts sent over HTTP."""

import json
import os
import threading
from datetime import UTC, datetime

import httpx
from hustings.schemas.settings import Settings
from hustings.services import run
from hustings.services.running import Watcher
from hustings.streaming import clock, embedded

from tests.streaming.alerts.test_watch import chatter
from tests.support import post, rows


def fresh(name):
    now = datetime.now(UTC).isoformat()
    return [post(f"{name}{n}", f"person{n}", "polls open") | {"created_at": now} for n in range(3)]


def served(db, records):
    class Poster(Watcher):
        def serving(self, url):
            if records:
                address = f"{url.rstrip('/')}/api/posts"
                httpx.post(address, json=records, timeout=120).raise_for_status()
            stop.set()

    stop, settings = threading.Event(), Settings().updated(server={"port": 0})
    run(None, db, settings=settings, serve=True, stop=stop, watcher=Poster())
    return datetime.now(UTC)


def test_the_time_in_which_nobody_could_post_is_a_gap(tmp_path):
    started, stopped = datetime.now(UTC), served(db := tmp_path / "db", fresh("a"))
    assert rows(db, "FROM gaps") == []
    served(db, [])
    (gap,) = rows(db, "FROM gaps")
    assert (gap["source"], gap["reason"]) == ("POST /api/posts", "Hustings was not running")
    assert started < gap["started_at"] < stopped < gap["ended_at"]


def test_a_stream_of_new_posts_has_a_gap_and_one_of_old_posts_has_none(tmp_path):
    for name in "ab":
        run(iter(fresh(name)), tmp_path / "new")
        run(iter(chatter(0, 1, name=name)), tmp_path / "old")
    assert [gap["source"] for gap in rows(tmp_path / "new", "FROM gaps")] == ["pipe"]
    assert rows(tmp_path / "old", "FROM gaps") == []


def test_a_pipe_that_falls_silent_raises_silence(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "LIVE_PAUSE_SECONDS", 0.2)
    monkeypatch.setattr(clock, "SECOND", 3600 * clock.SECOND)  # each idle second is an hour
    os.mkfifo(pipe := tmp_path / "pipe")
    heard, silence = [], threading.Event()

    def collect():
        with pipe.open("w") as out:
            print(*map(json.dumps, chatter(0, 30)), sep="\n", file=out, flush=True)
            heard.append(silence.wait(60))

    threading.Thread(target=collect, daemon=True).start()
    run(pipe, tmp_path / "db", on_alert=lambda alert: alert.rule == "silence" and silence.set())
    assert heard == [True]
