"""Checks on output paths, made before any work so that a slip costs neither time nor a file."""

import codecs
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..models import archive
from ..schemas.errors import InputError, SettingsError
from ..schemas.settings.input import InputSettings

LISTS = [
    ("text",),
    ("author", "party"),
    ("author", "reference"),
    ("handle", "author"),
    ("follower", "followed"),
]
# What tells a result from a list of politicians.
RESULTS = [{"ideology", "se"}, {"ideology", "terms"}, {"party", "probability"}]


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


def check_table_destination(out: Path | str, db: Path | str | None) -> None:
    """Inputs have the natural names for exports, and the database holds no text to restore them."""
    check_not_a_source(out, db)
    check_not_an_input(out)


def check_not_a_source(out: Path | str, db: Path | str | None) -> None:
    if db and Path(out).is_file():
        from ..streaming.results.overview import read_sources
        from .control import reading

        with reading(db) as reader:
            if str(Path(out).resolve()) in read_sources(reader.ask):
                raise _would_be_lost(out)


def check_not_an_input(out: Path | str, columns: Sequence[str] = ()) -> None:
    """Refuse a file that the readers would take, unless it is a result or has these columns."""
    if not (path := Path(out)).is_file():
        return
    from ..streaming.sources.files import open_file
    from ..streaming.sources.lists import header_with

    for required in LISTS:
        if header := header_with(path, *required):
            is_result = header == [*columns] or any(marks <= {*header} for marks in RESULTS)
            if "text" in required or not is_result:
                raise _would_be_lost(out)
    with suppress(InputError):
        if getattr(open_file(path, InputSettings(dates="dmy")), "formats", None):
            raise _would_be_lost(out)
    with path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # no result is in UTF-16
            raise _would_be_lost(out)


def _would_be_lost(out: Path | str) -> SettingsError:
    return SettingsError(f"{out} looks like an input, and would be lost. Choose another --out.")


def check_page_ending(out: Path | str | None) -> None:
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"The report is a web page. End {out} in .html.")
