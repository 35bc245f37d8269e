"""An operator's changes to a database, stopped or live."""

import logging
import re
from functools import partial
from pathlib import Path

from ..schemas.errors import InputError
from ..schemas.settings import Settings
from ..streaming.store import Store, removal, topics
from ..streaming.store.files import rewrite
from ..streaming.store.setup import checked_identity
from ..streaming.store.tally import Minutes
from .control import edit
from .querying import query

log = logging.getLogger(__name__)

_POLITICIAN = "SELECT author FROM politicians WHERE lower(author) = lower(ltrim(?, '@'))"
_LABELLED = "SELECT topic FROM topics WHERE lower(topic_label) = lower(?) ORDER BY topic"


def forget(author: str | int, db: Path | str, settings: Settings | None = None) -> int:
    """Remove a person and keep their later posts out. Returns how many posts were removed."""
    author, settings = _text(author, "author"), settings or Settings()
    removed: int = edit(db, "forget", partial(_forget_stored, settings), settings, author=author)
    if len(query(_POLITICIAN, db, [author])):
        log.warning("A politician's name and position belong to the model, and stay.")
    return removed


def _forget_stored(settings: Settings, store: Store, author: str) -> int:
    identities = store.facts["identities"]
    if identities == "none":
        raise InputError(
            f"{store.path} was run with --identities none, so it stores no one and there is "
            "nothing to remove. To keep someone out of a run, forget them while it is live."
        )
    identity = checked_identity(store, settings.updated(store={"identities": identities}))
    keys = removal.find_person(store, identity, author)
    removed = removal.forget(store, Minutes(store), identity, keys, author)
    store.close()
    rewrite(store.path)
    return removed


def rename(topic: int | str, label: str, db: Path | str) -> None:
    """Give a topic, named by its id or its present label, a label of your own."""
    topic, label = _topic_id(_text(topic, "topic"), db), _text(label, "label")
    edit(db, "rename", topics.rename, Settings(), topic=topic, label=label)


def _topic_id(topic: str, db: Path | str) -> int:
    if re.fullmatch("[0-9]{1,9}", topic):
        return int(topic)
    ids: list[int] = query(_LABELLED, db, [topic])["topic"].to_pylist()
    if not ids:
        raise InputError(f"No topic is labelled {topic!r}. The `topics` view lists them.")
    if len(ids) > 1:
        raise InputError(f"Several topics are labelled {topic!r}. Give one of the ids {ids}.")
    return ids[0]


def _text(given: object, role: str) -> str:
    """Checked here, since a failure inside a live run would stop it."""
    text = str(given).strip()
    if not text.lstrip("@") or not text.isprintable():
        raise InputError(f"The {role} is empty, or is not printable text. Type it again.")
    return text
