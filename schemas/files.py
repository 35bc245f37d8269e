"""Files that are written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .errors import SettingsError


def owner_only(name: str, flags: int) -> int:
    """An `opener` for `open`: a new file can be read by its owner alone."""
    return os.open(name, flags, 0o600)


@contextmanager
def replacing(path: Path | str, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is written whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb", opener=owner_only if private else None) as file:
            if target.exists() and not private:  # a file that was private stays so
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror or error}. Check --out."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
