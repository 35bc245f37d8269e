"""Posts as they came, encrypted: politicians' to quote, and under `--keep-text` everyone's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...schemas.arrays import Bools, Ints
from ...schemas.batches import POSTS
from ...schemas.errors import SettingsError
from ...schemas.settings.store import StoreSettings
from ..identity import Cipher, Identity
from .blocks import Block, Blocks, read_blocks
from .database import Store
from .files import Connection

QUOTABLE, ARCHIVE = "texts", "archive"  # kinds of block


class StoredTexts:
    def __init__(self, store: Store, cipher: Cipher, keep_text: bool) -> None:
        self._blocks = Blocks(store, cipher, ARCHIVE if keep_text else QUOTABLE)
        self._keep_text, self._pending = keep_text, list[Block]()

    def add(self, originals: pa.Table, serials: Ints, by_politician: Bools) -> None:
        block = Block(originals.append_column("serial", [serials]))
        if self._keep_text:
            self._pending.append(block)
        elif by_politician.any():
            self._pending.append(block.filter(by_politician))

    def write(self) -> None:
        self._blocks.append(self._pending)
        self._pending = []


def read_text(connection: Connection, cipher: Cipher, serial: int) -> str | None:
    for kind in (QUOTABLE, ARCHIVE):
        for block in read_blocks(connection, cipher, kind, f"serial = {serial:d}"):
            return str(block.posts["text"][0].as_py())
    return None


def read_archive(
    connection: Connection, cipher: Cipher, first: int
) -> Iterator[tuple[pa.Table, int]]:
    """The kept posts from this serial on, in order of arrival, and the serial after each lot."""
    for block in read_blocks(connection, cipher, ARCHIVE, f"serial >= {first:d}"):
        yield block.posts.select(POSTS.names), int(block.serials[-1]) + 1


def cipher_of(facts: dict[str, Any], path: Path, settings: StoreSettings) -> Cipher:
    """For a reader of a stopped database. Raises a `SettingsError` if its key is not at hand."""
    mode = "keep" if facts["identities"] == "none" else facts["identities"]  # it stored no block
    identity = Identity.load(settings.model_copy(update={"identities": mode}), path.resolve())
    if mode == "pseudonyms" and identity.check != facts["key_check"]:
        raise SettingsError(
            f"{path.name} was written with another key. Restore its key file or HUSTINGS_KEY."
        )
    return identity.cipher
