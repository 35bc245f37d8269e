"""How the work shares the machine's cores."""

import os
import sys

NICENESS = 10


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_way() -> None:
    """From now on, this thread yields to ingest and to results that someone is waiting for."""
    if sys.platform == "linux":  # elsewhere, a process has only one priority
        os.nice(NICENESS)
