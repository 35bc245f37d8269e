"""How people and posts are named once they are inside Hustings."""

import binascii
import hashlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..models.accounts import caseless
from ..models.compiled.siphash import siphash
from ..models.compiled.strings import string_buffers
from ..schemas.arrays import Keys
from ..schemas.batches import NO_ONE
from ..schemas.errors import SettingsError, StoreError
from ..schemas.files import owner_only
from ..schemas.settings.store import Identities, StoreSettings

SHORTEST_SECRET = 16
NONCE_BYTES = 12


class Cipher:
    """AES-GCM, with a random nonce before each message."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, data: bytes) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, data, None)

    def open(self, sealed: bytes | memoryview) -> bytes:
        try:
            return self._aes.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)
        except InvalidTag:
            raise StoreError(
                "The posts' stored words cannot be read with this key. Restore the database's key "
                "file or HUSTINGS_KEY."
            ) from None


@dataclass(frozen=True)
class Identity:
    """Turns accounts and post ids into 64-bit keys, and says which names may be stored."""

    mode: Identities
    key: bytes = field(default=bytes(16), repr=False)

    @classmethod
    def load(cls, settings: StoreSettings, db: Path | None, *, create: bool = False) -> "Identity":
        """Take the secret from `HUSTINGS_KEY` or the key file; `create` may write a new file."""
        if settings.identities == "keep":
            return cls("keep")
        secret = os.environ.get("HUSTINGS_KEY", "").strip().encode()
        if not secret and (path := key_path(settings, db)):
            secret = _read_secret(path, create)
        if len(secret) < SHORTEST_SECRET:
            raise SettingsError(
                f"The pseudonym key needs at least {SHORTEST_SECRET} characters. Give the same "
                "random secret to every process, in HUSTINGS_KEY or in the file store.key_file."
            )
        return cls(settings.identities, hashlib.blake2b(secret, digest_size=16).digest())

    @property
    def check(self) -> str:
        """Tells two keys apart without revealing either."""
        return hashlib.blake2b(self.mode.encode(), key=self.key, digest_size=8).hexdigest()

    @property
    def cipher(self) -> Cipher:
        """For posts' stored words. Under `keep` there is no secret, so it hides nothing."""
        return Cipher(hashlib.blake2b(b"words", key=self.key, digest_size=32).digest())

    def author_keys(self, accounts: pa.Array | pa.ChunkedArray) -> Keys:
        return self._account_keys(caseless(accounts))

    def author_columns(self, accounts: pa.ChunkedArray) -> dict[str, Keys]:
        """`author`, and if format 1 may have had another key for any of them, `author_1` too.

        It folded only the letters A to Z, and a database that began so must keep its pseudonyms.
        """
        folded = caseless(accounts)
        spellings = {"author": folded} | ({} if folded is accounts else {"author_1": accounts})
        return {name: self._account_keys(given) for name, given in spellings.items()}

    def _account_keys(self, accounts: pa.Array | pa.ChunkedArray) -> Keys:
        keys = siphash(accounts, self.key, accounts=True)
        keys[np.diff(string_buffers(accounts)[1]) == 0] = NO_ONE
        return keys

    def post_keys(self, ids: pa.Array | pa.ChunkedArray) -> Keys:
        return siphash(ids, self.key)

    def stored(self, names: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Accounts or post ids, if they may be stored. A post's id leads to its author."""
        return names if self.mode == "keep" else pa.nulls(len(names), pa.string())


def pseudonyms(keys: Keys) -> pa.Array:
    """Keys as the database's views show them: 16 hexadecimal digits."""
    digits = binascii.hexlify(keys.astype(">u8").tobytes())
    offsets = np.arange(len(keys) + 1, dtype=np.int32) * 16
    return pa.StringArray.from_buffers(len(keys), pa.py_buffer(offsets), pa.py_buffer(digits))


def key_path(settings: StoreSettings, db: Path | None) -> Path | None:
    return settings.key_file or (db and db.with_name(db.name + ".key"))


def _read_secret(path: Path, create: bool) -> bytes:
    try:
        if create and not (path.exists() and path.stat().st_size):
            with open(path, "w", opener=owner_only) as file:
                print(secrets.token_hex(32), file=file, flush=True)
                os.fsync(file.fileno())
        return path.read_bytes().strip()
    except OSError as error:
        raise SettingsError(
            f"Cannot use the pseudonym key {path}: {error.strerror}. Put the file back, name it in "
            "store.key_file, or set HUSTINGS_KEY to its contents."
        ) from None
