"""Bluesky's Jetstream over WebSocket: v2 at an `/xrpc/` address, otherwise v1."""

import threading
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Annotated
from urllib.parse import SplitResult, parse_qsl, urlencode

import msgspec
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Subprotocol

from ....schemas.batches import Gap
from ....schemas.settings.input import InputSettings
from ....schemas.times import from_microseconds, to_microseconds
from ..formats.base import Fields
from ..formats.jetstream import WANTED
from .feed import Failure, Message

SILENCE_SECONDS = 30
FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 0.25, 30.0
REWIND_US = 5_000_000  # servers see an event at slightly different times
JUMP_US = 10_000_000
CLOCK_ERROR_SECONDS = 3_600
LARGEST_MESSAGE_BYTES = 1 << 26


class Cursor(Fields):
    time_us: int
    sequence: int | None = None  # belongs to one server
    ties: int = 0  # events read that have this very time


class Payload(Fields):
    seq: int | None = None
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class Stamp(Fields):
    time_us: int | None = None
    cursor: int | None = None
    payload: Payload | None = None
    error: str | None = None


_stamp = msgspec.json.Decoder(Stamp).decode


class Jetstream:
    replays = True

    def __init__(self, address: SplitResult, settings: InputSettings) -> None:
        self.name = f"jetstream {address.netloc}{address.path}"
        self._address = address
        self._v2 = "/xrpc/" in address.path
        self._silence = settings.silence_seconds or SILENCE_SECONDS
        self._cursor: Cursor | None = None
        self._interrupted = threading.Event()

    def resume(self, positions: Mapping[str, str]) -> None:
        self._interrupted.clear()
        cursors = {
            name: msgspec.json.decode(stored, type=Cursor)
            for name, stored in positions.items()
            if name.startswith("jetstream ")
        }
        self._cursor = cursors.get(self.name)
        if cursors:
            latest = max(cursor.time_us for cursor in cursors.values()) - REWIND_US
            if not self._cursor or self._cursor.time_us < latest:
                self._cursor = Cursor(latest)

    def url(self) -> str:
        query = parse_qsl(self._address.query)
        wanted = "collections" if self._v2 else "wantedCollections"
        if wanted not in dict(query):
            query += [(wanted, collection) for collection in WANTED]
        if cursor := self._cursor:
            query = [pair for pair in query if pair[0] != "cursor"]
            query.append(("cursor", str(cursor.sequence or cursor.time_us)))
        return self._address._replace(query=urlencode(query)).geturl()

    def listen(self) -> Iterator[Message]:
        try:
            with connect(
                self.url(),
                subprotocols=[Subprotocol("xrpc.v1.json")] if self._v2 else None,
                ping_interval=None,
                close_timeout=0.2,
                max_size=LARGEST_MESSAGE_BYTES,
                max_queue=1024,
            ) as connection:
                yield Message()
                yield from self._messages(connection)
        except InvalidStatus as error:
            status = error.response.status_code
            if b"CursorTooOld" in error.response.body and self._cursor and self._cursor.sequence:
                self._cursor.sequence = None  # a time is moved forward instead of refused
                raise Failure("cursor too old", status) from None
            if status == 429:
                raise Failure("rate limit", status) from None
            remedy = "Check the address." if status < 500 else None
            raise Failure(f"HTTP {status}", status, remedy) from None
        except (OSError, WebSocketException):
            raise Failure("no connection") from None

    def _messages(self, connection: ClientConnection) -> Iterator[Message]:
        # The cursor is inclusive, so a replay opens with events that were read already.
        start = msgspec.structs.replace(self._cursor) if self._cursor else None
        continuous = False
        while record := self._receive(connection):
            at = _position(record)
            if at and start:
                if _was_read(at, start):
                    continuous = True
                    yield Message(repeat=True)
                    continue
                if not continuous and at.time_us - start.time_us > JUMP_US:
                    since, until = (from_microseconds(end.time_us) for end in (start, at))
                    yield Message(gap=Gap(self.name, "cursor too old", since, until))
                start = None
            if at:
                self._advance(at)
            yield Message(msgspec.json.encode(self._cursor).decode() if at else None, record)

    def _advance(self, at: Cursor) -> None:
        last = self._cursor
        if last and at.time_us == last.time_us:
            at.ties += last.ties
        if not last or at.sequence or at.time_us >= last.time_us:
            self._cursor = at

    def _receive(self, connection: ClientConnection) -> bytes | None:
        deadline = time.monotonic() + self._silence
        while not self._interrupted.is_set():
            try:
                if record := connection.recv(0.1, decode=False):
                    return record
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise Failure("silent connection") from None
        return None

    def delay(self, failure: Failure, attempt: int) -> float:
        return min(FIRST_DELAY_SECONDS * 2.0 ** min(attempt, 16), LONGEST_DELAY_SECONDS)

    def interrupt(self) -> None:
        self._interrupted.set()


def _position(record: bytes) -> Cursor | None:
    """None for a malformed event, so that it cannot move the cursor past sound ones."""
    try:
        stamp = _stamp(record)
    except (ValueError, RecursionError):
        return None
    if stamp.error:
        raise Failure("too slow a reader" if stamp.error == "ConsumerTooSlow" else "server error")
    time_us, sequence = stamp.time_us, stamp.cursor
    if stamp.payload and stamp.payload.time:
        time_us, sequence = to_microseconds(stamp.payload.time), stamp.payload.seq
    if time_us is None or not 0 < time_us < (time.time() + CLOCK_ERROR_SECONDS) * 1e6:
        return None
    return Cursor(time_us, sequence, 1)


def _was_read(at: Cursor, start: Cursor) -> bool:
    if at.sequence and start.sequence:
        return at.sequence <= start.sequence
    if at.time_us == start.time_us and start.ties:
        start.ties -= 1
        return True
    return at.time_us < start.time_us
