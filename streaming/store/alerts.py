"""Alerts, the rules' state, and the outbox, which all commit with the posts that caused them."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from ...schemas.alerts import Alert
from ...schemas.batches import TIME
from .database import Store, append, run

_TYPES = (
    dict.fromkeys(["started_at", "fired_at", "resolved_at"], TIME)
    | dict.fromkeys(["topic", "authors"], pa.int64())
    | dict.fromkeys(["value", "baseline"], pa.float64())
    | {"terms": pa.list_(pa.string())}
)


def alerts_table(alerts: Iterable[Alert]) -> pa.Table:
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in Alert.model_fields})
    return pa.Table.from_pylist([vars(alert) for alert in alerts], schema)


_STORED = "SELECT serial, destination, alert::VARCHAR AS alert FROM internal.outbox ORDER BY serial"
_STRIKE_OFF = "DELETE FROM internal.outbox WHERE serial IN (FROM accepted)"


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
