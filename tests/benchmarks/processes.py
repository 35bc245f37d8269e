"""Timing the installed command as a user would run it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.reference import reference

HUSTINGS = Path(sys.executable).with_name("hustings")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def hustings(*arguments, **options):
    return measured(HUSTINGS, *arguments, **options)


def measured(*arguments, cores=None, **options):
    """Run a command to its end, if asked on so many cores only."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, last_cores(cores)))] if cores else []
    # A child's peak memory starts at its parent's, so a small parent stands in between.
    command = [*pinned, sys.executable, "-c", _MEASURE, *map(str, arguments)]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options)
    return Cost(*map(float, report.stdout.split()))


def last_cores(count):
    return sorted(os.sched_getaffinity(0))[-count:]


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def fit_congress(model):
    return hustings(
        *["fit", reference("data/us2020/congress.jsonl.gz"), "--order", "D,R", "--out", model],
        *["--politicians", reference("data/us2020/politicians.csv")],
        *["--seeds", reference("data/seeds/crs_bills.jsonl.gz")],
    )


_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if done.returncode:
    sys.exit(done.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
