"""A simulated election night with known truth, put through the real pipeline."""

from .findings import Findings
from .night import Spectator, demo
from .simulation import Election, Scenario, Shift, Surge, simulate

__all__ = ["Election", "Findings", "Scenario", "Shift", "Spectator", "Surge", "demo", "simulate"]
