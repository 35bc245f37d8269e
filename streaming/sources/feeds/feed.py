"""What every live feed needs: a reader of its own, reconnection, and an account of outages."""

import logging
import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from ....schemas.batches import Gap
from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from ..json import RecordReader
from ..parts import BATCH_POSTS, Reading
from ..validate import numbered

log = logging.getLogger(__name__)
WAITING_MESSAGES = 4 * BATCH_POSTS


class Message(NamedTuple):
    """Something heard from the server, and the cursor to resume from after it."""

    cursor: str | None = None
    record: bytes | None = None
    repeat: bool = False
    gap: Gap | None = None


class Failure(Exception):
    """A connection ended or was refused. The reason is shown, so it holds no secret."""

    def __init__(self, reason: str, status: int | None = None, remedy: str | None = None) -> None:
        self.reason = reason
        self.status = status
        self.remedy = remedy  # given if trying again will not help


class Vendor(Protocol):
    name: str
    replays: bool  # whether what was missed is sent after reconnecting

    def resume(self, positions: Mapping[str, str]) -> datetime | None:
        """Take up the stored cursor. Returns since when posts have been missed, if they have."""

    def listen(self) -> Iterator[Message]:
        """One connection: an empty message once it is open, then the rest until a `Failure`."""

    def delay(self, failure: Failure, attempt: int) -> float:
        """Seconds to wait before reconnecting; attempts count from 0."""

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
        name = self.vendor.name
        listener = Listener(self.vendor, self.vendor.resume(positions))
        reader = RecordReader(self._settings, name)
        listener.start()
        try:
            while True:
                messages = listener.take()
                if not messages:
                    yield None
                    continue
                records = [message.record for message in messages if message.record]
                at = f"{name} at {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}, message "
                draft = reader.read_records(records, numbered(at, self._received))
                self._received += len(records)
                receipt = draft.receipt
                for message in messages:
                    if message.cursor:
                        receipt.positions[name] = message.cursor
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

    def take(self) -> list[Message]:
        error = self._error
        count = min(self._messages.qsize(), BATCH_POSTS)
        if error and not count:
            raise error
        return [self._messages.get_nowait() for _ in range(count)]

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
        name, attempt, connected = self._vendor.name, 0, False
        while not self._stopped.is_set():
            try:
                for message in self._vendor.listen():
                    connected = True
                    if message.cursor:  # only a connection that delivers counts as mended
                        attempt = 0
                    self._hear(message)
                    if self._stopped.is_set():
                        return
            except Failure as failure:
                if self._stopped.is_set():
                    return
                if failure.remedy and not connected:
                    raise InputError(f"{name}: {failure.reason}. {failure.remedy}") from None
                if not self._outage or failure.status == 429:
                    self._outage = failure.reason
                delay = self._vendor.delay(failure, attempt)
                log.warning("%s: %s; trying again in %g s.", name, failure.reason, delay)
                attempt += 1
                self._stopped.wait(delay)

    def _hear(self, message: Message) -> None:
        now = datetime.now(UTC)
        if self._outage and self._heard:
            lost = 0 if self._vendor.replays else None
            self._put(Message(gap=Gap(self._vendor.name, self._outage, self._heard, now, lost)))
        self._outage, self._heard = None, now
        if any(message):
            self._put(message)

    def _put(self, message: Message) -> None:
        while not self._stopped.is_set():
            with suppress(queue.Full):
                return self._messages.put(message, timeout=0.1)
        return None
