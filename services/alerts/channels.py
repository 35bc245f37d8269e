"""The ways in which an alert leaves the process. URLs hold tokens, so none is ever shown."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from ...schemas.alerts import Alert
from ...schemas.errors import HustingsError, SettingsError
from ...schemas.settings.alerts import AlertSettings

Channel = Callable[[Alert], object]  # raises unless the alert was accepted

SECRET = "HUSTINGS_WEBHOOK_SECRET"
_LOGGERS_OF_URLS = ("httpx", "apprise", "urllib3.connectionpool", "urllib3.connection")
_has_secrets = ContextVar("has_secrets", default=False)  # Apprise hands it to its own threads


class DeliveryError(HustingsError):
    """A destination did not accept an alert. The message is safe to log."""


def open_channels(settings: AlertSettings) -> dict[str, Channel]:
    """The configured destinations by name. Nothing is sent, and a wrong setting is refused."""
    channels: dict[str, Channel] = {}
    for place, url in enumerate(settings.webhooks, 1):
        name = f"webhook {place}"
        channels[name] = _webhook(name, url.get_secret_value(), settings.timeout_seconds)
    for place, url in enumerate(settings.notify, 1):
        name = f"notify {place}"
        channels[name] = _apprise(name, url.get_secret_value())
    return channels


def reason(error: BaseException) -> str:
    """Why a delivery failed. Other people's messages may quote a URL, so only their type shows."""
    return str(error) if isinstance(error, HustingsError) else type(error).__name__


def _webhook(name: str, url: str, timeout: float) -> Channel:
    import httpx
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise SettingsError(f"The address of {name} is not an http:// or https:// URL. Correct it.")
    try:
        signer = Webhook(os.environ.get(SECRET, "").strip())
    except (EmptyWebhookSecretError, ValueError):
        problem = "is not Base64" if os.environ.get(SECRET) else "is not set"
        raise SettingsError(
            f"Webhooks are signed, and {SECRET} {problem}. Give the receiver the same secret: "
            f"export {SECRET}=whsec_$(openssl rand -base64 32)"
        ) from None
    authorities = httpx.create_ssl_context(verify=address.scheme == "https")

    def send(alert: Alert) -> None:
        body, now = alert.model_dump_json(), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": alert.delivery_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(alert.delivery_id, now, body),
        }
        with (
            _unlogged(),
            httpx.stream(
                "POST", address, content=body, headers=headers, timeout=timeout, verify=authorities
            ) as reply,
        ):
            if not reply.is_success:
                raise DeliveryError(f"HTTP {reply.status_code}")

    return send


def _apprise(name: str, url: str) -> Channel:
    import apprise

    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    with _unlogged():
        if not service.add(url):
            raise SettingsError(f"The address of {name} is not one that Apprise knows. Correct it.")

    def send(alert: Alert) -> None:
        resolved = alert.resolved_at and f" It ended at {alert.resolved_at:%H:%M} UTC."
        with _unlogged():
            accepted = service.notify(
                title=f"Resolved: {alert.title}" if resolved else alert.title,
                body=alert.message + (resolved or ""),
                body_format=apprise.NotifyFormat.TEXT,
                notify_type=apprise.NotifyType.SUCCESS if resolved else apprise.NotifyType.WARNING,
            )
        if not accepted:
            raise DeliveryError("the service refused it or could not be reached")

    return send


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what the libraries log meanwhile, which would include whole URLs."""
    for name in _LOGGERS_OF_URLS:
        logging.getLogger(name).addFilter(_may_log)
    token = _has_secrets.set(True)
    try:
        yield
    finally:
        _has_secrets.reset(token)


def _may_log(record: logging.LogRecord) -> bool:
    return not _has_secrets.get()
