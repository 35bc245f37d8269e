"""Editions and shares, judged as a live user would get them: python -m tests.benchmarks.editions

The model knows Congress before 15 October. The rest is streamed with the public, and at each moment
the labelled people who posted in the day before are judged on all their posts so far.
"""

import gzip
import sys
import tempfile
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
from hustings.services import Settings, fit, query, run
from hustings.services.alerts import alerting
from hustings.services.demo.simulation import Scenario, simulate
from hustings.streaming.scorer import Scorer
from sklearn.metrics import roc_auc_score

from tests.reference import REFERENCE
from tests.support import batch

DATA = REFERENCE / "data"
FITTED = datetime(2020, 10, 15)
MOMENTS = ["10-23 03", "10-31 00", "11-04 06", "11-06 00", "11-07 20"]
PANELS = (0.1, 0.4, 0.9)
AT = pc.field("created_at")

PANEL = """
    WITH posters AS (
        SELECT 0 AS start, 0 AS topic, 1 AS posts, *
        FROM (SELECT author, arg_max_null(COLUMNS(* EXCLUDE (author)), commit)
            FROM internal.scores GROUP BY author)
        JOIN internal.names USING (author) WHERE name IN (SELECT unnest(?))
    ), parts AS (SELECT 0 AS part, 1 AS share, * FROM internal.binned('posters'))
    SELECT 1 - left_share, right_share_low, right_share_high FROM internal.leanings('parts')
"""


def posts(name):
    return pyarrow.json.read_json(DATA / name).select(["id", "author", "created_at", "text"])


def table(name):
    return pyarrow.csv.read_csv(DATA / name)


def scores(db):
    found = query("SELECT author, coalesce(ideology, 0), counted FROM citizens", db).to_pydict()
    return {
        author: (score, counted) for author, score, counted in zip(*found.values(), strict=True)
    }


def panel_errors(db, right, left, chance):
    for share in PANELS:
        size = min(len(right) / share, len(left) / (1 - share))
        members = [
            *chance.choice(right, round(size * share), replace=False),
            *chance.choice(left, round(size * (1 - share)), replace=False),
        ]
        ((found, low, high),) = map(dict.values, query(PANEL, db, [members]).to_pylist())
        yield found - share, low <= share <= high, high - low


def night(name, stream, model, labels, folder, **options):
    db, since, aucs, errors = folder / f"{name}.duckdb", datetime.min, [], []
    for moment in (datetime.fromisoformat(f"2020-{moment}") for moment in MOMENTS):
        part = stream.filter((since <= AT) & (moment > AT))
        run(part, db, model, identities="keep", **options)
        day = stream.filter((moment - timedelta(1) <= AT) & (moment > AT))
        found, since = scores(db), moment
        judged = sorted(labels.keys() & day["author"].to_pylist())
        aucs.append(roc_auc_score([labels[a] for a in judged], [found[a][0] for a in judged]))
        sides = ([a for a in judged if found[a][1] and labels[a] == side] for side in (1, 0))
        errors.append([*panel_errors(db, *sides, np.random.default_rng(0))])
    error, held, width = np.array(errors).T
    print(
        f"| {name} | {np.mean(aucs):.3f} | {min(aucs):.3f} | {100 * abs(error).mean():.1f} "
        f"| {held.sum():.0f} of {held.size} | {100 * width.mean():.0f} |",
        (100 * error.mean(axis=1)).round(1),
        query("SELECT max(edition) FROM editions", db)[0][0],
        flush=True,
    )
    return db


def one_sided(stream, found, labels, share):
    """Thinned by people's labels, or else by their scores at the end. Politicians all stay."""
    right = {author: labels.get(author, score > 0) for author, (score, _) in found.items()}
    usual = np.mean([*right.values()])
    odds = share / (1 - share) * (1 - usual) / usual
    draws = np.random.default_rng(0).random(len(right))
    people = zip(sorted(right), draws, strict=True)
    gone = [author for author, draw in people if draw > (odds if right[author] else 1 / odds)]
    return stream.filter(~pc.field("author").isin(gone))


def election(folder, wanted):
    congress, public = posts("us2020/congress.jsonl.gz"), posts("us2020/public.jsonl.gz")
    model = fit(congress.filter(AT < FITTED), DATA / "us2020/politicians.csv", "D,R", seeds="none")
    stream = pa.concat_tables([congress.filter(AT >= FITTED), public]).sort_by("created_at")
    labels = table("us2020/citizen_labels.csv").to_pylist()
    labels = {row["author"]: row["party"] == "R" for row in labels}
    print("| Stream | Mean AUC | Worst | Share's error | Intervals that hold | Their width |")
    db = night("default", stream, model, labels, folder)
    if "all" in wanted:
        night("frozen", stream, model, labels, folder, frozen=True)
        night("no politicians", public, model, labels, folder)
        for share in (0.1, 0.9):
            thinned = one_sided(stream, scores(db), labels, share)
            night(f"{share:.0%} right", thinned, model, labels, folder)


def ageing(folder):
    """Half of the members are politicians. The others are citizens, five posts to an account."""
    tweets, members = (
        posts("congress_ageing/posts.jsonl.gz"),
        table("congress_ageing/politicians.csv"),
    )
    members = members.sort_by([("party", "ascending"), ("author", "ascending")])
    guides, others = members.take(np.arange(0, len(members), 2)), members.to_pylist()[1::2]
    right = {member["author"]: member["party"] == "R" for member in others}
    rows, written = tweets.sort_by("created_at").to_pylist(), {}
    for row in (row for row in rows if row["author"] in right):
        written[row["author"]] = written.get(row["author"], -1) + 1
        row["author"] += f"/{written[row['author']] // 5}"
    tweets, first, last = pa.Table.from_pylist(rows), datetime(2020, 6, 1), datetime(2022, 2, 1)
    listed = pc.field("author").isin(guides["author"])
    old, fresh = (
        fit(tweets.filter(listed & when), guides, "D,R", seeds="none")
        for when in (first > AT, last <= AT)
    )
    earlier = set(tweets.filter(last > AT)["author"].to_pylist())
    for name, model, frozen in (
        ("fresh fit", fresh, True),
        ("frozen", old, True),
        ("default", old, False),
    ):
        db = folder / f"ageing {name}.duckdb"
        run(tweets.filter(first <= AT), db, model, identities="keep", frozen=frozen)
        found = {a: score for a, (score, _) in scores(db).items() if a not in earlier}
        auc = roc_auc_score([right[a.rpartition("/")[0]] for a in found], [*found.values()])
        gauge = query("SELECT arg_max(post_agreement, edition) FROM editions", db)[0][0].as_py()
        print(f"After 24 months, {name}: AUC {auc:.3f}, post_agreement {gauge:.3f}")


def stance(folder):
    model = fit(
        DATA / "us2020/congress.jsonl.gz", DATA / "us2020/politicians.csv", "D,R", seeds="none"
    )
    tweets = posts("stance2020/posts.jsonl.gz").to_pylist()
    authors = {str(tweet["id"]): tweet["author"] for tweet in tweets}
    labels = {
        authors[str(row["id"])]: (row["target"] == "trump") == (row["label"] == "FAVOR")
        for row in table("stance2020/labels.csv").to_pylist()
        if row["label"] != "NONE"
    }
    for frozen in (True, False):
        db = folder / f"stance {frozen}.duckdb"
        run(DATA / "stance2020/posts.jsonl.gz", db, model, identities="keep", frozen=frozen)
        found = scores(db)
        auc = roc_auc_score([*labels.values()], [found[author][0] for author in labels])
        print(f"stance2020, frozen={frozen}: AUC {auc:.3f}")


def simulated(folder):
    """The demo's night: each half-hour's mean and share, against those of the true positions."""
    for seed in range(3):
        night = simulate(scenario := Scenario(seed))
        model = fit(
            night.speeches, night.politicians, night.order, seeds="none", follows=night.follows
        )
        times = [scenario.time(scenario.shift.at + 30 * step) for step in (-1, 0, 1)]
        truth = night.post_truth.append_column("author", night.posts["author"])
        true = [
            truth.filter((pc.field("role") == "citizen") & (since <= AT) & (until > AT))
            .group_by("author")
            .aggregate([("ideology", "min")])[1]
            .to_numpy()
            for since, until in pairwise(times)
        ]
        for frozen in (True, False):
            run(night.posts, db := folder / f"demo {seed} {frozen}.duckdb", model, frozen=frozen)
            sql = "SELECT ideology, right_share FROM windows('30 minutes', ?, ?)"
            means, shares = map(np.array, query(sql, db, times[::2]).columns)
            print(
                f"Seed {seed}, frozen={frozen}: shift {np.diff(means)[0]:+.3f} "
                f"(true {true[1].mean() - true[0].mean():+.3f}); share right {shares.round(3)} "
                f"(true {np.round([(x > 0).mean() for x in true], 3)})"
            )


def switch(folder):
    """How long ingest waits while a live run of 15,000 posts a second changes its edition."""
    model = fit(DATA / "us2020/congress.jsonl.gz", DATA / "us2020/politicians.csv", "D,R")
    lines = gzip.decompress((DATA / "us2020/public.jsonl.gz").read_bytes()).splitlines()
    (folder / "past.jsonl").write_bytes(b"\n".join(lines[:400_000]))
    run(folder / "past.jsonl", db := folder / "live.duckdb", model)
    waits, begun = {False: [], True: []}, time.perf_counter()
    with Scorer(db, model, Settings(), live=True) as scorer, alerting(scorer, None):
        stage, first = scorer.text_stage(), scorer.store.facts["edition"]
        for step, start in enumerate(range(400_000, len(lines), 1500)):
            time.sleep(max(begun + step / 10 - time.perf_counter(), 0))
            posts, started = stage(batch(lines[start : start + 1500])), time.perf_counter()
            switching = bool(scorer.store.facts.get("to_rescore"))
            scorer.add(posts)
            scorer.commit_if_due()
            switching |= bool(scorer.store.facts.get("to_rescore"))
            waits[switching].append(time.perf_counter() - started)
        print(
            f"{scorer.store.facts['edition'] - first} editions. The longest wait: "
            f"{max(waits[True]):.2f} s while rescoring, {max(waits[False]):.2f} s otherwise."
        )


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["election", "all", "ageing", "stance", "simulated", "switch"]
    with tempfile.TemporaryDirectory() as folder:
        if "election" in wanted:
            election(Path(folder), wanted)
        for benchmark in (ageing, stance, simulated, switch):
            if benchmark.__name__ in wanted:
                benchmark(Path(folder))
