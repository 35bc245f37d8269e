"""`hustings run` on real tweets, against the yardstick: python -m tests.benchmarks.throughput"""

import gzip
import itertools
import statistics
import tempfile
from pathlib import Path

from msgspec import json

from tests.benchmarks.processes import fit_congress, hustings
from tests.benchmarks.yardstick import yardstick
from tests.reference import reference

ROUNDS = 5
REPEATS = 5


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

    def run(source, cores):
        cost = hustings("run", source, "--model", model, "--db", db := next(databases), cores=cores)
        db.unlink()
        return cost

    run(public, 2)  # compiles
    cases = {
        "100 posts": (tiny, 1, 100),
        "gzipped, one core": (public, 1, len(texts)),
        "plain, one core": (plain, 1, len(texts)),
        "plain, two cores": (plain, 2, len(texts)),
        f"{REPEATS} times as long, one core": (longer, 1, REPEATS * len(texts)),
        f"{REPEATS} times as long, two cores": (longer, 2, REPEATS * len(texts)),
    }
    rates, costs = [], {name: [] for name in cases}
    for _ in range(ROUNDS):
        rates.append(yardstick(texts))
        for name, (source, cores, _) in cases.items():
            costs[name].append(run(source, cores))

    rate = statistics.median(rates)
    seconds = {name: statistics.median(cost.seconds for cost in costs[name]) for name in cases}
    print(f"Yardstick: {rate:,.0f} posts/s. A run of 100 posts: {seconds['100 posts']:.2f} s.\n")
    print("| Input | Seconds | Posts/s | Yardsticks | Without start-up | Yardsticks | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name, (_, _, posts) in list(cases.items())[1:]:
        whole, running = posts / seconds[name], posts / (seconds[name] - seconds["100 posts"])
        print(
            f"| {name} | {seconds[name]:.2f} | {whole:,.0f} | {whole / rate:.2f} | {running:,.0f} "
            f"| {running / rate:.2f} | {max(cost.megabytes for cost in costs[name]):,.0f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
