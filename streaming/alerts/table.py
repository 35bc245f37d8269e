"""Alerts as the rows of `internal.alerts`."""

from collections.abc import Iterable

import pyarrow as pa

from ...schemas.alerts import Alert
from ...schemas.batches import TIME

_TYPES = (
    dict.fromkeys(["started_at", "fired_at", "resolved_at"], TIME)
    | dict.fromkeys(["topic", "authors"], pa.int64())
    | dict.fromkeys(["value", "baseline"], pa.float64())
    | {"terms": pa.list_(pa.string())}
)


def alerts_table(alerts: Iterable[Alert]) -> pa.Table:
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in Alert.model_fields})
    return pa.Table.from_pylist([vars(alert) for alert in alerts], schema)
