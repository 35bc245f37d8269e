"""Bluesky's Jetstream over WebSocket: v2 at an `/xrpc/` address, otherwise v1.

It always resumes by time. A sequence number belongs to one server, and a server that is asked for
one that it has not reached starts at the present without a word.
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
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
from ..formats.bluesky import WANTED
from .feed import Failure, Message, Problem, no_connection

SILENCE_SECONDS = 30
FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 0.25, 30.0
REWIND_US = 5_000_000  # servers see an event at slightly different times
JUMP_US = 10_000_000  # a replay that begins later than this has missed events
CLOCK_ERROR_SECONDS = 3_600  # a time further ahead must not become the cursor
LARGEST_MESSAGE_BYTES = 1 << 26
HEARD = "jetstream-heard"  # the position of a feed that has had no event yet


class Cursor(Fields):
    time_us: int
    sequence: int | None = None  # belongs to one server
    ties: int = 0  # events read that have this very time; none if the time is another server's


class Payload(Fields):
    seq: int | None = None
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class Stamp(Fields):
    time_us: int | None = None
    cursor: int | None = None
    payload: Payload | None = None
    error: str | None = None
    message: str | None = None


_stamp = msgspec.json.Decoder(Stamp).decode


class Jetstream:
    """Listens to one server at a time, and goes on to the next when that fails."""

    def __init__(self, addresses: Sequence[SplitResult], settings: InputSettings) -> None:
        self._addresses = addresses
        self._silence = settings.silence_seconds or SILENCE_SECONDS
        self._cursor: Cursor | None = None
        self._moves = 0
        self._interrupted = threading.Event()
        self.resumed = False
        self._turn_to(addresses[0])

    def _turn_to(self, address: SplitResult) -> None:
        self.name = f"jetstream {address.netloc}{address.path}"
        self._address, self._v2 = address, "/xrpc/" in address.path

    def resume(self, positions: Mapping[str, str]) -> datetime | None:
        self._interrupted.clear()
        cursors = {
            name: msgspec.json.decode(stored, type=Cursor)
            for name, stored in positions.items()
            if name.startswith("jetstream ")
        }
        self._cursor = cursors.get(self.name)
        if not cursors:
            return datetime.fromisoformat(positions[HEARD]) if HEARD in positions else None
        latest = max(cursor.time_us for cursor in cursors.values())
        if not self._cursor or self._cursor.time_us < latest - REWIND_US:
            self._cursor = Cursor(latest)
        return None

    def url(self) -> str:
        query = parse_qsl(self._address.query)
        wanted = "collections" if self._v2 else "wantedCollections"
        if wanted not in dict(query):
            query += [(wanted, collection) for collection in WANTED]
        if start := self._start():
            query = [pair for pair in query if pair[0] != "cursor"]
            query.append(("cursor", str(start.time_us - REWIND_US * bool(start.sequence))))
        return self._address._replace(query=urlencode(query)).geturl()

    def _start(self) -> Cursor | None:
        """The last event read, or a little earlier if that came from another server."""
        cursor = self._cursor
        if cursor and not cursor.ties:
            return Cursor(cursor.time_us - REWIND_US)
        return cursor and msgspec.structs.replace(cursor)

    def listen(self) -> Iterator[Message]:
        try:
            with connect(
                self.url(),
                subprotocols=[Subprotocol("xrpc.v1.json")] if self._v2 else None,
                ping_interval=None,  # its answer may wait behind events; see `_receive`
                close_timeout=0.2,
                max_size=LARGEST_MESSAGE_BYTES,
                max_queue=1024,
            ) as connection:
                self.resumed = self._cursor is not None
                yield self._sign_of_life()
                yield from self._messages(connection)
                return
        except InvalidStatus as error:
            status, cause = error.response.status_code, str(Problem.of(error.response.body))
            remedy = "Check the address." if status < 500 and status != 429 else None
            failure = Failure(
                "rate limit" if status == 429 else f"HTTP {status}", status, remedy, cause
            )
        except (OSError, WebSocketException) as error:
            failure = no_connection(error)
        if self._moves < len(self._addresses) - 1:
            failure.remedy = None  # another server may do
        raise failure

    def _sign_of_life(self) -> Message:
        return Message(None if self._cursor else {HEARD: datetime.now(UTC).isoformat()})

    def _messages(self, connection: ClientConnection) -> Iterator[Message]:
        # The cursor is inclusive, so a replay opens with events that were read already.
        start, continuous = self._start(), False
        for record in self._receive(connection):
            at = _position(record) if record else None
            if not at:
                yield Message(record=record) if record else self._sign_of_life()
                continue
            if start:
                if _was_read(at, start):
                    continuous = True
                    yield Message(repeat=True)
                    continue
                if not continuous and at.time_us - start.time_us > JUMP_US:
                    since, until = (from_microseconds(end.time_us) for end in (start, at))
                    yield Message(gap=Gap(self.name, "cursor too old", since, until))
                start = None
            self._advance(at)
            yield Message({self.name: msgspec.json.encode(self._cursor).decode()}, record)

    def _advance(self, at: Cursor) -> None:
        last = self._cursor
        if last and at.time_us == last.time_us:
            at.ties += last.ties
        if not last or not last.ties or at.sequence or at.time_us >= last.time_us:
            self._cursor = at

    def _receive(self, connection: ClientConnection) -> Iterator[bytes | None]:
        """Each record, and None whenever a quiet server answers a ping."""
        # The whole network is never quiet. If its server only answers pings, the next may do.
        patient = len(self._addresses) == 1 or self._address.query
        heard, answer = time.monotonic(), None
        while not self._interrupted.is_set():
            try:
                record = connection.recv(0.1, decode=False)
            except TimeoutError:
                quiet = time.monotonic() - heard
                if not (answer and answer.is_set()):
                    if quiet > self._silence:
                        raise Failure("silent connection") from None
                    if patient and not answer and quiet > self._silence / 3:
                        answer = connection.ping()
                    continue
                record = None
            heard, answer = time.monotonic(), None
            yield record

    def delay(self, failure: Failure, attempt: int) -> float:
        if len(self._addresses) > 1:
            self._moves += 1
            self._turn_to(self._addresses[self._moves % len(self._addresses)])
            self._cursor = self._cursor and Cursor(self._cursor.time_us)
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
        reason = "too slow a reader" if stamp.error == "ConsumerTooSlow" else "server error"
        raise Failure(reason, cause=str(Problem(stamp.error, stamp.message or "")))
    time_us, sequence = stamp.time_us, stamp.cursor
    if stamp.payload and stamp.payload.time:
        time_us, sequence = to_microseconds(stamp.payload.time), stamp.payload.seq
    if time_us is None or not 0 < time_us < (time.time() + CLOCK_ERROR_SECONDS) * 1e6:
        return None
    return Cursor(time_us, sequence, 1)


def _was_read(at: Cursor, start: Cursor) -> bool:
    """A sequence number alone cannot tell: they start again when a server is replaced."""
    if at.time_us == start.time_us and start.ties:
        start.ties -= 1
        return True
    overtaken = at.sequence and start.sequence and at.sequence > start.sequence
    return at.time_us < start.time_us and not overtaken
