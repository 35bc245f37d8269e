"""Files that grow, are rotated, or appear while Hustings runs."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .files import find_files, open_file
from .parts import Reading

log = logging.getLogger(__name__)
RESCAN_SECONDS = 0.5
OPEN_FILES = 64


class Watched:
    """The files that changed last are kept open. Any other is reopened when it changes."""

    live = True

    def __init__(self, locations: list[str], settings: InputSettings) -> None:
        self._locations = locations
        self._settings = settings
        self._positions: dict[str, str] = {}
        self._open: dict[int, Reading] = {}  # by inode, which a renamed file keeps
        self._seen: dict[Path, tuple[int, int, int]] = {}
        self._warned: set[str] = set()
        for location in locations:
            for path in find_files(location, required=not Path(location).is_dir()):
                open_file(path, settings)

    def read(self, positions: Mapping[str, str]) -> Reading:
        self._positions, self._seen = dict(positions), {}
        try:
            while True:
                for path, inode in self._changed():
                    if len(self._open) >= OPEN_FILES:
                        self._open.pop(next(iter(self._open))).close()
                    self._open[inode] = self._reading(path)
                    yield from self._caught_up(inode)
                rescan = time.monotonic() + RESCAN_SECONDS
                while time.monotonic() < rescan:
                    for inode in list(self._open):
                        yield from self._caught_up(inode)
                    yield None
        finally:
            while self._open:
                self._open.popitem()[1].close()

    def _changed(self) -> Iterator[tuple[Path, int]]:
        for location in self._locations:
            for path in find_files(location, required=False):
                with suppress(OSError):  # it has gone again
                    stat = path.stat()
                    state = stat.st_ino, stat.st_size, stat.st_mtime_ns
                    if stat.st_ino not in self._open and self._seen.get(path) != state:
                        self._seen[path] = state
                        yield path, stat.st_ino

    def _reading(self, path: Path) -> Reading:
        """One unreadable or half-written file does not stop the others. It is tried again."""
        try:
            yield from open_file(path, self._settings).read(self._positions)
        except InputError as error:
            if str(error) not in self._warned:
                self._warned.add(str(error))
                log.warning("%s", error)

    def _caught_up(self, inode: int) -> Reading:
        reading = self._open.pop(inode)
        try:
            for batch in reading:
                if batch is None:
                    self._open[inode] = reading
                    return
                # The second entry outlives a new file under the same name.
                for key, cursor in batch.receipt.positions.items():
                    self._positions |= {key: cursor, str(inode): cursor}
                yield batch
        except GeneratorExit:
            reading.close()
            raise

    def progress(self) -> tuple[int, int | None]:
        return 0, None
