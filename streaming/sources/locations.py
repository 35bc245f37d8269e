"""Finding the files that a location names, and opening each with its reader."""

import glob
import logging
import os
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .companions import twin_of, with_owner
from .decoding import PARQUET
from .files import TextFile
from .parts import Part
from .pipe import Pipe
from .tables import ParquetFile

ENDINGS = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".sse"}
COMPRESSED = {".gz", ".zst", ".bz2", ".xz"}
log = logging.getLogger(__name__)


def find_files(location: str, required: bool = True) -> list[Path]:
    """A file, the data files in a folder and below it, or a glob's matches; sorted by name."""
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (leaves an unknown ~name alone)
    if os.path.exists(path):  # noqa: PTH110 (never raises)
        matches = [path]
    else:
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = [
        file
        for match in matches
        for file in (_within(match, required) if match.is_dir() else [match])
        if not twin_of(file, "users", "data")
    ]
    if files or not required:
        return files
    if matches:
        raise InputError(f"{location} holds no JSON, CSV or Parquet file. Name the files instead.")
    raise InputError(f"There is no file {location}. Check the path.")


def _within(folder: Path, warn: bool) -> list[Path]:
    files: list[Path] = []
    others: list[Path] = []
    for path in sorted(folder.rglob("*")):
        name = path.stem if path.suffix.lower() in COMPRESSED else path.name
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if not hidden and path.is_file():
            (files if Path(name).suffix.lower() in ENDINGS else others).append(path)
    if warn and files and others:
        log.warning(
            "Left out for not ending like data: %s%s. To read such files, name them or use a glob.",
            others[0],
            f" and {len(others) - 1:,} more" * (len(others) > 1),
        )
    return files


def open_file(path: Path, settings: InputSettings, text: type[TextFile] = TextFile) -> Part:
    try:
        if not path.is_file():
            return Pipe(path.open("rb", buffering=0), str(path), settings)
        with path.open("rb") as file:
            head = file.read(12)
        if head[8:] == b"DUCK":
            from .archive import Archive

            return Archive(path, settings)
        settings = with_owner(path, settings)
        return (ParquetFile if head.startswith(PARQUET) else text)(path, settings)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
