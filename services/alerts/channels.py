"""The ways in which an alert leaves the process. URLs hold tokens, so none is ever shown."""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic, time

from ...schemas.alerts import Alert
from ...schemas.errors import HustingsError, SettingsError
from ...schemas.settings.alerts import AlertSettings

Channel = Callable[[Alert], object]  # raises unless the alert was accepted

SECRET = "HUSTINGS_WEBHOOK_SECRET"
LONGEST_RETRY_AFTER_SECONDS = 3600
ABANDONED_AFTER = 12  # times the time limit
_LOGGERS_OF_URLS = ("httpx", "apprise", "urllib3.connectionpool", "urllib3.connection")
_has_secrets = ContextVar("has_secrets", default=False)  # Apprise hands it to its own threads


class DeliveryError(HustingsError):
    """A destination did not accept an alert. The message is safe to log.

    It must be left alone for `wait` seconds, which is for ever if it is gone.
    """

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


def open_channels(settings: AlertSettings) -> dict[str, Channel]:
    """The configured destinations by name. Nothing is sent, and a wrong setting is refused."""
    channels: dict[str, Channel] = {}
    for place, url in enumerate(settings.webhooks, 1):
        name = f"webhook {place}"
        channels[name] = _webhook(name, url.get_secret_value(), settings.timeout_seconds)
    for place, url in enumerate(settings.notify, 1):
        name = f"notify {place}"
        channels[name] = _limited(_apprise(name, url.get_secret_value()), settings.timeout_seconds)
    return channels


def reason(error: BaseException) -> str:
    """Why a delivery failed. Other people's messages may quote a URL, so only their type shows."""
    return str(error) if isinstance(error, HustingsError) else type(error).__name__


def _webhook(name: str, url: str, timeout: float) -> Channel:
    import asyncio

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
        try:
            reply = asyncio.run(post(body, headers))
        except TimeoutError:
            raise DeliveryError(f"no answer in {timeout:g} s") from None
        if reply.status_code == httpx.codes.GONE:
            raise DeliveryError("HTTP 410, the receiver is gone", math.inf)
        if not reply.is_success:
            seconds = _retry_after(reply.headers.get("retry-after", ""))
            raise DeliveryError(f"HTTP {reply.status_code}", seconds)

    async def post(body: str, headers: dict[str, str]) -> httpx.Response:
        # A client's own time limit is for each read, which a trickle of bytes never reaches.
        with _unlogged():
            async with (
                asyncio.timeout(timeout),
                httpx.AsyncClient(verify=authorities, timeout=None) as client,
                client.stream("POST", address, content=body, headers=headers) as reply,
            ):
                return reply

    return send


def _retry_after(header: str) -> float:
    """In seconds. The header holds either those or a date."""
    try:
        if header.isdigit():
            seconds = float(header)
        else:
            seconds = parsedate_to_datetime(header).timestamp() - time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)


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


def _limited(send: Channel, timeout: float) -> Channel:
    """For a library that cannot be interrupted. A slow attempt goes on, and the next one waits
    for it, so that a slow mail server does not get the same alert again and again.
    """
    attempts: dict[str, tuple[Future[object], float]] = {}  # each with when it is abandoned

    def attempt(alert: Alert, outcome: Future[object]) -> None:
        try:
            outcome.set_result(send(alert))
        except Exception as error:
            outcome.set_exception(error)

    def limited(alert: Alert) -> None:
        outcome, end = attempts.pop(alert.delivery_id, (Future(), 0))
        if not outcome.done() and monotonic() >= end:
            outcome, end = Future(), monotonic() + ABANDONED_AFTER * timeout
            threading.Thread(target=attempt, args=(alert, outcome), daemon=True).start()
        if not wait([outcome], timeout).done:
            attempts[alert.delivery_id] = outcome, end
            raise DeliveryError(f"no answer in {timeout:g} s")
        outcome.result()

    return limited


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
