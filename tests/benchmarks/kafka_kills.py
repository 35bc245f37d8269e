"""Seeded `kill -9` of the scorer and a text agent: python -m tests.benchmarks.kafka_kills [SEED]

It fails unless citizens, posts and counts end up equal to an embedded run's.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.ordeal import campaign_model, shifting, survive_kills
from tests.streaming.kafka.pipeline import Pipeline
from tests.support import rows

KILLS = 20


def main(folder, seed):
    model = campaign_model(folder)
    with Broker(folder / "broker") as broker:
        with Pipeline(broker, folder / "warm", model=model) as warm, warm.running():  # compiles
            warm.send(shifting(6000, 0))
            warm.until(lambda: warm.covered() > 0 and len(rows(warm.db, "FROM editions")) > 1)
        with Pipeline(broker, folder, model=model) as pipeline:
            restarts = survive_kills(pipeline, KILLS, seed)
    editions = len(rows(pipeline.db, "FROM editions WHERE edition > 0"))
    print(f"{len(pipeline.sent):,} records and {editions} editions.")
    print("The results equal an embedded run's.\n")
    print("| Killed | Times | Working again: median, s | Longest, s |\n|---|--:|--:|--:|")
    for role in ("scorer", "text"):
        seconds = [seconds for killed, seconds, _ in restarts if killed == role]
        print(
            f"| {role} | {len(seconds)} | {statistics.median(seconds):.1f} | {max(seconds):.1f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 0)
