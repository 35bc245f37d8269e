"""What every live feed needs: a reader of its own, reconnection, and an account of outages."""

import logging
import queue
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

import msgspec

from ....schemas.batches import Gap
from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from ..formats.base import Fields
from ..json import RecordReader
from ..parts import BATCH_POSTS, Reading
from ..validate import numbered

log = logging.getLogger(__name__)
WAITING_MESSAGES = 4 * BATCH_POSTS


class Message(NamedTuple):
    """Something heard from the server, and the positions to resume from after it."""

    positions: Mapping[str, str] | None = None
    record: bytes | None = None
    repeat: bool = False
    gap: Gap | None = None


class Failure(Exception):
    """A connection ended or was refused. All of this is shown, so it holds no secret."""

    def __init__(
        self, reason: str, status: int | None = None, remedy: str | None = None, cause: str = ""
    ) -> None:
        self.reason = reason  # a few words, which also name the gap
        self.status = status
        self.remedy = remedy  # given if trying again will not help
        self.cause = "".join(filter(str.isprintable, " ".join(cause.split())))[:200].rstrip(".")

    def __str__(self) -> str:
        return f"{self.reason} ({self.cause})" if self.cause else self.reason


def no_connection(error: BaseException) -> Failure:
    """Names the cause, which the clients bury under errors of their own."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "Check this machine's clock, and name your proxy's authority in SSL_CERT_FILE."
        return Failure("untrusted certificate", None, remedy, error.verify_message)
    if isinstance(error, socket.gaierror):
        unknown = (
            "Check the address, and the network." if error.errno == socket.EAI_NONAME else None
        )
        return Failure("DNS cannot find the host", None, unknown, error.strerror or "")
    if isinstance(error, OSError):
        return Failure("no connection", cause=error.strerror or type(error).__name__)
    return Failure("no connection", cause="the server broke it off")


class Problem(Fields):
    """An error as XRPC or X writes it."""

    error: str = ""
    message: str = ""
    type: str = ""
    title: str = ""
    detail: str = ""

    @classmethod
    def of(cls, body: bytes | bytearray) -> "Problem":
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(body, type=cls)
        plain = not body.lstrip().startswith((b"<", b"{"))
        return cls(message=body.decode(errors="replace") if plain else "")

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.error or self.title, self.message or self.detail)))


class Vendor(Protocol):
    name: str
    resumed: bool  # whether this connection began where the last one ended

    def resume(self, positions: Mapping[str, str]) -> datetime | None:
        """Take up the stored cursor. Returns since when posts have been missed, if they have."""

    def listen(self) -> Iterator[Message]:
        """One connection: a message without a record once it is open, and then the rest.

        It ends in a `Failure`, unless the feed is over.
        """

    def delay(self, failure: Failure, attempt: int) -> float:
        """Get ready for the next attempt, and return the seconds to wait. They count from 0."""

    def interrupt(self) -> None:
        """End the connection, from another thread."""


class Feed:
    """Vendors drop slow readers, so a thread only reads, and batches are parsed apart from it."""

    live = True

    def __init__(self, vendor: Vendor, settings: InputSettings) -> None:
        self.vendor = vendor
        self._settings = settings
        self._received = 0

    def read(self, positions: Mapping[str, str]) -> Reading:
        listener = Listener(self.vendor, self.vendor.resume(positions))
        reader = RecordReader(self._settings, self.vendor.name)
        listener.start()
        try:
            while (messages := listener.take()) is not None:
                if not messages:
                    yield None
                    continue
                records = [message.record for message in messages if message.record]
                at = f"{self.vendor.name} at {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}, message "
                draft = reader.read_records(records, numbered(at, self._received))
                self._received += len(records)
                receipt = draft.receipt
                for message in messages:
                    if message.positions:
                        receipt.positions.update(message.positions)
                    if message.gap:
                        receipt.gaps.append(message.gap)
                    if message.repeat:
                        receipt.passed["duplicate", "sent again by the feed"] += 1
                yield draft.finish(self._settings)
        finally:
            listener.stop()

    def progress(self) -> tuple[int, int | None]:
        return self._received, None


class Listener(threading.Thread):
    def __init__(self, vendor: Vendor, missed_since: datetime | None) -> None:
        super().__init__(name="feed", daemon=True)
        self._vendor = vendor
        self._heard = missed_since
        self._outage = "not running" if missed_since else None
        self._messages: queue.Queue[Message] = queue.Queue(WAITING_MESSAGES)
        self._stopped = threading.Event()
        self._error: Exception | None = None

    def take(self) -> list[Message] | None:
        """None once the feed is over."""
        listening = self.is_alive()
        count = min(self._messages.qsize(), BATCH_POSTS)
        if listening or count:
            return [self._messages.get_nowait() for _ in range(count)]
        if self._error:
            raise self._error
        return None

    def stop(self) -> None:
        self._stopped.set()
        self._vendor.interrupt()
        self.join(1)

    def run(self) -> None:
        try:
            self._keep_listening()
        except Exception as error:  # raised again where the batches are read
            self._error = error

    def _keep_listening(self) -> None:
        attempt, connected = 0, False
        while not self._stopped.is_set():
            try:
                for number, message in enumerate(self._vendor.listen()):
                    connected = True
                    if number and message.positions:  # only one that delivers counts as mended
                        attempt = 0
                    self._hear(message)
                    if self._stopped.is_set():
                        break
                return
            except Failure as failure:
                if self._stopped.is_set():
                    return
                name = self._vendor.name
                if failure.remedy and not connected:
                    raise InputError(f"{name}: {failure}. {failure.remedy}") from None
                if not self._outage or failure.status == 429:
                    self._outage = failure.reason
                delay = self._vendor.delay(failure, attempt)
                remedy = f" {failure.remedy}" if failure.remedy else ""
                log.warning("%s: %s; trying again in %g s.%s", name, failure, delay, remedy)
                attempt += 1
                self._stopped.wait(delay)

    def _hear(self, message: Message) -> None:
        now = datetime.now(UTC)
        if self._outage and self._heard:
            lost = 0 if self._vendor.resumed else None
            self._put(Message(gap=Gap(self._vendor.name, self._outage, self._heard, now, lost)))
        self._outage, self._heard = None, now
        if any(message):
            self._put(message)

    def _put(self, message: Message) -> None:
        while not self._stopped.is_set():
            with suppress(queue.Full):
                return self._messages.put(message, timeout=0.1)
        return None
