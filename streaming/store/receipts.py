"""The account of every record, and how far each source has been read."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...schemas.batches import TIME, Gap, Receipt, Reject
from ..clock import wall_time
from .database import Store, append, replace, run
from .tally import Tally, summed


class Receipts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tally = Tally(store, "ingest", partial(summed, store, ("outcome", "reason")))
        stored = run(store.durable, "FROM internal.positions").to_pydict()
        self.positions: dict[str, str] = dict(zip(*stored.values(), strict=True))
        self.pending = Receipt()

    def write(self) -> Receipt:
        """Store what is pending and return it, with the rejects counted in `passed` too."""
        durable, receipt, self.pending = self._store.durable, self.pending, Receipt()
        receipt.passed.update(("rejected", reject.reason) for reject in receipt.rejects)
        counts = [(*outcome, count) for outcome, count in receipt.passed.items() if count]
        self._tally.add(_table(counts, ("outcome", "reason", "count")))
        now = pa.repeat(pa.scalar(wall_time(), TIME), len(receipt.rejects))
        rejects = _table(receipt.rejects, Reject._fields).append_column("rejected_at", now)
        append(durable, "rejects", rejects)
        gaps = _table(receipt.gaps, Gap._fields)
        append(durable, "gaps", gaps.rename_columns({"start": "started_at", "end": "ended_at"}))
        moved = [*(receipt.positions.items() - self.positions.items())]
        replace(durable, "positions", _table(moved, ("source", "cursor")))
        self.positions = self.positions | receipt.positions
        return receipt


def _table(rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> pa.Table:
    return pa.table({name: [row[column] for row in rows] for column, name in enumerate(names)})
