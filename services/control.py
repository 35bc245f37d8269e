"""Reaching a database, whether it is stopped or a run has it open: `reading`, `edit` and `copy`.

A run listens on a loopback port. The port and a secret are in `<database>.live`, which only its
owner can read, so whoever may use that file may use the database. The run makes edits itself, and
passes queries on to processes of `live_readers.py`, which it can end.
"""

import hmac
import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..schemas.errors import HustingsError, StoreBusyError, StoreError
from ..schemas.files import owner_only
from ..schemas.settings import Settings
from ..schemas.settings.store import StoreSettings
from ..streaming.store import Store
from ..streaming.store.database import limits_of
from ..streaming.store.files import Connection, back_up, busy, connect
from ..streaming.store.reading import selecting
from .live_readers import STOPPED, Readers, Stream, packed, receive, send

if TYPE_CHECKING:
    from ..streaming.scorer import Scorer

LARGEST_REQUEST = 10_000_000  # bytes
# How long the log may grow before a checkpoint comes, although someone is reading.
QUERY_LOG_MB, BACKUP_LOG_MB = 256, 4096


@dataclass(frozen=True)
class Reader:
    # The rows of one SELECT and its parameters, as they come.
    rows: Callable[..., AbstractContextManager[pa.RecordBatchReader]]

    def ask(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        with self.rows(sql, parameters) as rows:
            return rows.read_all()


@contextmanager
def reading(db: Path | str) -> Iterator[Reader]:
    """Queries that follow one another see the same commit."""
    with _reached(Path(db)) as reached:
        if isinstance(reached, _Run):
            yield Reader(reached.rows)
        else:
            yield Reader(lambda *query: _of_file(reached, *query))


def edit(
    db: Path | str, method: str, stopped: Callable[..., Any], settings: Settings, **arguments: Any
) -> Any:
    """Call this method of a live run's `Scorer`, or else `stopped(store, **arguments)`.

    The arguments and the result must suit JSON. An `InputError` leaves a run going.
    """
    with _reached(Path(db)) as reached:
        if isinstance(reached, _Run):
            (result,) = reached.frames(method=method, arguments=arguments)
            return json.loads(result)
    with closing(Store(Path(db), settings.store)) as store:
        return stopped(store, **arguments)


def consult(db: Path | str, method: str, stopped: Callable[..., Any], **arguments: Any) -> Any:
    """As `edit`, for a reader that is more than SQL: `stopped` gets a read-only connection."""
    with _reached(Path(db)) as reached:
        if isinstance(reached, _Run):
            (result,) = reached.frames(method=method, arguments=arguments)
            return json.loads(result)
        return stopped(reached, **arguments)


def copy(db: Path, out: Path, settings: StoreSettings) -> None:
    with _reached(db) as reached:
        if isinstance(reached, _Run):
            list(reached.frames(backup=str(out.resolve())))
        else:  # this connection keeps a run out meanwhile
            back_up(db, out, lambda: None, **limits_of(settings.memory_mb), locked=True)


def _reached(db: Path) -> "closing[Connection] | closing[_Run]":
    try:
        return closing(connect(db, read_only=True))
    except StoreBusyError:
        return closing(_Run(db))


@contextmanager
def _of_file(connection: Connection, *query: Any) -> Iterator[pa.RecordBatchReader]:
    with closing(connection.cursor()) as cursor, selecting(cursor, *query) as rows:
        yield rows


class _Run:
    """The caller's end."""

    def __init__(self, db: Path) -> None:
        self._db, self._lines = db, ExitStack()
        self._free: list[Stream] = []  # lines whose last answer has been read whole

    @contextmanager
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[pa.RecordBatchReader]:
        frames = self.frames(sql=sql, parameters=packed(parameters))
        schema = pa.ipc.read_schema(pa.py_buffer(next(frames)))
        yield pa.RecordBatchReader.from_batches(
            schema, (batch for frame in frames for batch in pa.ipc.open_stream(frame))
        )

    def frames(self, **request: Any) -> Iterator[bytes]:
        line = self._free.pop() if self._free else self._call()
        try:
            line.write(json.dumps(request).encode() + b"\n")
            line.flush()
            yield from iter(lambda: receive(line), b"")
        except (OSError, EOFError):
            raise StoreError(STOPPED) from None
        self._free.append(line)

    def _call(self) -> Any:
        try:
            address = json.loads(_address_file(self._db.resolve()).read_text())
            connection = socket.create_connection(("127.0.0.1", address["port"]))
        except (OSError, ValueError):
            raise busy(self._db) from None
        line = self._lines.enter_context(self._lines.enter_context(connection).makefile("rwb"))
        line.write(address["secret"].encode())
        return line

    def close(self) -> None:
        with suppress(OSError):
            self._lines.close()


@contextmanager
def listening(scorer: "Scorer") -> Iterator[None]:
    """The run's end."""
    secret, readers = secrets.token_hex(32), Readers(scorer)

    class Handler(socketserver.StreamRequestHandler):
        timeout = scorer.settings.store.query_seconds
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(OSError):  # the caller has gone
                if hmac.compare_digest(self.rfile.read(len(secret)), secret.encode()):
                    try:
                        _answer(scorer, readers, self._requests(), self.wfile)
                    except HustingsError as error:
                        send(self.wfile, str(error).encode(), failed=True)

        def _requests(self) -> Iterator[dict[str, Any]]:
            while True:
                self.connection.settimeout(None)  # a report thinks between its queries
                if not (line := self.rfile.readline(LARGEST_REQUEST)).endswith(b"\n"):
                    return
                self.connection.settimeout(self.timeout)
                yield json.loads(line)

    address = _address_file(scorer.store.path)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server, closing(readers):
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            address.unlink(missing_ok=True)
            with open(address, "x", opener=owner_only) as file:
                json.dump({"port": server.server_address[1], "secret": secret}, file)
            yield
        finally:
            server.shutdown()
            address.unlink(missing_ok=True)


def _answer(
    scorer: "Scorer", readers: Readers, requests: Iterator[dict[str, Any]], reply: Stream
) -> None:
    with ExitStack() as stack:
        reader = None
        for request in requests:
            if "method" in request:
                result = getattr(scorer, request["method"])(**request["arguments"])
                send(reply, json.dumps(result).encode())
            else:
                log_mb = BACKUP_LOG_MB if "backup" in request else QUERY_LOG_MB
                reader = reader or stack.enter_context(readers.lent(log_mb))
                for frame in reader.frames(request):
                    send(reply, frame)
            send(reply, b"")


def _address_file(db: Path) -> Path:
    return db.with_name(db.name + ".live")
