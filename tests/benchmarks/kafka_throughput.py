"""Real tweets through Kafka, one to a record: python -m tests.benchmarks.kafka_throughput

Set QUIX_PYTHON to an interpreter that has `quixstreams` and `pystemmer`. Everything, the broker
too, shares this machine's cores. Each contender works off the same backlog, timed from its first
output, so that start-up does not count.
"""

import gzip
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hustings.models.text import Analyzer
from hustings.services import export
from hustings.streaming.identity import Identity
from hustings.streaming.kafka import terms
from kafka import KafkaConsumer
from msgspec import json

from tests.benchmarks.processes import fit_congress
from tests.reference import reference
from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.pipeline import Pipeline, stop
from tests.support import stream

REPEATS = 4
PEER_SECONDS = 6
PROJECTED = (15_107, 143_199, 500_000, 1_000_000)
PEERS = {
    "faust": "Stock Faust, an agent that does nothing",
    "quix-state": "Quix Streams, JSON and one state update",
    "quix-text": "Quix Streams, text work and citizen sums",
}


def load(pipeline):
    """Send the tweets several times, each time as new posts by new authors a year later."""
    tweets = json.Decoder().decode_lines(
        gzip.decompress(reference("data/us2020/public.jsonl.gz").read_bytes())
    )
    lines = b"".join(b"@%s\t%s\n" % (t["author"].encode(), json.encode(t)) for t in tweets)
    command = ["kcat", "-P", "-b", pipeline.broker.address, "-t", pipeline.posts.name, "-K", "\t"]
    for year in range(REPEATS):
        copy = (b"\n" + lines).replace(b"\n@", b"\n%d" % year)[1:]
        copy = copy.replace(b'{"id":"', b'{"id":"%d' % year)
        copy = copy.replace(b'","author":"', b'","author":"%d' % year)
        copy = copy.replace(b'"created_at":"2020', b'"created_at":"%d' % (2020 + year))
        subprocess.run(command, input=copy, check=True)
    return len(tweets) * REPEATS


def cpu_seconds(processes):
    fields = [Path(f"/proc/{process.pid}/stat").read_text().split() for process in processes]
    return sum(int(row[13]) + int(row[14]) for row in fields) / os.sysconf("SC_CLK_TCK")


def measure(pipeline, roles, total):
    """Posts per second, and microseconds of CPU per post, until the last one is committed."""
    pipeline.cluster.ensure("terms")
    processes = []
    for role in roles:  # a scorer is given the time to start before its agent
        processes.append(pipeline.spawn(role))
        if role == "scorer":
            pipeline.text_group()
    done = pipeline.analysed if roles == ["text"] else pipeline.covered
    if roles == ["scorer"]:
        pipeline.until(lambda: done() > 0)
        before = done()
    else:
        before = first_batch(pipeline)
    started, cpu = time.perf_counter(), cpu_seconds(processes)
    pipeline.until(lambda: done() == total)
    seconds, cpu = time.perf_counter() - started, cpu_seconds(processes) - cpu
    for process in processes:
        stop(process)
    return (total - before) / seconds, cpu / (total - before) * 1e6


def first_batch(pipeline):
    """Wait for the first terms batch, and return its number of posts."""
    topic = pipeline.cluster.find("terms")
    pipeline.until(lambda: pipeline.cluster.ends(topic) != [0])
    consumer = KafkaConsumer(
        topic.name, bootstrap_servers=pipeline.broker.address, auto_offset_reset="earliest"
    )
    _, spans = terms.decode(
        next(consumer).value, Identity.load(pipeline.settings.store, None).cipher
    )
    consumer.close()
    return sum(span.end - span.start for span in spans)


def peers(pipeline):
    lexicon, stop_words = pipeline.folder / "lexicon.csv", pipeline.folder / "stop_words.txt"
    export("terms", lexicon, model=pipeline.model)
    stop_words.write_text(" ".join(Analyzer().settings.stop_words))
    script = Path(__file__).with_name("kafka_peers.py")
    arguments = [pipeline.broker.address, pipeline.posts.name, str(PEER_SECONDS)]
    for peer, name in PEERS.items():
        if python := sys.executable if peer == "faust" else os.environ.get("QUIX_PYTHON"):
            command = [python, "-W", "ignore", script, peer, *arguments, lexicon, stop_words]
            printed = subprocess.check_output(command, cwd=pipeline.folder, timeout=60)
            yield name, float(printed.split()[-1])


def main(folder):
    fit_congress(model := folder / "us.model")
    with (
        Broker(folder / "broker") as broker,
        Pipeline(broker, folder, model=model, partitions=6) as first,
    ):
        total, results = load(first), {}

        def case(name, *roles, scores="true", after=()):
            options = f'posts_topic = "{first.posts.name}"\nscores = {scores}\n'
            with Pipeline(broker, folder / name, model=model, options=options) as pipeline:
                if after:
                    results[after] = measure(pipeline, ["text"], total)
                results[name] = measure(pipeline, list(roles), total)

        with Pipeline(broker, folder / "warm", model=model) as warm, warm.running():  # compiles
            warm.send(stream(1000))
            warm.settle()
        case("All roles in one process", "all")
        case("Text agent and scorer, two processes", "scorer", "text")
        case("Scorer alone", "scorer", after="Text agent alone")
        case(
            "Scorer alone, kafka.scores = false", "scorer", scores="false", after="Text agent alone"
        )
        others = dict(peers(first))
    print(f"{total:,} posts\n\n| Run | Posts/s | CPU, µs a post |\n|---|--:|--:|")
    for name, (rate, cpu) in results.items():
        print(f"| {name} | {rate:,.0f} | {cpu:.2f} |")
    print("\n| Peer | Posts/s | Hustings, one process | Two processes |\n|---|--:|--:|--:|")
    one, two = (rate for rate, _ in list(results.values())[:2])
    for name, rate in others.items():
        print(f"| {name} | {rate:,.0f} | {one / rate:.1f}× | {two / rate:.1f}× |")
    agent, _ = results["Text agent alone"]
    print()
    for name, (rate, _) in list(results.items())[3:]:
        print(f"{name}: keeps up with {rate / agent:.1f} text agents")
    scorer, _ = results["Scorer alone"]
    print("\n| Posts/s, projected | Text agents | Load, in scorers |\n|--:|--:|--:|")
    for rate in PROJECTED:
        print(f"| {rate:,} | {math.ceil(rate / agent)} | {rate / scorer:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
