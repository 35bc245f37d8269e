"""When rows about single posts and people go."""

import time

from ..schemas.arrays import Ints
from ..schemas.settings.store import StoreSettings
from .clock import DAY, HOUR, wall_time
from .store.citizens import Citizens
from .store.database import Store, run
from .store.links import Links
from .store.removal import bury
from .store.sealing import moment, seal

NEVER = 2**62 // HOUR * HOUR
SEAL_EVERY_SECONDS = 60


class Retention:
    """Rows expire by whole hours of event time, and their posts leave their authors' scores.

    Under `--identities none`, rows leave memory an hour after their own hour has ended, and at a
    clean stop. Their authors' sums stay for as long as the process runs.
    """

    def __init__(
        self, store: Store, settings: StoreSettings, citizens: Citizens, links: Links | None
    ) -> None:
        self._store, self._citizens, self._links = store, citizens, links
        self._days, self._horizon = settings.retention_days, settings.duplicate_horizon
        self._sealed_at = time.monotonic()
        self._oldest = self._oldest_stored() if self._days else NEVER

    def observe(self, times: Ints) -> None:
        self._oldest = min(self._oldest, int(times.min()))

    def apply(self, now: int | None) -> None:
        """Call this last in a transaction, when every score is written."""
        if now is None:
            return
        if not self._store.keeps_people:
            if time.monotonic() - self._sealed_at > SEAL_EVERY_SECONDS:
                self._seal_before((now - HOUR) // HOUR * HOUR)
        elif self._days:
            self._expire(now, int(self._days * DAY))

    def close(self) -> None:
        if not self._store.keeps_people and self._oldest < NEVER:
            with self._store.transaction():
                seal(self._store, NEVER)

    def _seal_before(self, before: int) -> None:
        if self._oldest < before:
            seal(self._store, before)
            self._oldest, self._sealed_at = before, time.monotonic()

    def _expire(self, now: int, period: int) -> None:
        before = (now - period) // HOUR * HOUR
        if self._oldest >= before:
            return
        expired = seal(self._store, before)
        bury(self._store, expired, self._horizon)
        self._citizens.subtract(expired)
        if self._links:
            self._links.expire(moment(before), moment(self._oldest))
            self._links.recount(self._citizens)
        self._citizens.write()
        outdated = f"content IS NOT NULL AND rejected_at < {moment(wall_time() - period)}"
        run(self._store.durable, f"UPDATE internal.rejects SET content = NULL WHERE {outdated}")
        self._oldest = before

    def _oldest_stored(self) -> int:
        oldest = f"SELECT coalesce(epoch_us(min(created_at)), {NEVER}) FROM internal.posts"
        return int(run(self._store.personal, oldest)[0][0].as_py())
