"""Files that some tools save beside the posts, and that complete them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...schemas.settings.input import InputSettings
from .formats import x_v2
from .json_faults import mended


def twin_of(path: Path, own: str, other: str) -> Path | None:
    """academictwitteR saves a page's posts in data_1.json, and its `includes` in users_1.json."""
    twin = path.match(f"{own}_*.json") and path.with_name(other + path.name.removeprefix(own))
    return twin if twin and twin.exists() else None


def included(path: Path) -> Any:
    with suppress(OSError, ValueError):
        if users := twin_of(path, "data", "users"):
            return x_v2.by_id(msgspec.json.decode(mended(users.read_bytes()), type=x_v2.Includes))
    return None


def with_owner(path: Path, settings: InputSettings) -> InputSettings:
    """X's archive of an account names the author once, in a file beside the posts."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if path.suffix == ".js":
            listed = path.with_name("account.js").read_bytes().partition(b"=")[2]
            account = msgspec.json.decode(listed)[0]["account"]
            owner = {"author": account["accountId"], "handle": account["username"], "platform": "x"}
            return settings.model_copy(update={"assume": owner | settings.assume})
    return settings
