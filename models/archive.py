"""The model file: a NumPy archive of plain arrays under a JSON header. It holds no code."""

import hashlib
import io
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..schemas.arrays import Array
from ..schemas.errors import ModelError

Contents = dict[str, Any]  # dotted names; each value is an array, or something that JSON can hold


def _to_format_2(contents: Contents) -> Contents:
    """Format 1 kept the topics' strings in arrays, and had older rules for text."""
    older = {"detect_foreign": False, "keep_initials": False}
    contents = contents | {"text": contents["text"] | older}
    if "topics.sizes" in contents:  # its starter seeds were known by how many each topic had
        sizes = zlib.crc32(str(contents["topics.sizes"].tolist()).encode())
        contents["topics.starter"] = sizes in (700218486, 3117568230, 3945927051)
    strings = ("topics.method", "topics.labels", "topics.words")
    return contents | {name: contents[name].tolist() for name in strings if name in contents}


# From each format to the next. A step never changes once the format that it makes is released.
MIGRATIONS: tuple[Callable[[Contents], Contents], ...] = (_to_format_2,)
VERSION = len(MIGRATIONS) + 1


def digest(contents: Contents) -> str:
    """Format 1's files are sealed with this, so it cannot change."""
    hashed = hashlib.sha256()
    for name, array in sorted(_arrays(contents).items()):
        hashed.update(f"{name} {array.dtype.str} {array.shape}".encode())
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:16]


def to_bytes(contents: Contents) -> bytes:
    contents, file = contents | {"hustings_model": VERSION}, io.BytesIO()
    np.savez(file, allow_pickle=False, **_arrays(contents | {"seal": digest(contents)}))
    return file.getvalue()


def bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. `hustings fit` makes one."
        ) from None


def read(path: Path, data: bytes) -> Contents:
    """The contents in today's format; an older one is migrated. The path is for messages."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data)) as archive:
            arrays = dict(archive)
        contents: Contents = json.loads(arrays.pop("header").tobytes()) | arrays
        version = contents["hustings_model"]
        if version > VERSION:
            raise ModelError(
                f"{path} is in model format {version}, and this Hustings reads formats up to "
                f"{VERSION}. Upgrade Hustings, or fit the model again."
            )
        # Kernels trust the arrays' shapes, so a file that was altered must not reach them.
        seal = "fingerprint" if version == 1 else "seal"
        if contents[seal] != digest({name: contents[name] for name in contents.keys() - {seal}}):
            raise damaged(path)
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, OSError, BadZipFile):
        raise damaged(path) from None
    for migrate in MIGRATIONS[version - 1 :]:
        contents = migrate(contents)
    return contents


def is_model(path: Path) -> bool:
    """Whether it looks like a model file of any format."""
    try:
        with ZipFile(path) as archive:
            return "header.npy" in archive.namelist()
    except (OSError, BadZipFile):
        return False


def damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is not a Hustings model, or is damaged. `hustings fit` makes one.")


def _arrays(contents: Contents) -> dict[str, Array]:
    arrays = {name: value for name, value in contents.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in contents.items() if name not in arrays}
    header = json.dumps(plain, sort_keys=True, allow_nan=False)
    return {"header": np.frombuffer(header.encode(), np.uint8)} | arrays
