"""From append to commit at a steady rate: python -m tests.benchmarks.kafka_latency [POSTS/S]

Another process dates each real tweet with the moment at which it hands it to kcat. A post's
latency runs from then until the commit that holds it is durable. All roles share one process.
A young database doubles, and so changes its edition, several times a minute. An older one does so
twice an hour, and a second, frozen run shows the time between.
"""

import gzip
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from hustings.services import query
from hustings.services.cli._process import take_over
from hustings.services.running import Watcher
from msgspec import json

from tests.benchmarks.processes import fit_congress
from tests.reference import reference
from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.pipeline import Pipeline
from tests.support import stream

SECONDS = 60
TICKS_PER_SECOND = 100


class Commits(Watcher):
    def __init__(self):
        self.posts, self.times = [], []

    def advanced(self, posts, done, total):
        self.posts.append(posts)
        self.times.append(time.time())


def feed(address, topic, rate):
    data = gzip.decompress(reference("data/us2020/public.jsonl.gz").read_bytes())
    tweets, ids = itertools.cycle(json.Decoder().decode_lines(data)), itertools.count()
    command = ["kcat", "-P", "-b", address, "-t", topic]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as kcat:
        started = time.monotonic()
        for tick in range(SECONDS * TICKS_PER_SECOND):
            time.sleep(max(0, started + tick / TICKS_PER_SECOND - time.monotonic()))
            now = datetime.now(UTC).isoformat()
            due = itertools.islice(tweets, rate // TICKS_PER_SECOND)
            posts = [tweet | {"id": str(next(ids)), "created_at": now} for tweet in due]
            kcat.stdin.write(json.Encoder().encode_lines(posts))


def waits(broker, folder, model, rate, frozen):
    commits, warm_up = Commits(), stream(1000)
    options = f"[ideology]\nfrozen = {str(frozen).lower()}\n"
    with (
        Pipeline(broker, folder, model=model, partitions=6, options=options) as pipeline,
        pipeline.running(watcher=commits),
    ):
        pipeline.send(warm_up)
        pipeline.settle()
        arguments = broker.address, pipeline.posts.name, rate
        feeder = multiprocessing.get_context("spawn").Process(target=feed, args=arguments)
        feeder.start()
        feeder.join()
        pipeline.settle()
    sent = query("SELECT epoch(created_at) FROM posts ORDER BY serial", pipeline.db)[0].to_numpy()
    editions = query("SELECT max(edition) FROM editions", pipeline.db)[0][0].as_py()
    return (np.repeat(commits.times, commits.posts) - sent)[len(warm_up) :], editions


def main(folder, rate):
    take_over()  # as the command does
    fit_congress(model := folder / "us.model")
    print("| Editions | Posts | Median, s | p99, s | Longest, s |\n|--:|--:|--:|--:|--:|")
    with Broker(folder / "broker") as broker:
        for frozen in (False, True):
            seconds, editions = waits(broker, folder / str(frozen), model, rate, frozen)
            figures = " | ".join(f"{wait:.2f}" for wait in np.percentile(seconds, [50, 99, 100]))
            print(f"| {editions} | {len(seconds):,} | {figures} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 15_000)
