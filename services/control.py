"""Reaching a database, whether it is stopped or a run has it open: `reading` and `edit`.

A run listens on a loopback port. The port and a secret are in `<database>.live`, which only its
owner can read, so whoever may use that file may use the database.
"""

import hmac
import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..schemas.errors import HustingsError, StoreBusyError, StoreError
from ..schemas.files import owner_only
from ..schemas.settings import Settings
from ..streaming.store import Store
from ..streaming.store.files import Connection, busy, connect
from ..streaming.store.reading import selecting

if TYPE_CHECKING:
    from ..streaming.scorer import Scorer

LARGEST_REQUEST = 10_000_000  # bytes


Rows = AbstractContextManager[pa.RecordBatchReader]


@dataclass(frozen=True)
class Reader:
    rows: Callable[..., Rows]  # of one SELECT and its parameters, as they come

    def ask(self, sql: str, parameters: Sequence[Any] = ()) -> pa.Table:
        with self.rows(sql, parameters) as rows:
            return rows.read_all()


@contextmanager
def reading(db: Path | str) -> Iterator[Reader]:
    def of_run(sql: str, parameters: Sequence[Any] = ()) -> Rows:
        return _asking(Path(db), sql=sql, parameters=_packed(parameters))

    @contextmanager
    def of_file(sql: str, parameters: Sequence[Any] = ()) -> Iterator[pa.RecordBatchReader]:
        with closing(connection.cursor()) as cursor, selecting(cursor, sql, parameters) as rows:
            yield rows

    if (connection := _if_stopped(Path(db))) is None:
        yield Reader(of_run)
    else:
        with closing(connection):
            yield Reader(of_file)


def edit(
    db: Path | str, method: str, stopped: Callable[..., Any], settings: Settings, **arguments: Any
) -> Any:
    """Call this method of a live run's `Scorer`, or else `stopped(store, **arguments)`.

    The arguments and the result must suit JSON. An `InputError` leaves a run going.
    """
    if (connection := _if_stopped(Path(db))) is None:
        with _asking(Path(db), method=method, arguments=arguments) as answer:
            return json.loads(answer.read_all()[0][0].as_py())
    connection.close()
    with closing(Store(Path(db), settings.store)) as store:
        return stopped(store, **arguments)


def _if_stopped(db: Path) -> Connection | None:
    try:
        return connect(db, read_only=True)
    except StoreBusyError:
        return None


@contextmanager
def listening(scorer: "Scorer") -> Iterator[None]:
    secret = secrets.token_hex(32)

    class Handler(socketserver.StreamRequestHandler):
        timeout = scorer.settings.store.query_seconds

        def handle(self) -> None:
            with suppress(OSError):  # the caller has gone
                if hmac.compare_digest(self.rfile.read(len(secret)), secret.encode()):
                    _answer(scorer, json.loads(self.rfile.readline(LARGEST_REQUEST)), self.wfile)

    address = _address_file(scorer.store.path)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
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


@contextmanager
def _asking(db: Path, **request: Any) -> Iterator[pa.RecordBatchReader]:
    """The answer of the run that has this database open."""
    try:
        address = json.loads(_address_file(db.resolve()).read_text())
        connection = socket.create_connection(("127.0.0.1", address["port"]))
    except (OSError, ValueError):
        raise busy(db) from None
    with connection, connection.makefile("rb") as reply:
        connection.sendall(f"{address['secret']}{json.dumps(request)}\n".encode())
        schema = pa.ipc.read_schema(pa.py_buffer(_receive(reply)))
        frames = iter(lambda: _receive(reply), b"")
        yield pa.RecordBatchReader.from_batches(
            schema, (batch for frame in frames for batch in pa.ipc.open_stream(frame))
        )


def _answer(scorer: "Scorer", request: dict[str, Any], reply: BufferedIOBase) -> None:
    try:
        with _rows(scorer, request) as rows:
            _send(reply, rows.schema.serialize())
            for batch in rows:
                _send(reply, _serialised(batch))
        _send(reply, b"")
    except HustingsError as error:
        _send(reply, str(error).encode(), failed=True)


@contextmanager
def _rows(scorer: "Scorer", request: dict[str, Any]) -> Iterator[pa.RecordBatchReader]:
    match request:
        case {"method": method, "arguments": arguments}:
            yield pa.table(
                {"result": [json.dumps(getattr(scorer, method)(**arguments))]}
            ).to_reader()
        case _:
            parameters = _unpacked(request["parameters"])
            with (
                closing(scorer.store.cursor(stored_only=True)) as cursor,
                selecting(cursor, request["sql"], parameters, scorer.settings.store) as rows,
            ):
                yield rows


def _packed(parameters: Sequence[Any]) -> str:
    """A query's parameters as text, with their types intact."""
    row = pa.record_batch({str(place): [value] for place, value in enumerate(parameters)})
    return bytes(_serialised(row)).hex()


def _unpacked(parameters: str) -> list[Any]:
    row = pa.ipc.open_stream(bytes.fromhex(parameters)).read_all()
    return [column[0].as_py() for column in row.columns]


def _serialised(batch: pa.RecordBatch) -> pa.Buffer:
    with pa.ipc.new_stream(frame := pa.BufferOutputStream(), batch.schema) as writer:
        writer.write_batch(batch)
    return frame.getvalue()


def _send(reply: BufferedIOBase, frame: bytes | pa.Buffer, *, failed: bool = False) -> None:
    """A frame is its length, negative for an error message, and its bytes. An empty one ends."""
    reply.write((-len(frame) if failed else len(frame)).to_bytes(8, signed=True))
    reply.write(frame)


def _receive(reply: BufferedIOBase) -> bytes:
    with suppress(OSError):
        header = reply.read(8)
        length = int.from_bytes(header, signed=True)
        frame = reply.read(abs(length))
        if len(header) == 8 and len(frame) == abs(length):
            if length < 0:
                raise StoreError(frame.decode())
            return frame
    raise StoreError("The run stopped before it had answered. Try again.")


def _address_file(db: Path) -> Path:
    return db.with_name(db.name + ".live")
