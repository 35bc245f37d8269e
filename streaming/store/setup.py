"""What a database is started with, and holds every later run to."""

import secrets
from typing import Any

from ...models.model import Model
from ...models.text.stemming import frozen
from ...schemas.errors import SettingsError, StoreError
from ...schemas.settings import Settings
from ...schemas.settings.store import StoreSettings
from ...schemas.settings.text import TextSettings
from ..identity import Identity
from . import roster
from .database import Store
from .editions import record_edition, store_model
from .forgotten import list_paths


def prepare(store: Store, model: Model | None, settings: Settings) -> tuple[Settings, Identity]:
    """Record a new database's set-up, or check an old one's. Returns the settings in force."""
    text, topics = model.text if model else settings.text, settings.topics
    if not store.is_new:
        _check_model(store, model)
        text = text if model else _resumed(store, text)
        # A restart without the settings file goes on as before.
        changes = topics.model_dump(exclude_unset=True)
        topics = type(topics).model_validate(store.facts["topics"] | changes)
    # A restart without the settings file must not quietly end expiry, or keep more terms.
    days = settings.store.retention_days or store.facts.get("retention_days")
    given = "terms_horizon" in settings.store.model_fields_set
    horizon = None if given else store.facts.get("terms_horizon")
    settings = settings.updated(store={"retention_days": days, "terms_horizon": horizon})
    settings = settings.model_copy(update={"text": text, "topics": topics})
    identity = checked_identity(store, settings)
    _check_keep_text(store, settings.store)
    with store.preparing():
        if settings.store.keep_text and "archive" not in store.facts:
            store.remember(archive=secrets.randbits(32))  # tells it from any other
        store.remember(terms_horizon=settings.store.terms_horizon)
        store.remember(keep_text=bool(settings.store.keep_text))
        store.remember(min_terms=settings.ideology.min_terms, min_links=settings.ideology.min_links)
        store.remember(retention_days=days, key_check=identity.check, is_backup=False)
        store.remember(forgotten_lists=list_paths(store.path, store.facts))
        if store.is_new:
            store.remember(
                model=model and model.fingerprint,
                identities=identity.mode,
                text=frozen(text).model_dump(mode="json"),
                topics=topics.model_dump(mode="json"),
                posts=0,
            )
            if model:
                roster.describe(store, model)
        store.remember(frozen=settings.ideology.frozen or store.facts.get("frozen", False))
        if model and "edition" not in store.facts:
            store_model(store, model)
            record_edition(store, model, None, None, None)
    if identity.mode == "none":
        store.keep_people_in_memory()
    return settings, identity


def checked_identity(store: Store, settings: Settings) -> Identity:
    mode = store.facts.get("identities", settings.store.identities)
    if mode != settings.store.identities:
        raise StoreError(
            f"{store.path} was started with `--identities {mode}`. Give that again, or choose "
            "another --db."
        )
    identity = Identity.load(settings.store, store.path, create="key_check" not in store.facts)
    if store.facts.get("key_check", identity.check) != identity.check:
        raise StoreError(
            f"{store.path} was started with another pseudonym key. Restore its key file or "
            "HUSTINGS_KEY, or choose another --db."
        )
    return identity


def _check_model(store: Store, model: Model | None) -> None:
    stored, given = store.facts["model"], model and model.fingerprint
    if given not in (stored, *store.facts.get("updates", ())):
        raise StoreError(
            f"{store.path} was started with {_named(stored)}, and this run has {_named(given)}. "
            "Run it as before, change its model with `hustings update`, or choose another --db."
        )


def _check_keep_text(store: Store, settings: StoreSettings) -> None:
    if settings.keep_text and settings.identities == "none":
        raise SettingsError("--identities none stores no post, so leave out it or --keep-text.")
    if settings.keep_text is None and store.facts.get("keep_text"):
        raise StoreError(
            f"{store.path} keeps text, and its archive would have a hole. Give --keep-text again, "
            "or --no-keep-text to keep no more."
        )


def _named(fingerprint: Any) -> str:
    return f"the model {fingerprint[:12]}" if fingerprint else "no model"


def _resumed(store: Store, given: TextSettings) -> TextSettings:
    """The stored settings, so that neither a missing file nor a new default changes a run."""
    stored, meant = TextSettings.model_validate(store.facts["text"]), frozen(given)
    for key in sorted(given.model_fields_set):
        if getattr(meant, key) != getattr(stored, key):
            raise StoreError(
                f"{store.path} was started with text.{key} = {getattr(stored, key)!r:.60}. Set "
                "it back, or choose another --db."
            )
    return stored
