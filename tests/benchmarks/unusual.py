"""`run` on inputs unlike those that it was tuned on: python -m tests.benchmarks.unusual"""

import random
import tempfile
from pathlib import Path

from tests.benchmarks.processes import hustings
from tests.benchmarks.tweets import prepared, read, write

POSTS = 300_000


def main(folder):
    model, public = prepared(folder)
    chance, posts = random.Random(0), public[:POSTS]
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
    print("| Input | Posts | Seconds | Peak MB |\n|---|---|---|---|")
    for name, (change, count) in inputs.items():
        source = write(folder / "unusual.jsonl", [posts[n] | change(n) for n in range(count)])
        cost = hustings("run", source, "--model", model, "--db", folder / name, cores=1)
        print(f"| {name} | {count:,} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
