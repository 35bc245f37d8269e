"""A campaign in one run: python -m tests.benchmarks.endurance [POSTS]

Real tweets are used again and again, with new ids, authors and times. Each gains a word from a
vocabulary that never stops changing, and every tenth is replaced by a story that lasts a while.
The posts reach `hustings run` as JSON Lines files, so making them is not timed.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from hustings.services import query
from hustings.streaming.export import write_table

from tests.benchmarks.processes import fit_congress, hustings
from tests.reference import reference

POSTS_PER_AUTHOR = 5
STORY_POSTS = 200_000
CAMPAIGN_DAYS = 60
CHUNK = 500_000
SYLLABLES = pa.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"])


def invented_words(numbers):
    syllables = [SYLLABLES.take(numbers // 70**place % 70) for place in range(4)]
    return pc.binary_join_element_wise(*syllables, "k", "")


def chunk(first, total, tweets):
    chance, serial = np.random.default_rng(first), np.arange(first, min(total, first + CHUNK))
    newest = serial // POSTS_PER_AUTHOR
    returning = (newest * chance.random(len(serial)) ** 2).astype(np.int64)
    authors = np.where(serial % POSTS_PER_AUTHOR, returning, newest)
    fashion = invented_words(serial // 10 + chance.integers(20_000, size=len(serial)))
    texts = pc.binary_join_element_wise(tweets.take(serial % len(tweets)), fashion, " ")
    story = 20_000_000 + 16 * (serial // STORY_POSTS)
    told = [invented_words(story + chance.integers(16, size=len(serial))) for _ in range(8)]
    times = 1_700_000_000 + serial * (CAMPAIGN_DAYS * 86_400) // 50_000_000
    return pa.table(
        {
            "id": pa.array(10**18 + serial * 7919).cast(pa.string()),
            "author": pa.array(10**9 + authors).cast(pa.string()),
            "created_at": pa.array(times, pa.timestamp("s", "UTC")),
            "text": pc.if_else(serial % 10 == 0, pc.binary_join_element_wise(*told, " "), texts),
        }
    )


def watched_run(folder):
    """The command's own run, printing a line at each commit. It has a process to itself."""
    from hustings.services.cli import launch
    from hustings.streaming.scorer import Scorer

    begin = Scorer._begin_commit

    def timed_commit(scorer, **options):
        started, before = time.monotonic(), scorer.store._finishing
        commit = begin(scorer, **options)
        posts, finishing = scorer.store.facts["posts"], scorer.store._finishing

        def durable(_future=None):
            peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
            print(json.dumps([posts, time.monotonic(), time.monotonic() - started, peak]))

        if finishing is before:
            durable()
        else:
            finishing.add_done_callback(durable)
        return commit

    Scorer._begin_commit = timed_commit
    sys.argv[1:] = [
        "run",
        f"{folder}/posts",
        "--model",
        f"{folder}/us.model",
        "--db",
        f"{folder}/db",
    ]
    launch()


def main(folder, total):
    tweets = pyarrow.json.read_json(reference("data/us2020/public.jsonl.gz"))[
        "text"
    ].combine_chunks()
    (folder / "posts").mkdir()
    for first in range(0, total, CHUNK):
        write_table(chunk(first, total, tweets), folder / "posts" / f"{first:010}.jsonl")
    fit_congress(model := folder / "us.model")

    script = f"from tests.benchmarks.endurance import watched_run; watched_run({str(folder)!r})"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    commits = np.array([json.loads(line) for line in output.splitlines() if line.startswith("[")])
    posts, ended, took, peak = commits.T
    print("| Tenth | Posts/s | Longest commit, s | Peak MB |\n|---|---|---|---|")
    tenths = np.array_split(np.arange(1, len(commits)), 10)
    for number, part in enumerate(tenths, 1):
        before, last = part[0] - 1, part[-1]
        rate = (posts[last] - posts[before]) / (ended[last] - ended[before])
        print(f"| {number} | {rate:,.0f} | {took[part].max():.2f} | {peak[last]:,.0f} |")

    db = folder / "db"
    write_table(chunk(total, total + 100, tweets), folder / "posts" / "last.jsonl")
    restart = hustings("run", folder / "posts", "--model", model, "--db", db)
    counts = (
        "SELECT (SELECT count(*) FROM posts) AS posts, (SELECT count(*) FROM citizens) AS authors"
    )
    print(
        f"\nStored: {query(counts, db).to_pylist()[0]}, {db.stat().st_size / total:.0f} bytes each"
    )
    print(f"Restart, 100 more posts and exit: {restart.seconds:.1f} s, {restart.megabytes:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 50_000_000)
