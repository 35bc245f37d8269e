"""How soon, how rarely and how cheaply the default alert rules fire.

python -m tests.benchmarks.alerts [planted steady us2020 speech live]
"""

import sys
import tempfile
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from hustings.schemas.settings import Settings
from hustings.services import fit, query, run
from hustings.services.alerts import alerting, backtest
from hustings.services.demo import Scenario, Shift, Surge, simulate
from hustings.streaming.embedded import run_embedded
from hustings.streaming.scorer import Scorer
from hustings.streaming.sources import open_source

from tests.benchmarks import editions
from tests.reference import REFERENCE
from tests.streaming.alerts import nights
from tests.streaming.alerts.nights import delay, notifications, simulated_model

DATA = REFERENCE / "data"


def show(measure, value):
    print(f"| {measure} | {value} |", flush=True)


def planted(folder):
    """Events start at each of a window's five minutes, in the flat part of a day."""
    for pace, by in ((10, 0.5), (10, 1.5), (150, 0.5), (1000, 0.5)):
        surges, shifts = [], []
        for seed in range(5):
            surge, shift = Surge("Health", at=70 + seed), Shift(170 + seed, by)
            scenario = Scenario.steady_day(
                seed=seed,
                minutes=200,
                posts_per_minute=pace,
                surge=surge,
                shift=shift,
                rhythm="flat",
            )
            posts = simulate(scenario).posts
            alerts = notifications(posts, folder / f"planted {pace} {by} {seed}", simulated_model())
            surges.append(delay(alerts, scenario.time(surge.at), {"topic_surge"}, "Health"))
            shifts.append(delay(alerts, scenario.time(shift.at), {"ideology_shift"}))
        for name, delays in (("fivefold surge", surges), (f"shift of {by}", shifts))[by > 1 :]:
            shown = ", ".join(f"{minutes:.0f}".replace("inf", "never") for minutes in delays)
            show(f"Minutes to a {name} at {pace:,} posts a minute", shown)


def steady(folder):
    for pace, days in ((10, 5), (150, 5), (600, 1)):
        counts = []
        for seed in range(days):
            posts = simulate(Scenario.steady_day(seed=seed, posts_per_minute=pace)).posts
            db = folder / f"steady {pace} {seed}"
            counts.append(len(notifications(posts, db, simulated_model())))
        show(f"False alerts on steady days at {pace} posts a minute", str(counts)[1:-1])


def timed_run(posts, db, model, commit_each_batch=False):
    """The notifications, the posts, and the CPU seconds of each commit's alert hook."""
    heard, marks, settings = [], [], Settings()
    with Scorer(db, model, settings, live=commit_each_batch) as scorer:
        scorer.subscribe(in_commit=lambda _: marks.append(time.thread_time()))
        with alerting(scorer, heard.append):
            scorer.subscribe(in_commit=lambda _: marks.append(time.thread_time()))
            source = open_source(posts, settings.input)
            run_embedded(source, scorer, on_batch=lambda _: commit_each_batch and scorer.commit())
        return heard, scorer.outcomes["kept", ""], np.diff(marks)[::2]


def us2020(folder):
    model, posts = nights.us_model(DATA), [DATA / "us2020/public.jsonl.gz"]
    runs = [timed_run(posts, folder / f"us {turn}", model) for turn in range(3)]
    alerts, count, _ = runs[0]
    fired = backtest(folder / "us 0")
    show("Real stories in a notification, of 20", len(nights.told(alerts, DATA)))
    for name, start in (("the last debate", nights.DEBATE), ("the call", nights.CALL)):
        sent, raised = (len(nights.within(kind, start, hours=2)) for kind in (alerts, fired))
        show(f"Alerts and notifications in two hours of {name}", f"{raised}, {sent}")
        show(f"Minutes to a spike at {name}", f"{delay(fired, start, {'volume_spike'}):.0f}")
    show("Alerts of copies", sum(alert.kind == "copies" for alert in fired))
    median, most = nights.per_day(alerts)
    show("Notifications: median day, busiest day, all", f"{median:g}, {most}, {len(alerts)}")
    seconds = min(hooks.sum() for *_, hooks in runs)
    show("Cost of the rules", f"{seconds:.3f} s, {seconds / count * 1e6:.2f} µs a post")
    start = time.process_time()
    backtest(folder / "us 0")
    show("Back-test", f"{time.process_time() - start:.2f} s")


def speech(folder):
    """Biden's of 7 November, under a model that knows Congress only before 15 October."""
    congress, public = map(editions.posts, ("us2020/congress.jsonl.gz", "us2020/public.jsonl.gz"))
    at, fitted = editions.AT, editions.FITTED
    model = fit(congress.filter(at < fitted), DATA / "us2020/politicians.csv", "D,R", seeds="none")
    stream = pa.concat_tables([congress.filter(at >= fitted), public]).sort_by("created_at")
    half_hours = [datetime(2020, 11, 7, 3) + timedelta(minutes=30 * step) for step in range(5)]
    for name, frozen, ends in (
        ("frozen", True, half_hours[-1:]),
        ("one file", False, half_hours[-1:]),
        ("half-hourly editions", False, half_hours),
    ):
        for since, until in pairwise([datetime.min, *ends]):
            run(stream.filter((since <= at) & (until > at)), folder / name, model, frozen=frozen)
        shifts = "SELECT title || '. ' || message FROM alerts WHERE rule = 'ideology_shift'"
        found = query(f"{shifts} AND fired_at > '2020-11-07 03:00Z'", folder / name)[0].to_pylist()
        show(f"Shifts at the speech, {name}", " ".join(found) or "none")


def live(folder):
    """One window at half a million posts a minute, committed batch by batch."""
    scenario = Scenario.steady_day(minutes=6, posts_per_minute=50_000, rhythm="flat")
    posts = simulate(scenario).posts.select(["author", "created_at", "text"])
    copies = 10
    rows = np.arange(len(posts)).repeat(copies)
    parts = (
        posts.take(rows[first : first + 100_000]).append_column(
            "id", pa.array(np.arange(len(rows))[first : first + 100_000]).cast(pa.string())
        )
        for first in range(0, len(rows), 100_000)
    )
    _, count, hooks = timed_run(pa.concat_tables(parts), folder / "live", simulated_model(), True)
    show("Cost at 500,000 posts a minute", f"{hooks.sum() / count * 1e6:.2f} µs a post")
    show("Longest pause, as a window closes", f"{hooks.max():.2f} s")


if __name__ == "__main__":
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["planted", "steady", "us2020", "speech", "live"]:
            globals()[part](Path(scratch))
