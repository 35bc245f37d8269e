"""Files that grow, are rotated, or appear while Hustings runs."""

from collections.abc import Mapping
from pathlib import Path

from ...schemas.settings.input import InputSettings
from .base import Reading
from .paths import find_files, open_file

RESCAN_SECONDS = 1.0


class Watched:
    """Each file that has changed is read on to its end, and kept open while it keeps changing."""

    live = True

    def __init__(self, locations: list[str], settings: InputSettings) -> None:
        self._locations = locations
        self._settings = settings
        for location in locations:
            for path in find_files(location, required=not Path(location).is_dir()):
                open_file(path, settings)

    def read(self, positions: Mapping[str, str]) -> Reading:
        yield None

    def progress(self) -> tuple[int, int | None]:
        return 0, None
