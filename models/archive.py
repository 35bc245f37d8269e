"""The model file: a NumPy archive of plain arrays under a JSON header. It holds no code."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from ..schemas.arrays import Array
from ..schemas.errors import ModelError
from ..schemas.files import replacing

VERSION = 1

Record = TypeVar("Record")
Contents = dict[str, Any]  # dotted names; each value is an array, or something that JSON can hold


def flatten(record: Any, prefix: str) -> Contents:
    """A dataclass's fields, and those of the dataclasses inside it."""
    contents: Contents = {}
    for field in dataclasses.fields(record):
        name, value = f"{prefix}.{field.name}", getattr(record, field.name)
        contents |= flatten(value, name) if dataclasses.is_dataclass(value) else {name: value}
    return contents


def section(contents: Contents, prefix: str) -> Contents:
    inside = (name for name in contents if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): contents[name] for name in inside}


def rebuild(kind: type[Record], contents: Contents) -> Record:
    return kind(
        **{
            name: rebuild(hint, section(contents, name))
            if isinstance(hint, type) and dataclasses.is_dataclass(hint)
            else contents[name]
            for name, hint in get_type_hints(kind).items()
        }
    )


def fingerprint(contents: Contents) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(_arrays(contents).items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def _arrays(contents: Contents) -> Mapping[str, Array]:
    arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in contents.items() if name not in arrays}
    header = json.dumps({"hustings_model": VERSION} | plain, sort_keys=True, allow_nan=False)
    return {"header": np.frombuffer(header.encode(), np.uint8)} | arrays


def write(contents: Contents, path: Path) -> None:
    """The path holds the old file or the whole new one, never a part."""
    seal = {"fingerprint": fingerprint(contents)}
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **_arrays(contents | seal))


def is_model(path: Path) -> bool:
    """Whether it looks like a model file of any format."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "header.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def read(path: Path) -> Contents:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        header: Contents = json.loads(arrays.pop("header").tobytes())
        version = header.pop("hustings_model")
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. `hustings fit` makes one."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile):
        raise damaged(path) from None
    if version != VERSION:
        raise ModelError(
            f"{path} is in model format {version}, and this Hustings reads format {VERSION}. "
            "Upgrade Hustings, or fit the model again."
        )
    # Kernels trust the arrays' shapes, so a file that was altered must not reach them.
    seal = header.pop("fingerprint", None)
    if seal != fingerprint(header | arrays):
        raise damaged(path)
    return header | arrays | {"fingerprint": seal}


def damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is not a Hustings model, or is damaged. `hustings fit` makes one.")
