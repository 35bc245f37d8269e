"""Alert delivery, test alerts and back-tests. The rules are in `streaming.alerts`."""

from ...schemas.settings import Settings
from .channels import open_channels
from .delivery import Alerting, alerting
from .trials import backtest, send_test_alert

__all__ = ["Alerting", "alerting", "backtest", "check_destinations", "send_test_alert"]


def check_destinations(settings: Settings) -> None:
    """Refuse a wrong address or secret. Nothing is sent."""
    open_channels(settings.alerts)
