"""Alerts, the rules' state, and the outbox, which all commit with the posts that caused them."""

import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...schemas.alerts import Alert
from ...schemas.arrays import Ints
from ...schemas.batches import TIME
from .database import Store, append, replace, run
from .files import Connection

STORED_STATES = 8  # they are deleted in bulk

_STATES = "SELECT state, cells, columns FROM internal.judge ORDER BY commit DESC"
_FIRING = "SELECT id FROM internal.alerts WHERE state = 'firing'"
_STORED = "SELECT serial, destination, alert::VARCHAR AS alert FROM internal.outbox ORDER BY serial"
_STRIKE_OFF = "DELETE FROM internal.outbox WHERE serial IN (FROM accepted)"
_TYPES = (
    dict.fromkeys(["started_at", "fired_at", "resolved_at"], TIME)
    | dict.fromkeys(["topic", "authors", "edition"], pa.int64())
    | dict.fromkeys(["value", "baseline"], pa.float64())
    | {"terms": pa.list_(pa.string())}
)


def alerts_table(alerts: Iterable[Alert]) -> pa.Table:
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in Alert.model_fields})
    return pa.Table.from_pylist([vars(alert) for alert in alerts], schema)


def snapshot(store: Store) -> Connection:
    """A cursor that goes on seeing the last commit, whatever follows."""
    store.settle()
    cursor = store.cursor()
    # DuckDB takes its view of a database when that is first named, and people may be in another.
    cursor.execute("BEGIN TRANSACTION READ ONLY; FROM internal.posts, internal.facts LIMIT 0")
    return cursor


class StoredAlerts:
    """The rules' latest `state`, and the `cells` of their baseline."""

    def __init__(self, store: Store) -> None:
        self._store = store
        stored = run(store.durable, _STATES).to_pylist()
        self._states = len(stored)
        self.state: bytes | None = stored[0]["state"] if stored else None
        self.cells = unpacked(stored[0]["cells"], stored[0]["columns"]) if stored else None
        self._firing = set(run(store.durable, _FIRING)[0].to_pylist())

    def write(self, alerts: Sequence[Alert], state: bytes, cells: Ints) -> None:
        durable, latest = self._store.durable, {alert.id: alert for alert in alerts}
        write = replace if self._firing & latest.keys() else append
        write(durable, "alerts", alerts_table(latest.values()))
        self._firing -= latest.keys()
        self._firing |= {id for id, alert in latest.items() if alert.state == "firing"}
        if self._states >= STORED_STATES:
            run(durable, "DELETE FROM internal.judge")
        self._states = self._states % STORED_STATES + 1
        append(durable, "judge", _row(cells, commit=self._store.commit, state=state))

    def keep_cells(self, minutes: int, axis: int, cells: Ints) -> None:
        """For back-tests, when the posts' rows will not last."""
        append(self._store.durable, "measures", _row(cells, minutes=minutes))
        self._store.remember(measured_axis=axis)

    def keep_baseline(self, minutes: int, cells: Ints, window: int, edition: int | None) -> None:
        """The same, of a baseline that was measured again for the windows from this one on."""
        row = _row(cells, minutes=minutes, baseline_for=window, edition=edition)
        append(self._store.durable, "measures", row)


def _row(cells: Ints, **more: object) -> pa.Table:
    packed = zlib.compress(cells.astype("<i8").tobytes(), 1)
    return pa.Table.from_pylist([more | {"cells": packed, "columns": cells.shape[1]}])


def unpacked(blob: bytes, columns: int) -> Ints:
    return np.frombuffer(zlib.decompress(blob), "<i8").reshape(-1, columns)


class Letter(NamedTuple):
    serial: int
    destination: str
    alert: Alert


class Outbox:
    """`accept` may be called from any thread; `write` belongs inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._accepted: deque[int] = deque()
        stored = run(store.durable, _STORED).to_pylist()
        self.left_over = [
            Letter(row["serial"], row["destination"], Alert.model_validate_json(row["alert"]))
            for row in stored
        ]
        self._serial = self.left_over[-1].serial if stored else 0

    @property
    def is_stale(self) -> bool:
        """Whether the table still holds letters that have been accepted."""
        return bool(self._accepted)

    def accept(self, letter: Letter) -> None:
        self._accepted.append(letter.serial)

    def write(self, alerts: Sequence[Alert] = (), destinations: Iterable[str] = ()) -> list[Letter]:
        """Strike off what was accepted, and add a letter for each alert and destination."""
        if accepted := [self._accepted.popleft() for _ in range(len(self._accepted))]:
            run(self._store.durable, _STRIKE_OFF, accepted={"serial": accepted})
        pairs = [(destination, alert) for destination in destinations for alert in alerts]
        letters = [Letter(serial, *pair) for serial, pair in enumerate(pairs, self._serial + 1)]
        if letters:
            self._serial += len(letters)
            rows = [
                letter._asdict() | {"alert": letter.alert.model_dump_json()} for letter in letters
            ]
            append(self._store.durable, "outbox", pa.Table.from_pylist(rows))
        return letters
