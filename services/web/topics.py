"""The store's topics, as the API describes them."""

from typing import Any

from ...streaming.store.database import run
from ...streaming.store.files import Connection


def described(topic: dict[str, Any]) -> dict[str, Any]:
    """A row of the store's topics, with its words as a list."""
    return topic | {"words": topic["top_words"].split(", ") if topic["top_words"] else []}


def read_heirs(cursor: Connection) -> dict[int | None, int]:
    """What each merged topic is now part of. A view of such a topic shows its heir."""
    merges = run(cursor, "SELECT topic, merged_into FROM merged_topics")
    return dict(zip(*merges.to_pydict().values(), strict=True))
