"""The account of every record, and how far each source has been read."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...schemas.batches import TIME, Gap, Receipt, Reject
from ...schemas.times import from_microseconds
from ..clock import wall_time
from .database import Store, append, replace, run
from .tally import Tally, summed

NOT_RUNNING = "Hustings was not running"


class Receipts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tally = Tally(store, "ingest", partial(summed, ("outcome", "reason")))
        stored = run(store.durable, "FROM internal.positions").to_pydict()
        self.positions: dict[str, str] = dict(zip(*stored.values(), strict=True))
        self.pending = Receipt()
        self._listening: set[str] = set()

    def listen(self, source: str) -> None:
        """An input that cannot be read again is open. The time since it last was is a gap."""
        if source not in self._listening:
            self._listening.add(source)
            if (since := self._store.facts.get("listened", {}).get(source)) and since < wall_time():
                span = from_microseconds(since), from_microseconds(wall_time())
                self.pending.gaps.append(Gap(source, NOT_RUNNING, *span))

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
        if self._listening:
            listened = dict.fromkeys(self._listening, wall_time())
            self._store.remember(listened=self._store.facts.get("listened", {}) | listened)
        return receipt


def _table(rows: Sequence[tuple[object, ...]], names: Sequence[str]) -> pa.Table:
    return pa.table({name: [row[column] for row in rows] for column, name in enumerate(names)})
