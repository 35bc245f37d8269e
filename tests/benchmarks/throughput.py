"""`hustings run` on real tweets, against the yardstick: python -m tests.benchmarks.throughput"""

import gzip
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from hustings.services import Model, export
from msgspec import json

from tests.benchmarks.processes import fit_congress, hustings, measured
from tests.benchmarks.yardstick import yardstick
from tests.reference import reference

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
REPEATS = 2
POLARS = "polars"


def main(folder):
    public = reference("data/us2020/public.jsonl.gz")
    data = gzip.decompress(public.read_bytes())
    texts = [post["text"] for post in json.Decoder().decode_lines(data)]
    (plain := folder / "public.jsonl").write_bytes(data)
    (tiny := folder / "tiny.jsonl").write_bytes(b"".join(data[:100_000].splitlines(True)[:100]))
    with (longer := folder / "longer.jsonl").open("wb") as file:
        for year in range(REPEATS):  # new posts by new authors, each time a year later
            copy = data.replace(b'{"id": "', b'{"id": "%d' % year)
            copy = copy.replace(b'", "author": "', b'", "author": "%d' % year)
            file.write(copy.replace(b'"created_at": "2020', b'"created_at": "%d' % (2020 + year)))
    fit_congress(model := folder / "us.model")
    databases = (folder / f"{number}.duckdb" for number in itertools.count())

    def run(source, cores, *options):
        db = next(databases)
        cost = hustings("run", source, "--model", model, "--db", db, *options, cores=cores)
        db.unlink()
        return cost

    export("terms", terms := folder / "terms.csv", model=model)
    (stop_words := folder / "stop").write_text(" ".join(Model.load(model).text.stop_words))
    subprocess.run(["uv", "pip", "install", "-q", "--target", folder / "peer", POLARS], check=True)

    def polars():
        peer = [sys.executable, Path(__file__).with_name("polars_peer.py"), plain, terms]
        found = os.environ | {"PYTHONPATH": str(folder / "peer")}
        return measured(*peer, stop_words, folder / "sums.parquet", cores=1, env=found)

    run(plain, 2)  # compiles
    few, many = len(texts), REPEATS * len(texts)
    cases = {
        "100 posts": (100, partial(run, tiny, 1)),
        "Tweets, gzipped, one core": (few, partial(run, public, 1)),
        "Tweets, one core": (few, partial(run, plain, 1)),
        "The same, `--frozen`": (few, partial(run, plain, 1, "--frozen")),
        "Tweets, two cores": (few, partial(run, plain, 2)),
        "Long, one core": (many, partial(run, longer, 1)),
        "Long, one core, `--frozen`": (many, partial(run, longer, 1, "--frozen")),
        "Long, two cores": (many, partial(run, longer, 2)),
        "Polars: tweets, one core": (few, polars),
    }
    rates, costs = [], {name: [] for name in cases}
    for _ in range(ROUNDS):
        rates.append(yardstick(texts[:200_000]))
        for name, (_, case) in cases.items():
            costs[name].append(case())

    rate = statistics.median(rates)
    print(f"Yardstick: {rate:,.0f} posts/s.\n")
    print("| Input | Seconds | Posts/s | Yardsticks | Peak MB |\n|---|--:|--:|--:|--:|")
    for name, (posts, _) in cases.items():
        seconds = statistics.median(cost.seconds for cost in costs[name])
        print(
            f"| {name} | {seconds:.2f} | {posts / seconds:,.0f} | {posts / seconds / rate:.2f} "
            f"| {max(cost.megabytes for cost in costs[name]):,.0f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
