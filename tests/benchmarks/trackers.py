"""Trackers' counts and cost, on real tweets: python -m tests.benchmarks.trackers [counts|cost]"""

import itertools
import re
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from hustings.services import run, track

from tests.benchmarks.processes import hustings
from tests.benchmarks.tweets import prepared, write

ROUNDS = 5

# Each query, the patterns that a text must have, and one that it must not have.
QUERIES = [
    ("trump OR #donaldtrump", [r"(?<![@\w])#?\w*trump"], None),
    ("biden OR #joebiden", [r"(?<![@\w])#?\w*biden"], None),
    ('"stop the steal"', [r"stop ?the ?steal"], None),
    ("*fraud*", [r"fraud"], None),
    ("*hunter* OR burisma* OR laptop*", [r"hunter|burisma|laptop"], None),
    ("#maga", [r"#maga\b"], None),
    ('"supreme court" OR scotus', [r"supreme ?court|scotus"], None),
    ("ballot* AND mail*", [r"ballot", r"\bmail"], None),
    ("(covid* OR coronavirus) NOT mask*", [r"covid|coronavirus"], r"mask"),
    ("@SpeakerPelosi OR @SenSanders", [r"@(speakerpelosi|sensanders)\b"], None),
]
OTHERS = """
    harris pence obama pelosi fauci giuliani kushner barrett china russia ukraine iran pennsylvania
    georgia arizona nevada michigan wisconsin florida texas debate* recount* poll* rally vaccin*
    taxes economy jobs fracking climate immigra* racis* police #blm #vote #election2020 socialis*
    corrupt* dominion lockdown*
"""
FIFTY = [*(query for query, *_ in QUERIES), *OTHERS.split()]


def as_settings(queries):
    lines = (f"t{number} = '{query}'" for number, query in enumerate(queries))
    return "\n".join(["[trackers]", *lines])


def counts(folder, model, public):
    run(public, db := folder / "counts.duckdb", model)
    texts = [re.sub(r"https?://\S+", " ", post["text"]).lower() for post in public]
    print(
        "| Query | Regular expression | Tracker | Expression | Difference |\n|---|---|--:|--:|--:|"
    )
    for number, (query, wanted, barred) in enumerate(QUERIES):
        left = texts
        for pattern in wanted:
            left = [*filter(re.compile(pattern).search, left)]
        expected = sum(not (barred and re.search(barred, text)) for text in left)
        found = track(f"Query {number}", query, db).posts
        shown = " and ".join(f"`{p}`" for p in wanted) + (f", not `{barred}`" if barred else "")
        shown = shown.replace("|", r"\|")
        print(f"| `{query}` | {shown} | {found:,} | {expected:,} | {found / expected - 1:+.1%} |")


def cost(folder, model, public):
    posts, numbers = write(folder / "public.jsonl", public), itertools.count()
    (none := folder / "none.toml").write_text("")
    (fifty := folder / "fifty.toml").write_text(as_settings(FIFTY))

    def timed(config):
        before, db = (
            resource.getrusage(resource.RUSAGE_CHILDREN),
            folder / f"{next(numbers)}.duckdb",
        )
        seconds = hustings("run", posts, "--model", model, "--db", db, "--config", config).seconds
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        db.unlink()
        return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    timed(fifty)  # compiles
    rounds = [(timed(none), timed(fifty)) for _ in range(ROUNDS)]
    for place, name in enumerate(["Seconds", "CPU seconds"]):
        without, tracked = (statistics.median(r[side][place] for r in rounds) for side in (0, 1))
        lost = 1 - without / tracked
        print(f"{name}: {without:.2f}, and {tracked:.2f} with fifty: {lost:.1%} less throughput")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        inputs = prepared(Path(name))
        for part in (counts, cost):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(name), *inputs)
