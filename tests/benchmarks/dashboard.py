"""The dashboard under load: `python -m tests.benchmarks.dashboard`.

A run with alerts and `serve` holds 10 million posts from the last six hours, and takes 15,000 more
a second as JSON. Twenty viewers in another process behave as the page does: each follows a view's
events for 5 to 25 seconds and then picks another. Each also asks for a route once a second.
The texts are those of us2020/public, given new ids, authors and times. With `--search`, one
viewer instead makes searches that nobody has made before, over all the posts.
"""

import argparse
import http.client
import json
import multiprocessing
import random
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pyarrow as pa
from hustings.schemas.batches import TIME, PostBatch
from hustings.schemas.settings import Settings
from hustings.services import fit
from hustings.services.cli._process import take_over
from hustings.services.running import Watcher, monitoring
from hustings.services.web.cache import WATCHED_SECONDS
from hustings.streaming.scorer import Scorer
from hustings.streaming.sources import parse_records, read_posts

from tests.reference import reference

HISTORY_SECONDS = 6 * 3600
SPANS = ("15m", "1h", "6h", "all")
ROUTES = ("status", "activity", "ideology", "alerts")
SEARCHES = ('"stop the steal"', "fraud OR rigged", "hunter laptop*", "covid NOT mask*", "biden")
SETTINGS = Settings().updated(server={"port": 0})


def public_posts():
    return read_posts([reference("data/us2020/public.jsonl.gz")], SETTINGS.input)


def authors(chance, count, stored):
    """A few post often and most seldom: about four stored posts a person."""
    return (stored / 3.5 * chance.random(count) ** 2).astype(np.int64)


def build(folder, stored):
    model = fit(
        [reference("data/us2020/congress.jsonl.gz")],
        reference("data/us2020/politicians.csv"),
        "D,R",
        out=folder / "us.model",
    )
    posts, chance, began = public_posts(), np.random.default_rng(0), time.time() - HISTORY_SECONDS
    with Scorer(folder / "night.duckdb", model, SETTINGS) as scorer:
        stage = scorer.text_stage()
        for start in range(0, stored, 32_768):
            serials = np.arange(start, min(start + 32_768, stored))
            seconds = began + serials * (HISTORY_SECONDS / stored)
            batch = posts.take(serials % len(posts))
            for name, column in {
                "id": pa.array(serials).cast(pa.string()),
                "author": pa.array(authors(chance, len(serials), stored)).cast(pa.string()),
                "created_at": pa.array((seconds * 1e6).astype(np.int64), TIME),
            }.items():
                batch = batch.set_column(batch.column_names.index(name), name, column)
            scorer.add(stage(PostBatch(batch)))
            scorer.commit_if_due()
        scorer.commit()


def ingest(folder, stored, rate, pipe):
    """Serve, and take posts at a fixed rate until told to stop. Reports what it managed."""
    take_over()  # as the command does
    texts = [json.dumps(text).encode() for text in public_posts()["text"][:200_000].to_pylist()]
    record = b'{"id":"live%d","author":"%d","created_at":"%s","text":%s}'
    watcher, chance, first = Watcher(), np.random.default_rng(1), time.time_ns()
    watcher.serving = pipe.send
    db, model = folder / "night.duckdb", folder / "us.model"
    with monitoring(db, model, SETTINGS, True, True, None, watcher) as scorer:
        stage, started, sent, behind = scorer.text_stage(), time.monotonic(), 0, []
        while not pipe.poll(0.05):
            due = int((time.monotonic() - started) * rate)
            behind.append((due - sent) / rate)
            now = datetime.now(UTC).isoformat().encode()
            people = authors(chance, min(due - sent, 32_768), stored).tolist()
            records = [
                record % (first + serial, author, now, texts[serial % len(texts)])
                for serial, author in enumerate(people, sent)
            ]
            scorer.add(stage(parse_records(records, SETTINGS.input, str)))
            scorer.commit_if_due()
            sent += len(records)
        scorer.commit()
        kept, seconds = scorer.outcomes["kept", ""], time.monotonic() - started
        pipe.send((kept / seconds, np.percentile(behind, 95)))


class Viewer:
    def __init__(self, address, seed, topics, until, timings):
        self._address, self._topics, self._until, self._timings = address, topics, until, timings
        self._chance = random.Random(seed)
        self._view = self._pick()

    def _pick(self):
        """A third of views open a topic, and a fifth go back to a minute of their own."""
        view = {"span": self._chance.choice(SPANS)}
        if self._chance.random() < 1 / 3:
            view["topic"] = self._chance.choice(self._topics)
        if self._chance.random() < 1 / 5:
            until = time.time() - self._chance.uniform(600, HISTORY_SECONDS - 3600)
            view["until"] = datetime.fromtimestamp(until, UTC).isoformat()
        return view

    def follow(self):
        while (opened := time.monotonic()) < self._until:
            kind = "a past view" if "until" in self._view else "a live view"
            leave, heard = min(opened + self._chance.uniform(5, 25), self._until), {}
            with closing(http.client.HTTPConnection(self._address)) as connection:
                for line in get(connection, "events", self._view):
                    now, name = time.monotonic(), line[7:].strip().decode()
                    if line.startswith(b"event: ") and name in ("activity", "ideology"):
                        if name not in heard:
                            self._timings[f"Open {kind}: {name}"].append(now - opened)
                        elif kind == "a live view":
                            self._timings[f"Between updates: {name}"].append(now - heard[name])
                        heard[name] = now
                    if now > leave and len(heard) == 2:
                        break
            self._view = self._pick()

    def poll(self):
        with closing(http.client.HTTPConnection(self._address)) as connection:
            while time.monotonic() < self._until:
                time.sleep(self._chance.uniform(0.5, 1.5))
                asked = time.monotonic()
                get(connection, self._chance.choice(ROUTES), self._view).read()
                self._timings["GET a route"].append(time.monotonic() - asked)


def get(connection, route, view):
    connection.request("GET", f"/api/{route}?{urlencode({} if route == 'status' else view)}")
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    return reply


def watch(address, viewers, seconds):
    """Viewers arrive over the first ten seconds, at a server that has answered no one yet."""
    with closing(http.client.HTTPConnection(address)) as connection:
        topics = [topic["topic"] for topic in json.load(get(connection, "topics", {}))[:20]]
    timings, until, threads = defaultdict(list), time.monotonic() + seconds, []
    for seed in range(viewers):
        viewer = Viewer(address, seed, topics, until, timings)
        for task in (viewer.follow, viewer.poll):
            threads.append(threading.Thread(target=task))
            threads[-1].start()
        time.sleep(10 / viewers)
    for thread in threads:
        thread.join()
    return timings


def search(address):
    timings = defaultdict(list)
    for query in SEARCHES:
        with closing(http.client.HTTPConnection(address, timeout=120)) as connection:
            started, awaited = time.monotonic(), {"activity", "ideology", "evidence"}
            for line in get(connection, "events", {"q": query}):
                if (name := line.decode().removeprefix("event: ").strip()) in awaited:
                    timings[f"First `{name}` of a search"].append(time.monotonic() - started)
                    awaited.remove(name)
                if not awaited:
                    break
        time.sleep(WATCHED_SECONDS)  # until the server lets go of it
    return timings


def report(timings):
    requests = [row for name, rows in timings.items() if "Between" not in name for row in rows]
    print("| | Count | Median, ms | p95, ms | Slowest, ms |\n|---|--:|--:|--:|--:|")
    for name, rows in [("Every request", requests), *sorted(timings.items())]:
        figures = " | ".join(f"{value * 1000:,.0f}" for value in np.percentile(rows, [50, 95, 100]))
        print(f"| {name} | {len(rows):,} | {figures} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=10_000_000)
    parser.add_argument("--rate", type=int, default=15_000)
    parser.add_argument("--viewers", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=80)
    parser.add_argument("--search", action="store_true")
    parser.add_argument("--folder", type=Path, help="keep the database here, and use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, started = options.folder or Path(scratch), time.monotonic()
        if not (folder / "night.duckdb").exists():
            folder.mkdir(exist_ok=True)
            build(folder, options.posts)
            print(f"Stored {options.posts:,} posts in {time.monotonic() - started:.0f} s.\n")
        processes = multiprocessing.get_context("spawn")
        ours, theirs = processes.Pipe()
        arguments = folder, options.posts, options.rate, theirs
        run = processes.Process(target=ingest, args=arguments, daemon=True)
        run.start()
        theirs.close()
        address = urlsplit(ours.recv()).netloc
        report(
            search(address) if options.search else watch(address, options.viewers, options.seconds)
        )
        ours.send("stop")
        rate, behind = ours.recv()
        run.join()
        print(
            f"\nIngest kept {rate:,.0f} posts/s. At p95, a post waited {behind:.2f} s to be read."
        )


if __name__ == "__main__":
    main()
