"""Every command, on a tiny and a large input: python -m tests.benchmarks.commands

Then `run` on inputs unlike those that it was tuned on.
"""

import gzip
import os
import random
import tempfile
from pathlib import Path

from hustings.services import query, run
from msgspec import json

from tests.benchmarks.processes import fit_congress, hustings, timed
from tests.reference import reference

UNUSUAL_POSTS = 300_000


def read(name):
    return json.Decoder().decode_lines(gzip.decompress(reference(name).read_bytes()))


def write(path, posts):
    path.write_bytes(json.Encoder().encode_lines(posts))
    return path


def commands(folder, model, public):
    sizes = {"tiny": public[:100], "large": public}
    costs = {}
    for size, posts in sizes.items():
        db, out = folder / f"{size}.duckdb", folder / "out"
        for name, arguments in {
            "run": ["run", write(folder / f"{size}.jsonl", posts), "--model", model],
            "run again": ["run", folder / f"{size}.jsonl", "--model", model],
            "query, every minute": ["query", "FROM minutes"],
            "export citizens": ["export", "citizens", "--out", f"{out}.csv"],
            "export posts": ["export", "posts", "--out", f"{out}.csv"],
            "export topic-windows": ["export", "topic-windows", "--out", f"{out}.parquet"],
            "report": ["report", "--model", model, "--out", f"{out}.html"],
            "words": ["words", "--out", f"{out}.csv"],
            "alerts backtest": ["alerts", "backtest"],
            "rename": ["rename", "0", "Farms"],
            "forget": ["forget", posts[0]["author"]],
        }.items():
            costs.setdefault(f"`{name}`", []).append(hustings(*arguments, "--db", db).seconds)
        costs.setdefault("Python `run`, on dicts", []).append(
            timed(lambda posts=posts, db=db: run(posts, f"{db}2", model))
        )
        costs.setdefault("Python `query`, every minute", []).append(
            timed(lambda db=db: query("FROM minutes", db))
        )
    print(f"| Seconds | 100 posts | {len(public):,} posts |\n|---|---|---|")
    for name, (tiny, large) in costs.items():
        print(f"| {name} | {tiny:.2f} | {large:.2f} |")

    print("\n| Command | Seconds |\n|---|---|")
    cold = {"env": os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}}
    for name, arguments, options in [
        ("`--help`", ["--help"], {}),
        ("`explain`", ["explain", "Protect health care", "--model", model], {}),
        ("`export terms`", ["export", "terms", "--model", model, "--out", folder / "t.csv"], {}),
        ("`demo --exit`, first use", ["demo", "--exit"], cold),
        ("`demo --exit`, compiled", ["demo", "--exit"], cold),
    ]:
        print(f"| {name} | {hustings(*arguments, **options).seconds:.2f} |")


def unusual(folder, model, public):
    chance, posts = random.Random(0), public[:UNUSUAL_POSTS]
    german = [post["text"] for post in read("data/de2021/posts.jsonl.gz")]

    def drawn(first, count, length):
        return "".join(chr(first + code) for code in chance.choices(range(count), k=length))

    def long_text(number):
        return " ".join(post["text"] for post in posts[number : number + 30])

    changes = {
        "The same tweets": lambda number: {},
        "One author": lambda number: {"author": "loud"},
        "Every author new": lambda number: {"author": f"new{number}"},
        "German": lambda number: {"text": german[number % len(german)]},
        "Chinese, 60 characters": lambda number: {"text": drawn(0x4E00, 3000, 60)},
        "20 emoji": lambda number: {"text": drawn(0x1F600, 80, 20)},
        "Out of order": lambda number: {"created_at": chance.choice(public)["created_at"]},
    }
    inputs = {name: (change, len(posts)) for name, change in changes.items()}
    inputs["30 tweets to a post"] = (lambda number: {"text": long_text(number * 30)}, 10_000)
    print("\n| Input | Posts | Seconds | Peak MB |\n|---|---|---|---|")
    for name, (change, count) in inputs.items():
        source = write(folder / "unusual.jsonl", [posts[n] | change(n) for n in range(count)])
        cost = hustings("run", source, "--model", model, "--db", folder / name, cores=1)
        print(f"| {name} | {count:,} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |")


def main(folder):
    public, model = read("data/us2020/public.jsonl.gz"), folder / "us.model"
    fit_congress(model)
    run(public[:100], folder / "compiles", model)
    commands(folder, model, public)
    unusual(folder, model, public)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
