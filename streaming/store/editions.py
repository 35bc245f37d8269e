"""The model and the edition in force, and the record of all editions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...models import archive, layout
from ...models.ideology.editions import Edition, changes
from ...models.ideology.groups import correction
from ...models.ideology.lexicon import Lexicon
from ...models.ideology.order import agreement
from ...models.model import Model
from ...schemas.arrays import Floats
from ...schemas.errors import StoreError
from ...schemas.times import from_microseconds
from ..results.sql import Ask, asking
from .blocks import in_pieces
from .database import Store, append, run

_STORED = Path("What the database holds")  # for a message if it is damaged


def store_model(store: Store, model: Model) -> None:
    _put(store, "model", model.to_bytes())


def store_update(store: Store, model: Model, fingerprint: str) -> None:
    """`fingerprint` is that of the user's file, which numbers politicians in its own way."""
    if not (updates := store.facts.get("updates", [])):
        run(store.durable, "UPDATE internal.files SET name = 'first model' WHERE name = 'model'")
    store.remember(updates=[*updates, fingerprint])
    store_model(store, model)


def stored_model(ask: Ask, name: str = "model") -> Model | None:
    data = _get(ask, name)
    return Model.load(_STORED, data) if data else None


def first_and_present(store: Store, given: Model | None) -> tuple[Model | None, Model | None]:
    """The model that the database began with, and the one of its last update."""
    if not store.facts.get("updates"):
        return given, given
    ask = asking(store.durable)
    return stored_model(ask, "first model"), stored_model(ask)


def store_edition(store: Store, edition: Edition | None) -> None:
    """`None` stands for the model's own lexicon."""
    _put(store, "edition", archive.to_bytes(layout.EDITION.write(edition)) if edition else b"")


def stored_edition(ask: Ask) -> Edition | None:
    data = _get(ask, "edition")
    return layout.EDITION.read(archive.read(_STORED, data)) if data else None


def model_in_force(ask: Ask) -> Model:
    """The run's model, with the lexicon of its present edition."""
    return required_model(ask).with_edition(stored_edition(ask))


def required_model(ask: Ask) -> Model:
    if (model := stored_model(ask)) is None:
        raise StoreError(
            "This database holds no model. If it was started with one by an earlier release, run "
            "it once more with that --model."
        )
    return model


def record_edition(
    store: Store, model: Model, edition: Edition | None, old: Lexicon | None, now: int | None
) -> None:
    """Begin the next edition, after the lexicon `old`. `None` is the model's own lexicon."""
    if old:  # its gauge stops here
        gauge = run(store.personal, "SELECT internal.post_agreement()")[0][0].as_py()
        _amend(store, post_agreement=gauge)
    lexicon, roster = edition.lexicon if edition else model.lexicon, model.roster
    store.remember(edition=store.facts.get("edition", -1) + 1)
    store.remember(correction=correction(lexicon, model.network, roster, model.network_share))
    if lexicon is None:
        return
    row = {
        "edition": store.facts["edition"],
        "fingerprint": fingerprint(edition) if edition else model.lexicon_fingerprint,
        "began_at": now and from_microseconds(now),
        "posts": store.facts["posts"],
        "citizens": edition.citizens if edition else 0,
        "terms": len(lexicon.keys),
        "agreement": edition.agreement
        if edition
        else agreement(roster.left_out, roster.party_position),
    }
    row |= changes(old, lexicon)._asdict() if old else {}
    append(store.durable, "editions", pa.Table.from_pylist([row]))


def record_moves(store: Store, before: Floats, after: Floats) -> None:
    """What the present edition did to these people's scores."""
    if (both := ~np.isnan(before + after)).any():
        moved, crossed = np.abs(after - before)[both], (before * after < 0)[both]
        _amend(store, moved=moved.mean(), changed_side=crossed.mean())


def fingerprint(edition: Edition) -> str:
    """Of all that scores depend on. A stem's spelling follows the batches, so it is left out."""
    unspelt = replace(edition, lexicon=replace(edition.lexicon, terms=[]))
    return archive.digest(layout.EDITION.write(unspelt))


def _amend(store: Store, **values: float | None) -> None:
    changed = ", ".join(f"{name} = ${name}" for name in values)
    statement = f"UPDATE internal.editions SET {changed} WHERE edition = $edition"
    store.durable.execute(statement, values | {"edition": store.facts["edition"]})


def _put(store: Store, name: str, data: bytes) -> None:
    run(store.durable, f"DELETE FROM internal.files WHERE name = '{name}'")
    append(store.durable, "files", in_pieces(pa.compress(data, "zstd", asbytes=True), name=name))


def _get(ask: Ask, name: str) -> bytes:
    pieces = ask(f"SELECT piece FROM internal.files WHERE name = '{name}'")["piece"]
    packed = pa.py_buffer(b"".join(pieces.to_pylist()))
    data: bytes = pa.input_stream(packed, "zstd").read() if len(pieces) else b""
    return data
