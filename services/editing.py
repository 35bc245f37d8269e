"""What an operator does to a database, stopped or live."""

import logging
import re
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ..models.model import Model
from ..schemas.api import TopicEdit
from ..schemas.errors import InputError, SettingsError, StoreError
from ..schemas.settings import Settings
from ..streaming.results.sql import asking
from ..streaming.store import Store, edits, forgetting
from ..streaming.store.editions import first_and_present, required_model
from ..streaming.store.files import connect, read_facts
from ..streaming.store.setup import checked_identity
from .control import copy, edit
from .destinations import check_destination
from .querying import query

log = logging.getLogger(__name__)

_POLITICIAN = "SELECT author FROM politicians WHERE lower(author) = lower(ltrim(?, '@'))"
_LABELLED = "SELECT topic FROM topics WHERE lower(topic_label) = lower(?) ORDER BY topic"


def forget(author: str | int, db: Path | str, settings: Settings | None = None) -> int:
    """Remove a person and keep their later posts out. Returns how many posts were removed."""
    author, settings = _text(author, "author"), settings or Settings()
    removed: int = edit(db, "forget", partial(_forget_stored, settings), settings, author=author)
    if not removed:
        log.warning(
            "No post of theirs was stored, and later ones will be kept out. If you expected some, "
            "give the `author` of their posts: on most platforms the account's id, not its handle."
        )
    if len(query(_POLITICIAN, db, [author])):
        log.warning("A politician's name and position belong to the model, and stay.")
    return removed


def _forget_stored(settings: Settings, store: Store, author: str) -> int:
    settings = settings.updated(store={"identities": store.facts["identities"]})
    return forgetting.forget(store, checked_identity(store, settings), author)


def rename(topic: int | str, label: str, db: Path | str) -> TopicEdit:
    """Give a topic, named by its id or its present label, a label of your own."""
    return _edit_topics(db, "rename", topic, label=_text(label, "label"))


def merge(story: int | str, into: int | str, db: Path | str) -> TopicEdit:
    """Count a story's posts, past and future, under another story."""
    return _edit_topics(db, "merge", story, other=_topic_id(_text(into, "topic"), db))


def hide(story: int | str, db: Path | str) -> TopicEdit:
    """Take a story out of every view. Its posts count under their areas."""
    return _edit_topics(db, "hide", story)


def undo(db: Path | str, number: int | None = None) -> TopicEdit:
    """Take back the last rename, merge or hide, or the one with this number in the view `edits`."""
    return TopicEdit(**edit(db, "undo_edit", edits.undo_edit, Settings(), edit=number))


def _edit_topics(db: Path | str, action: str, topic: int | str, **more: int | str) -> TopicEdit:
    topic = _topic_id(_text(topic, "topic"), db)
    made = edit(
        db, "edit_topics", edits.edit_topics, Settings(), action=action, topic=topic, **more
    )
    return TopicEdit(**made)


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


def update(model: Model | Path | str, db: Path | str, settings: Settings | None = None) -> int:
    """Give a database a new model, and rescore everybody. Returns the edition in force."""
    settings = settings or Settings()
    with TemporaryDirectory() as folder:  # a live run reads it from a file
        if isinstance(model, Model):
            model.save(model := Path(folder, "new.model"))
        path = str(Path(model).resolve())
        edition: int = edit(db, "update", partial(_update_stopped, settings), settings, path=path)
    return edition


def _update_stopped(settings: Settings, store: Store, path: str) -> int:
    """As the last run would have, whose settings are the database's."""
    from ..streaming.scorer import Scorer

    model, facts = (
        first_and_present(store, None)[0] or required_model(asking(store.durable)),
        store.facts,
    )
    kept = {name: facts[name] for name in ("identities", "keep_text")}
    settings = settings.updated(
        store=kept, ideology={name: facts[name] for name in ("min_terms", "min_links")}
    )
    store.close()
    with Scorer(store.path, model, settings) as scorer:
        return scorer.update(path)


def backup(db: Path | str, out: Path | str, settings: Settings | None = None) -> None:
    """Copy a database as of one commit. The key is not copied: keep that apart."""
    check_destination(out, db)
    if Path(out).exists() and not _is_backup(Path(out)):
        raise SettingsError(f"{out} is not a backup, and would be lost. Choose another --out.")
    copy(Path(db), Path(out), (settings or Settings()).store)


def _is_backup(path: Path) -> bool:
    """One that no run has continued since."""
    with suppress(StoreError), closing(connect(path, read_only=True)) as connection:
        return bool(read_facts(connection).get("is_backup"))
    return False
