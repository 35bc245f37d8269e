"""An operator's changes to a database, stopped or live."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..schemas.errors import InputError, StoreBusyError
from ..schemas.settings import Settings
from ..streaming.store import Store, forgetting, topics
from ..streaming.store.files import connect
from ..streaming.store.minutes import Minutes
from ..streaming.store.rewriting import rewrite
from ..streaming.store.setup import checked_identity
from .control import asking


def forget(author: str | int, db: Path | str, settings: Settings | None = None) -> int:
    """Remove a person and keep their later posts out. Returns how many posts were removed."""
    author, settings = _text(author, "author"), settings or Settings()
    try:
        with _opened(Path(db), settings) as store:
            as_stored = settings.updated(store={"identities": store.facts["identities"]})
            keys = forgetting.find_person(store, checked_identity(store, as_stored), author)
            removed = forgetting.forget(store, Minutes(store), keys, author)
    except StoreBusyError:
        with asking(Path(db), forget=author) as answer:
            return int(answer.read_all()["posts"][0].as_py())
    rewrite(Path(db))
    return removed


def rename(topic: int, label: str, db: Path | str) -> None:
    """Give a topic a label of your own, in place of the one made from its words."""
    topic, label = int(topic), _text(label, "label")
    try:
        with _opened(Path(db), Settings()) as store:
            topics.rename(store, topic, label)
    except StoreBusyError:
        with asking(Path(db), rename=topic, label=label) as answer:
            answer.read_all()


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
