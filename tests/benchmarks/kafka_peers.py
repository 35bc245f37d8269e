"""What `kafka_throughput` is compared with. Each prints its posts per second, after a warm-up.

    python kafka_peers.py faust|quix-state|quix-text BROKER TOPIC SECONDS [LEXICON STOP_WORDS]

It imports nothing of Hustings, so that Quix Streams can have an environment of its own.
"""

import csv
import itertools
import os
import re
import sys
import time
from pathlib import Path

WARM_UP_POSTS = 10_000


def meter(seconds):
    """A function to call for each post. It ends the process when the time is up."""
    posts, started = itertools.count(1 - WARM_UP_POSTS), []

    def tick():
        if (count := next(posts)) >= 0 and count % 1000 == 0:
            started.append(time.perf_counter())
            if (elapsed := started[-1] - started[0]) >= seconds:
                print(f"\n{count / elapsed}", flush=True)  # Faust draws on the line before
                os._exit(0)

    return tick


def stock_faust(broker, topic, tick):
    import faust

    app = faust.App(f"faust-{time.time_ns()}", broker=f"kafka://{broker}", web_enabled=False)

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))
    async def nothing(posts):
        async for _ in posts:
            tick()

    app.finalize()
    faust.Worker(
        app, loglevel="error", redirect_stdouts=False, quiet=True
    ).execute_from_commandline()


def quix(broker, topic, tick, update):
    from quixstreams import Application

    app = Application(
        broker,
        consumer_group=f"quix-{time.time_ns()}",
        auto_offset_reset="earliest",
        loglevel="ERROR",
    )
    posts = app.dataframe(app.topic(topic, value_deserializer="json"))
    posts.update(update, stateful=True).update(lambda _: tick())
    app.run()


def count_post(post, state):
    state.set("posts", state.get("posts", 0) + 1)


def text_work(lexicon_file, stop_words_file):
    """Stems, bigrams, their weights in the lexicon, and each citizen's sums. No topics."""
    import Stemmer

    with Path(lexicon_file).open(newline="") as file:
        lexicon = {row["term"]: float(row["weight"]) for row in csv.DictReader(file)}
    stop_words = frozenset(Path(stop_words_file).read_text().split())
    words, stemmer = re.compile(r"[#@]?\w+(?:'\w+)?"), Stemmer.Stemmer("english")

    def add_post(post, state):
        found = words.findall(post["text"].lower())
        stems = stemmer.stemWords([word for word in found if word not in stop_words])
        terms = stems + [f"{first} {second}" for first, second in itertools.pairwise(stems)]
        weights = [lexicon[term] for term in terms if term in lexicon]
        posts, count, total = state.get("sums", (0, 0, 0.0))
        state.set("sums", (posts + 1, count + len(weights), total + sum(weights)))

    return add_post


if __name__ == "__main__":
    peer, broker, topic, seconds, *files = sys.argv[1:]
    tick = meter(float(seconds))
    if peer == "faust":
        stock_faust(broker, topic, tick)
    else:
        quix(broker, topic, tick, text_work(*files) if peer == "quix-text" else count_post)
