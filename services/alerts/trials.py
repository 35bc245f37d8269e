"""Trying out rules and destinations."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from ...schemas.alerts import Alert
from ...schemas.errors import SettingsError
from ...schemas.settings import Settings
from .channels import open_channels, reason


def backtest(db: Path | str, settings: Settings | None = None) -> list[Alert]:
    """The alerts that the rules raise on a database, stopped or live. Nothing is sent or stored."""
    from ...streaming.alerts.backtest import replay
    from ..control import reading

    with reading(db) as reader:
        return replay(reader.ask, (settings or Settings()).alerts)


def send_test_alert(settings: Settings) -> dict[str, str | None]:
    """Try each destination once. Returns, by name, why it failed, or `None` if it did not."""
    if not (channels := open_channels(settings.alerts)):
        raise SettingsError(
            "There is nowhere to send it. Give --webhook, or set alerts.webhooks or alerts.notify."
        )
    now = datetime.now(UTC)
    alert = Alert(
        id=f"alert_{secrets.token_hex(10)}",
        rule="test",
        kind="test",
        started_at=now,
        fired_at=now,
        value=0,
        baseline=0,
        title="Test alert from Hustings",
        message="Nothing has happened. Alerts will arrive here.",
    )
    with ThreadPoolExecutor(len(channels)) as threads:
        sent = {name: threads.submit(send, alert) for name, send in channels.items()}
    errors = {name: attempt.exception() for name, attempt in sent.items()}
    return {name: reason(error) if error else None for name, error in errors.items()}
