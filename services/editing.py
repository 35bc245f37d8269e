"""An operator's changes to a database, stopped or live."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..schemas.errors import InputError, StoreBusyError
from ..schemas.settings import Settings
from ..streaming.store import Store, removal, topics
from ..streaming.store.files import connect, rewrite
from ..streaming.store.setup import checked_identity
from ..streaming.store.tally import Minutes
from .control import asking
from .querying import query

log = logging.getLogger(__name__)

_POLITICIAN = "SELECT author FROM politicians WHERE lower(author) = lower(ltrim(?, '@'))"
_LABELLED = "SELECT topic FROM topics WHERE lower(topic_label) = lower(?) ORDER BY topic"


def forget(author: str | int, db: Path | str, settings: Settings | None = None) -> int:
    """Remove a person and keep their later posts out. Returns how many posts were removed."""
    author, db = _text(author, "author"), Path(db)
    try:
        removed = _forget_stored(author, db, settings or Settings())
    except StoreBusyError:
        with asking(db, forget=author) as answer:
            removed = answer.read_all()["posts"][0].as_py()
    else:
        rewrite(db)
    if len(query(_POLITICIAN, db, [author])):
        log.warning("A politician's name and position belong to the model, and stay.")
    return removed


def _forget_stored(author: str, db: Path, settings: Settings) -> int:
    with _opened(db, settings) as store:
        identities = store.facts["identities"]
        if identities == "none":
            raise InputError(
                f"{db} was run with --identities none, so it stores no one and there is nothing "
                "to remove. To keep someone out of a run, forget them while it is live."
            )
        identity = checked_identity(store, settings.updated(store={"identities": identities}))
        keys = removal.find_person(store, identity, author)
        return removal.forget(store, Minutes(store), keys, author)


def rename(topic: int | str, label: str, db: Path | str) -> None:
    """Give a topic, named by its id or its present label, a label of your own."""
    topic, label = _topic_id(_text(topic, "topic"), db), _text(label, "label")
    try:
        with _opened(Path(db), Settings()) as store:
            topics.rename(store, topic, label)
    except StoreBusyError:
        with asking(Path(db), rename=topic, label=label) as answer:
            answer.read_all()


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


@contextmanager
def _opened(db: Path, settings: Settings) -> Iterator[Store]:
    connect(db, read_only=True).close()  # refuses a missing database, which `Store` would create
    with closing(Store(db, settings.store)) as store:
        yield store
