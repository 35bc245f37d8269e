"""How `query`, `export`, `forget` and `rename` reach a database that a run has open.

The run listens on a loopback port. The port and a secret are in `<database>.live`, which only
its owner can read, so whoever may use that file may use the database.
"""

import hmac
import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..schemas.errors import HustingsError, StoreError
from ..schemas.files import owner_only
from ..streaming.store.files import busy
from ..streaming.store.reading import selecting

if TYPE_CHECKING:
    from ..streaming.scorer import Scorer

LARGEST_REQUEST = 10_000_000  # bytes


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
def asking(db: Path, **request: Any) -> Iterator[pa.RecordBatchReader]:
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
        case {"forget": author}:
            yield pa.table({"posts": [scorer.forget(author)]}).to_reader()
        case {"rename": topic, "label": label}:
            scorer.rename(topic, label)
            yield pa.table({}).to_reader()
        case _:
            parameters = _unpacked(request["parameters"])
            with (
                closing(scorer.store.cursor(stored_only=True)) as cursor,
                selecting(cursor, request["sql"], parameters, scorer.settings.store) as rows,
            ):
                yield rows


def packed(parameters: Sequence[Any]) -> str:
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
