"""How far a live run is behind its feed."""

import numpy as np

from ...schemas.arrays import numbers
from ...schemas.settings.alerts import Lag
from ..clock import SECOND
from ..scorer import Commit
from .measures import EVERYTHING
from .rules import HOLDING, Finding, Verdict

TICK = 5 * SECOND  # the lag rule's window, on the wall clock


class LagMeter:
    """Kafka says how long the oldest waiting record has waited. Otherwise the posts' age counts,
    against the least that it has been, so that neither a replay nor a slow platform is late.
    """

    def __init__(self, stored_report: object) -> None:
        self._outdated = stored_report
        self._best = np.inf

    def read(self, commit: Commit, wall: int) -> tuple[float, float] | None:
        """The lag and its baseline in seconds, if this commit tells."""
        if (report := commit.store.facts.get("lag")) and report is not self._outdated:
            return report["seconds"], 0.0
        if not commit.batches or commit.now is None:
            return None
        typical = np.median(numbers(commit.batches[-1].posts["created_at"]))
        age = max(0.0, (wall - max(commit.now, typical if typical <= wall else 0)) / SECOND)
        self._best = min(self._best, age)
        return age, self._best


def lag(rule: Lag, tick: int, seconds: float, baseline: float) -> Verdict:
    strength = (seconds - baseline) / rule.seconds
    findings = [Finding(tick, EVERYTHING, tick, seconds, baseline)] if strength >= 1 else []
    return Verdict(findings, lambda _, window: window < tick or strength >= HOLDING)
