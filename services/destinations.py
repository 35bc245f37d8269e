"""Checks on output paths, made before any work so that a slip costs neither time nor a file."""

import os
from pathlib import Path
from typing import Any

from ..models import archive
from ..schemas.errors import SettingsError


def check_destination(out: Path | str | None, *inputs: Any) -> None:
    """Refuse an output that has no writable folder or that would replace an input."""
    if out is None:
        return
    if not Path(out).parent.is_dir():
        raise SettingsError(f"Cannot write {out}: its folder does not exist. Create it first.")
    if not os.access(Path(out).resolve().parent, os.W_OK):
        raise SettingsError(f"Cannot write {out}: its folder is read-only. Choose another.")
    for paths in inputs:
        for path in paths if isinstance(paths, list | tuple) else [paths]:
            if isinstance(path, str | Path) and Path(path).resolve() == Path(out).resolve():
                raise SettingsError(f"Writing to {out} would replace it. Choose another name.")


def check_model_destination(out: Path | str | None, *inputs: Any) -> None:
    """A model's name has no fixed ending, so only its contents tell it from a database or posts."""
    check_destination(out, *inputs)
    if out is None or not Path(out).is_file():
        return
    if Path(out).stat().st_size and not archive.is_model(Path(out)):
        raise SettingsError(
            f"{out} is not a model, and writing one would replace it. Choose another name, or "
            "delete it first."
        )


def check_page_ending(out: Path | str | None) -> None:
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"The report is a web page. End {out} in .html.")
