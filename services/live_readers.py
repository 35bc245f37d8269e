"""The processes that read a live database, so that no query runs inside the run.

Between two checkpoints DuckDB overwrites nothing that it would need after a crash, so the file and
its log can be read as a crash would leave them. The run puts checkpoints off meanwhile. Should one
come all the same, the file's header changes, and the answer is withheld.

Requests are lines of JSON, and answers are frames. `Readers` is the run's side, and `main` theirs.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import duckdb
import psutil
import pyarrow as pa

from ..schemas.errors import HustingsError, StoreError
from ..schemas.settings.store import StoreSettings
from ..streaming.store.database import limits_of
from ..streaming.store.files import Connection, back_up, connect_unlocked, first_line, header
from ..streaming.store.reading import selecting

if TYPE_CHECKING:
    from ..streaming.scorer import Scorer

MOST_READERS = 3
READER_MB = 200  # what a reader needs besides DuckDB's share: Python, and the rows in hand
CHECK_SECONDS = 0.02
STOPPED = "The run stopped before it had answered. Try again."

Frame: TypeAlias = bytes | pa.Buffer
Stream = IO[bytes] | BufferedIOBase


class Readers:
    """A few at a time. One is kept for the next caller, since starting it takes half a second."""

    def __init__(self, scorer: "Scorer") -> None:
        self._scorer, self._limits = scorer, scorer.settings.store
        self._places, self._lock = threading.Semaphore(MOST_READERS), threading.Lock()
        self._spare: list[_ReaderProcess] = []
        self._lent: set[_ReaderProcess] = set()
        self._closed = False

    @contextmanager
    def lent(self, log_mb: int) -> Iterator["_ReaderProcess"]:
        if not self._places.acquire(timeout=self._limits.query_seconds):
            raise StoreError(f"The run is answering {MOST_READERS} others. Try again later.")
        with ExitStack() as stack:
            stack.callback(self._places.release)
            with self._scorer.exclusive():
                stack.callback(self._scorer.store.put_off_checkpoints(log_mb))
            with self._lock:
                if self._closed:
                    raise StoreError(STOPPED)
                db = self._scorer.store.path
                reader = self._spare.pop() if self._spare else _ReaderProcess(db, self._limits)
                self._lent.add(reader)
            stack.callback(self._take_back, reader)
            reader.release()  # wait for it to start, outside any query's time
            yield reader

    def _take_back(self, reader: "_ReaderProcess") -> None:
        fit = reader.release()
        with self._lock:
            self._lent.remove(reader)
            if fit and not self._spare and not self._closed:
                self._spare.append(reader)
            else:
                reader.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for reader in self._lent:
                reader.end(STOPPED)
            for reader in self._spare:
                reader.close()


class _ReaderProcess:
    def __init__(self, db: Path, limits: StoreSettings) -> None:
        self._limits, self._complaint, self._answering = limits, "", False
        self._spill = TemporaryDirectory(prefix="hustings-", ignore_cleanup_errors=True)
        # A quarter is left for what DuckDB does not count.
        config = json.dumps(
            limits_of(limits.memory_mb * 3 // 4) | {"temp_directory": self._spill.name}
        )
        command = [sys.executable, "-P", "-m", __name__, str(db), config]
        try:
            # In a session of its own, so that Ctrl-C reaches only the run.
            self._process: subprocess.Popen[Any] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise StoreError(f"The run cannot start a reader: {error.strerror}.") from None

    def frames(self, request: dict[str, Any]) -> Iterator[bytes]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        done, self._answering = threading.Event(), True
        if "sql" in request:
            threading.Thread(target=self._watch, args=[done], daemon=True).start()
        try:
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()
            yield from iter(lambda: receive(answers), b"")
        except StoreError:  # the reader's own word, after which it is fit for more
            self._answering = False
            raise
        except (OSError, EOFError):
            raise StoreError(self._complaint or "The query ended its reader. Try again.") from None
        finally:
            done.set()
        self._answering = False

    def _watch(self, done: threading.Event) -> None:
        """DuckDB's own limits do not reach inside a function such as `range` or `repeat`."""

        def stop(fault: str, key: str) -> None:
            self.end(f"The query {fault} for a live database. Narrow it, or raise store.{key}.")

        limits, deadline = self._limits, time.monotonic() + self._limits.query_seconds
        with suppress(psutil.Error):  # it has been ended
            while not done.wait(CHECK_SECONDS) and not self._complaint:
                if time.monotonic() > deadline:
                    stop(f"took over {limits.query_seconds:g} s", "query_seconds")
                elif self._memory_mb() > limits.memory_mb + READER_MB:
                    stop("needs too much memory", "memory_mb")

    def release(self) -> bool:
        """Have it let go of its snapshot. Returns whether it can serve another caller."""
        with suppress(StoreError, psutil.Error):
            if not self._answering:
                list(self.frames({"release": True}))
                return self._memory_mb() < READER_MB
        return False

    def _memory_mb(self) -> int:
        return int(psutil.Process(self._process.pid).memory_info().rss) >> 20

    def end(self, complaint: str) -> None:
        self._complaint = complaint
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._spill, self._process:
            self._process.kill()


def send(stream: Stream, frame: Frame, *, failed: bool = False) -> None:
    """A frame is its length, negative for an error message, and its bytes. An empty one ends."""
    stream.write((-len(frame) if failed else len(frame)).to_bytes(8, signed=True))
    stream.write(frame)
    stream.flush()


def receive(stream: Stream) -> bytes:
    prefix = stream.read(8)
    length = int.from_bytes(prefix, signed=True)
    frame = stream.read(abs(length))
    if len(prefix) < 8 or len(frame) < abs(length):
        raise EOFError
    if length < 0:
        raise StoreError(frame.decode())
    return frame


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


class Snapshot:
    """The database as of the first request, until one says `release`."""

    def __init__(self, db: Path, config: dict[str, Any]) -> None:
        self._db, self._config = db, config
        self._connection: Connection | None = None
        self._header = b""

    def answer(self, request: dict[str, Any]) -> Iterator[Frame]:
        if self._connection and ("sql" not in request or header(self._db) != self._header):
            self._connection.close()
            self._connection = None
        if self._connection is None:
            self._header = header(self._db)
        try:
            for frame in self._frames(request):
                self._check()
                yield frame
        except (StoreError, duckdb.Error, OSError) as error:
            self._check()
            raise StoreError(first_line(error)) from None
        if "sql" in request:
            self._check()

    def _frames(self, request: dict[str, Any]) -> Iterator[Frame]:
        if "backup" in request:
            back_up(self._db, Path(request["backup"]), self._check, **self._config)
        elif "sql" in request:
            self._connection = self._connection or connect_unlocked(self._db, **self._config)
            parameters = _unpacked(request["parameters"])
            with selecting(self._connection, request["sql"], parameters) as rows:
                yield rows.schema.serialize()
                yield from map(_serialised, rows)

    def _check(self) -> None:
        if header(self._db) != self._header:
            raise StoreError("The run has moved on too far while this was being read. Try again.")


def main(db: str, config: str) -> None:
    os.nice(10)
    settings = json.loads(config)
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(json.loads(line))
        shutil.rmtree(settings["temp_directory"], ignore_errors=True)
        os._exit(0)  # the run has gone, perhaps in the middle of a query

    threading.Thread(target=listen, daemon=True).start()
    # Whatever DuckDB prints must not come between the frames.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    snapshot = Snapshot(Path(db), settings)
    while True:
        try:
            for frame in snapshot.answer(requests.get()):
                send(answers, frame)
            send(answers, b"")
        except HustingsError as error:
            send(answers, str(error).encode(), failed=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
