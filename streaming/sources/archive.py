"""The posts that an earlier run kept with `--keep-text`, in the order in which it took them."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError, StoreBusyError
from ...schemas.settings.input import InputSettings
from ...schemas.settings.store import StoreSettings
from ..store.files import Connection, connect, read_facts
from ..store.texts import cipher_of, read_archive
from .parts import Reading, Rereadable, first_cursor, printable, stored_cursors
from .validate import Draft, numbered


class Archive(Rereadable):
    def __init__(self, path: Path, settings: InputSettings) -> None:
        self._path, self._settings, self.key = path, settings, printable(path.resolve())
        with self._opened() as connection:
            facts = read_facts(connection)
            if "archive" not in facts:
                raise InputError(f"{path} was run without --keep-text, so it has no posts to read.")
            self._cipher = cipher_of(facts, path, StoreSettings())
        self._done, self._posts, self._which = 0, facts["posts"], facts["archive"]

    def read(self, positions: Mapping[str, str], among: int = 1) -> Reading:
        cursor = first_cursor(self._settings)
        cursor.checksum ^= self._which  # another database may have taken this one's name
        stored = stored_cursors(positions, self.key, 0)
        self._done = next((old.offset for old in stored if old.checksum == cursor.checksum), 0)
        with self._opened() as connection:
            for posts, cursor.offset in read_archive(connection, self._cipher, self._done):
                draft = Draft(numbered(f"{self.key}, post ", self._done))
                draft.posts.append(posts.append_column("record", [np.arange(len(posts))]))
                draft.receipt.positions[self.key], self._done = cursor.encode(), cursor.offset
                yield draft.finish(self._settings)

    def progress(self) -> tuple[int, int | None]:
        return self._done, self._posts

    @contextmanager
    def _opened(self) -> Iterator[Connection]:
        try:
            connection = connect(self._path, read_only=True)
        except StoreBusyError:
            raise InputError(
                f"{self._path} is in use. Stop its run, or read a copy from `hustings backup`."
            ) from None
        with closing(connection):
            yield connection
