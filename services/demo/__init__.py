"""A simulated election night with known truth, put through the real pipeline."""

from .findings import Findings
from .night import Spectator, demo
from .scenario import Scenario, Shift, Surge
from .simulation import Election, simulate

__all__ = ["Election", "Findings", "Scenario", "Shift", "Spectator", "Surge", "demo", "simulate"]
