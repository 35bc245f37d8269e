"""A campaign in one run: python -m tests.benchmarks.endurance [POSTS]

Each post joins halves of two real tweets from its author's side, so that few are copies. It gains
a word from a vocabulary that never stops changing, and every tenth is replaced by a story.
The posts reach `hustings run --serve` as JSON Lines files, so making them is not timed.
"""

import itertools
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from hustings.models.text import Analyzer
from hustings.services import Model, export, query, run
from hustings.streaming.export import write_table

from tests.benchmarks.processes import fit_congress, hustings, timed
from tests.benchmarks.trackers import FIFTY, as_settings
from tests.reference import reference

POSTS_PER_AUTHOR = 5
STORY_POSTS = 200_000
CAMPAIGN_DAYS = 60
TRACKERS = 20
CHUNK = 500_000
SYLLABLES = pa.array([first + second for first in "bdfgklmnprstvz" for second in "aeiou"])


def invented_words(numbers):
    syllables = [SYLLABLES.take(numbers // 70**place % 70) for place in range(4)]
    return pc.binary_join_element_wise(*syllables, "k", "")


def tweets_by_side(folder):
    """Those of the left half of the posts' authors and of the right, in turns, each cut in two."""
    public, db = reference("data/us2020/public.jsonl.gz"), folder / "tweets.duckdb"
    run(public, db, folder / "us.model")  # sides by the model itself would leave nothing to learn
    export("model", folder / "edition.model", db=db)
    model = Model.load(folder / "edition.model")
    posts = pyarrow.json.read_json(public).combine_chunks()
    authors = posts["author"].chunk(0).dictionary_encode().indices.to_numpy()
    tokens = Analyzer(model.text).analyze(posts["text"])
    positions = model.lexicon.place(tokens, authors, len(posts))[1][authors]
    halves = np.argsort(np.nan_to_num(positions))[: len(posts) // 2 * 2].reshape(2, -1)
    words = [text.split(" ") for text in posts["text"].take(np.sort(halves).T.ravel()).to_pylist()]
    starts = pa.array(" ".join(text[: len(text) // 2]) for text in words)
    return starts, pa.array(" ".join(text[len(text) // 2 :]) for text in words)


def chunk(first, total, tweets):
    chance, serial = np.random.default_rng(first), np.arange(first, min(total, first + CHUNK))
    newest = serial // POSTS_PER_AUTHOR
    returning = (newest * chance.random(len(serial)) ** 2).astype(np.int64)
    authors = np.where(serial % POSTS_PER_AUTHOR, returning, newest)
    fashion = invented_words(serial // 10 + chance.integers(20_000, size=len(serial)))
    (starts, ends), first_tweet = tweets, 2 * serial + authors % 2
    second_tweet = first_tweet + 2 * chance.integers(1000, size=len(serial))
    parts = starts.take(first_tweet % len(starts)), ends.take(second_tweet % len(ends)), fashion
    texts = pc.binary_join_element_wise(*parts, " ")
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

    opened, renew, renewing = Scorer.__init__, Scorer._renew, [0.0]

    def note(commit):
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        print(json.dumps([commit.store.facts["posts"], time.monotonic(), renewing[0], peak]))
        if commit.final:
            signal.raise_signal(signal.SIGINT)  # or it would go on serving

    def watched(scorer, *arguments, **options):
        opened(scorer, *arguments, **options)
        scorer.subscribe(after_commit=note)
        print(json.dumps([0, time.monotonic(), 0, 0]))

    def timed_renewal(scorer, before):
        scorer.commit()
        renewing[0] += timed(lambda: renew(scorer, before))
        scorer.commit()

    Scorer.__init__, Scorer._renew = watched, timed_renewal
    sys.argv[1:] = [*command(Path(folder)), "--serve", "--port", "0"]
    launch()


def command(folder):
    files = {"--model": "us.model", "--db": "db", "--config": "settings.toml"}
    options = (f"{option}={folder / name}" for option, name in files.items())
    return ["run", str(folder / "posts"), *options]


def main(folder, total):
    fit_congress(folder / "us.model")
    tweets = tweets_by_side(folder)
    (folder / "posts").mkdir()
    for first in range(0, total, CHUNK):
        write_table(chunk(first, total, tweets), folder / "posts" / f"{first:010}.jsonl")
    (folder / "settings.toml").write_text(as_settings(FIFTY[:TRACKERS]))

    script = f"from tests.benchmarks.endurance import watched_run; watched_run({str(folder)!r})"
    report(subprocess.check_output([sys.executable, "-c", script], text=True), total)
    write_table(chunk(total, total + 100, tweets), folder / "posts" / "last.jsonl")
    size, restart = (folder / "db").stat().st_size, hustings(*command(folder))
    counts = """
        SELECT (SELECT count(*) FROM posts) AS posts, count(*) AS authors, max(edition) AS editions
        FROM citizens
    """
    print(f"\nStored: {query(counts, folder / 'db').to_pylist()[0]}, {size / total:.0f} bytes each")
    print(f"Restart, 100 more posts and exit: {restart.seconds:.1f} s, {restart.megabytes:,.0f} MB")


def report(output, total):
    commits = np.array([json.loads(line) for line in output.splitlines() if line.startswith("[")])
    ends = commits[:, 0].searchsorted(np.linspace(0, total, 11), "right") - 1
    print("| Tenth | Posts/s | Between editions | Editions, s | Peak MB |\n|--:|--:|--:|--:|--:|")
    for number, (before, after) in enumerate(itertools.pairwise(commits[ends]), 1):
        posts, seconds, renewing, _ = after - before
        rates = f"{posts / seconds:,.0f} | {posts / (seconds - renewing):,.0f}"
        print(f"| {number} | {rates} | {renewing:.1f} | {after[3]:,.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 50_000_000)
