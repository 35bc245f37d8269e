"""Hustings from Python: the same abilities as the command line. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..models.model import Model
    from ..schemas.errors import HustingsError
    from ..schemas.settings import Settings
    from .alerts import backtest, send_test_alert
    from .collecting import collect_bluesky
    from .distributed import run_on_kafka, status
    from .editing import backup, forget, hide, merge, rename, undo, update
    from .fitting import fit
    from .inspecting import inspect
    from .publishing import publish
    from .querying import export, query
    from .reporting import report
    from .running import run
    from .tracking import track, tracker_words, untrack
    from .trends import author_scores
    from .validating import validate
    from .web import serve
    from .words import word_counts

# Each is imported on first use, so that `hustings --help` answers at once.
_HOMES = {
    "HustingsError": "..schemas.errors",
    "Model": "..models.model",
    "Settings": "..schemas.settings",
    "author_scores": ".trends",
    "backtest": ".alerts",
    "collect_bluesky": ".collecting",
    "backup": ".editing",
    "export": ".querying",
    "fit": ".fitting",
    "forget": ".editing",
    "inspect": ".inspecting",
    "query": ".querying",
    "rename": ".editing",
    "merge": ".editing",
    "hide": ".editing",
    "undo": ".editing",
    "publish": ".publishing",
    "report": ".reporting",
    "run": ".running",
    "serve": ".web",
    "run_on_kafka": ".distributed",
    "send_test_alert": ".alerts",
    "status": ".distributed",
    "track": ".tracking",
    "tracker_words": ".tracking",
    "untrack": ".tracking",
    "update": ".editing",
    "validate": ".validating",
    "word_counts": ".words",
}

__all__ = [
    "HustingsError",
    "Model",
    "Settings",
    "author_scores",
    "backtest",
    "backup",
    "collect_bluesky",
    "export",
    "fit",
    "forget",
    "hide",
    "inspect",
    "merge",
    "publish",
    "query",
    "rename",
    "report",
    "run",
    "run_on_kafka",
    "send_test_alert",
    "serve",
    "status",
    "track",
    "tracker_words",
    "undo",
    "untrack",
    "update",
    "validate",
    "word_counts",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
