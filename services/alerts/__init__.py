"""Alert delivery."""

from ...schemas.settings import Settings
from .channels import open_channels
from .delivery import Alerting, alerting

__all__ = ["Alerting", "alerting", "check_destinations"]


def check_destinations(settings: Settings) -> None:
    """Refuse a wrong address or secret. Nothing is sent."""
    open_channels(settings.alerts)
