"""The demo's files. It replaces only those that it wrote itself, and that have not changed."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...schemas.errors import SettingsError
from ...streaming.export import write_table
from .simulation import Election

MODEL, DATABASE = "demo.model", "demo.duckdb"
TABLES = (
    "posts.jsonl",
    "speeches.jsonl",
    "politicians.csv",
    "seeds.csv",
    "follows.csv",
    "truth.csv",
)
FILES = (*TABLES, MODEL, DATABASE, f"{DATABASE}.key", f"{DATABASE}.wal")
CHECKSUMS = ".hustings-demo"


@contextmanager
def demo_folder(out: Path | str | None) -> Iterator[Path]:
    """A folder that holds none of `FILES`: `out`, or else a temporary one."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="hustings-demo-") as temporary:
            yield Path(temporary)
        return
    folder = Path(out)
    try:
        _clear(folder)
    except OSError as error:
        raise SettingsError(f"Cannot use {folder}: {error.strerror}. Check --out.") from None
    try:
        yield folder
    finally:
        (folder / CHECKSUMS).write_text("".join(map(_checksum, _present(folder))))


def write_tables(election: Election, folder: Path) -> None:
    for name in TABLES:
        write_table(getattr(election, Path(name).stem), folder / name)


def _clear(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    record, present = folder / CHECKSUMS, _present(folder)
    ours = record.read_bytes() if record.exists() else b""
    for path in present:
        if path.is_symlink() or path.is_dir() or _checksum(path).encode() not in ours:
            raise SettingsError(
                f"{path} is not as an earlier demo left it, so it will not be replaced. Move it, "
                "or choose another --out."
            )
    record.write_text("")
    for path in present:
        path.unlink()


def _present(folder: Path) -> list[Path]:
    return [path for name in FILES if (path := folder / name).is_symlink() or path.exists()]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}\n"
