"""Running on Kafka: the scorer and the text agents, and asking how it is going."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..schemas.errors import SettingsError, StoreError
from ..schemas.settings import Settings
from ..streaming.kafka.cluster import Cluster
from ..streaming.kafka.status import SAMPLE_SECONDS, Status, measure

if TYPE_CHECKING:
    from ..models.model import Model
    from ..streaming.kafka.scorer_agent import ScorerAgent
    from ..streaming.kafka.session import Session
    from .alerts import Alerting
    from .running import Summary, Watcher

Role = Literal["all", "scorer", "text"]

TICK_SECONDS = 0.02


def run_on_kafka(
    db: Path | str | None,
    model: "Model | Path | str | None",
    settings: Settings,
    *,
    role: Role = "all",
    serve: bool = False,
    on_alert: Callable[[Any], None] | None = None,
    stop: threading.Event | None = None,
    watcher: "Watcher | None" = None,
) -> "Summary | None":
    """Work on the topics at `settings.kafka.servers` until `stop` is set.

    The role `text` needs no database and returns nothing; with `db`, it uses that one's key file.
    """
    from ..models.model import Model
    from ..streaming.kafka.session import Session
    from .running import Watcher

    if role not in ("all", "scorer", "text"):
        raise SettingsError(f"There is no role {role!r}. Choose all, scorer or text.")
    if role != "text" and db is None:
        raise SettingsError("The scorer needs a database. Name it with --db.")
    if role == "text" and (serve or on_alert):
        raise SettingsError("A text agent has no dashboard or alerts. Give those to the scorer.")
    model = Model.load(model) if isinstance(model, Path | str) else model
    settings = settings.exempting(model.roster.accounts if model else ())
    path, watcher = None if db is None else Path(db), watcher or Watcher()
    with Cluster(settings.kafka) as cluster, Session(cluster, stop or threading.Event()) as session:
        if path and role != "text":
            return _score(session, path, model, settings, role, serve, on_alert, watcher)
        _analyse(session, path, model, settings, watcher)
        return None


def _analyse(
    session: "Session",
    db: Path | None,
    model: "Model | None",
    settings: Settings,
    watcher: "Watcher",
) -> None:
    from ..streaming.identity import Identity
    from ..streaming.kafka.text_agent import TextAgent

    agent, shown = TextAgent(session, model, settings, Identity.load(settings.store, db)), 0
    with agent.alone():
        while not session.ending:
            earlier, shown = shown, agent.records
            watcher.advanced(shown - earlier, 0, None)
            time.sleep(TICK_SECONDS)
    session.raise_failure()


def _score(
    session: "Session",
    db: Path,
    model: "Model | None",
    settings: Settings,
    role: Role,
    serve: bool,
    on_alert: Callable[[Any], None] | None,
    watcher: "Watcher",
) -> "Summary":
    from ..streaming.kafka.scorer_agent import ScorerAgent, await_vacancy
    from ..streaming.kafka.text_agent import TextAgent
    from .running import monitoring, summarise

    started = time.monotonic()
    alerting: list[Alerting] = []
    with monitoring(
        db, model, settings, True, serve, on_alert, watcher, on_alerting=alerting.append
    ) as scorer:
        await_vacancy(session)
        (alerts,) = alerting
        session.open("alerts")
        alerts.add_channel(
            "kafka",
            lambda alert: session.send(
                "alerts", [alert.model_dump_json().encode()], alert.id.encode()
            ),
        )
        scorer.subscribe(
            after_commit=lambda commit: watcher.advanced(commit.receipt.passed["kept", ""], 0, None)
        )
        with ExitStack() as stack:
            agent = ScorerAgent(session, scorer)
            stack.enter_context(agent.running())
            if role == "all":
                stack.enter_context(
                    TextAgent(session, model, scorer.settings, scorer.identity).beside(scorer)
                )
            _commit_while_idle(session, agent)
        session.raise_failure()
        summary = summarise(scorer, started)
        watcher.ended(summary)
        return summary


def _commit_while_idle(session: "Session", agent: "ScorerAgent") -> None:
    try:
        while not session.ending:
            agent.commit_if_due()
            time.sleep(TICK_SECONDS)
    except StoreError as error:
        session.fail(error)


def status(settings: Settings, seconds: float = SAMPLE_SECONDS) -> Status:
    """Lag, rejects and members of the pipeline, with its rates over so many seconds."""
    with Cluster(settings.kafka) as cluster:
        return measure(cluster, seconds)
