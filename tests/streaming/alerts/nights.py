"""Whole nights through the real pipeline, for the tests and the benchmark."""

import csv
import functools
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import median

from hustings.services import fit, run
from hustings.services.demo import Scenario, simulate

DEBATE = datetime(2020, 10, 23, 1, tzinfo=UTC)
CALL = datetime(2020, 11, 7, 16, 24, tzinfo=UTC)


@functools.cache
def simulated_model():
    election = simulate(Scenario(minutes=1))
    return fit(election.speeches, election.politicians, election.order, seeds=election.seeds)


def us_model(data):
    speeches, politicians = data / "us2020/congress.jsonl.gz", data / "us2020/politicians.csv"
    return fit(speeches, politicians, "D,R")


def notifications(posts, db, model):
    heard = []
    run(posts, db, model, on_alert=heard.append)
    return heard


def delay(alerts, start, kinds, label=None):
    """Minutes from `start` to the first such alert after it; infinite if there is none."""
    delays = [
        (alert.fired_at - start) / timedelta(minutes=1)
        for alert in alerts
        if alert.kind in kinds and alert.fired_at > start and label in (None, alert.topic_label)
    ]
    return min(delays, default=float("inf"))


def told(alerts, data):
    """Those of the twenty real stories whose pattern is in a notification."""
    text = "\n".join(f"{alert.title} {alert.message}" for alert in alerts).lower()
    with (data / "us2020/stories.csv").open() as stories:
        return [row["story"] for row in csv.DictReader(stories) if re.search(row["pattern"], text)]


def within(alerts, start, hours):
    return [alert for alert in alerts if start < alert.fired_at <= start + timedelta(hours=hours)]


def per_day(alerts, days=25):
    """The median and the highest number of notifications, with quiet days counted."""
    counts = [*Counter((alert.resolved_at or alert.fired_at).date() for alert in alerts).values()]
    return median(counts + [0] * (days - len(counts))), max(counts)
