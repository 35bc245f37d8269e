"""Lets DuckDB read a file that a run has locked: it locks only the files that it opens itself."""

import io
import os
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem


class UnlockedFiles(AbstractFileSystem):  # type: ignore[misc]
    """It has no way to write or remove a file."""

    protocol = "unlocked"

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        file = Path(self._strip_protocol(path))
        kind = "directory" if file.is_dir() else "file"
        return {"name": path, "size": file.stat().st_size, "type": kind}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(Path(self._strip_protocol(path)).stat().st_mtime, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> "SharedFile":
        return SharedFile(self._strip_protocol(path))


class SharedFile(io.FileIO):
    """Each thread has its own position.

    DuckDB's threads share one file, and seek and read in two steps. With one position, a thread
    would now and then get another's block, whose checksum is just as good.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path, "r")
        self._positions: dict[int, int] = {}  # a `threading.local` does not outlast a callback

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        assert whence == os.SEEK_SET
        self._positions[threading.get_ident()] = position
        return position

    def read(self, size: int | None = -1, /) -> bytes:
        assert size is not None
        data = os.pread(self.fileno(), size, self.tell())
        self.seek(self.tell() + len(data))
        return data
