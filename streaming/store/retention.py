"""When rows about single posts and people go."""

import time

import pyarrow as pa

from ...schemas.arrays import Ints, numbers
from ...schemas.settings.store import StoreSettings
from ...schemas.times import SEALED_WIDTHS
from ..clock import DAY, HOUR, MINUTE, NEVER, EventClock, wall_time
from .blocks import mark_stale
from .citizens import Citizens
from .database import Store, append, run
from .removal import UNDO, bury
from .tally import stamped

SEAL_EVERY_SECONDS = 60


class Retention:
    """Rows expire by whole hours of event time, and their posts leave their authors' scores.

    Under `--identities none`, rows leave memory an hour after their own hour has ended, and at a
    clean stop. Their authors' sums stay for as long as the process runs.
    """

    def __init__(
        self, store: Store, settings: StoreSettings, citizens: Citizens, clock: EventClock
    ) -> None:
        self._store, self._citizens, self._clock = store, citizens, clock
        self._at_stake: dict[tuple[int, int], int] = {}
        self._days, self._horizon = settings.retention_days, settings.duplicate_horizon
        self._sealed_at = time.monotonic()
        if not store.keeps_people and (reached := store.facts.get("clock", [None])[0]):
            # A kill has lost the rows of the latest posts, so they too are beyond an edit's reach.
            latest = max(reached, *store.facts["clock"][1]) + 1
            store.remember(sealed_before=max(latest, store.facts.get("sealed_before", latest)))
        self._oldest = self._oldest_stored() if self._days else NEVER

    def observe(self, times: Ints) -> None:
        self._oldest = min(self._oldest, int(times.min()))

    def apply(self, now: int | None) -> None:
        """Call this last in a transaction, when every score is written."""
        if now is None or self._clock.disputed:
            return
        if not self._store.keeps_people:
            if time.monotonic() - self._sealed_at > SEAL_EVERY_SECONDS:
                self._seal_before(self._border(now, HOUR))
        elif self._days:
            self._expire(now, int(self._days * DAY))

    def close(self) -> None:
        if not self._store.keeps_people and self._oldest < NEVER:
            with self._store.transaction():
                seal(self._store, NEVER)

    def _border(self, now: int, period: int) -> int:
        """Expiry cannot be undone, so a leap must have half as many posts as it would expire."""
        known, self._at_stake = self._at_stake, {}
        for leap in self._clock.leaps:
            if leap.start is None or self._oldest >= min(now, leap.end) - period:
                continue
            span = leap.start - period, min(leap.end - period, leap.start + 1)
            self._at_stake[span] = known[span] if span in known else self._stored_within(*span)
            if 2 * leap.support < self._at_stake[span]:
                now = min(now, leap.start)
        return (now - period) // HOUR * HOUR

    def _stored_within(self, since: int, until: int) -> int:
        within = f"created_at >= {moment(since)} AND created_at < {moment(until)}"
        count = run(self._store.personal, f"SELECT count(*) FROM internal.posts WHERE {within}")
        return int(count[0][0].as_py())

    def _seal_before(self, before: int) -> None:
        if self._oldest < before:
            seal(self._store, before)
            self._citizens.break_off_rescoring()
            self._oldest, self._sealed_at = before, time.monotonic()

    def _expire(self, now: int, period: int) -> None:
        before = self._border(now, period)
        if self._oldest >= before:
            return
        expired = seal(self._store, before)
        bury(self._store, expired, self._horizon)
        self._citizens.expire(expired, moment(before), moment(self._oldest))
        self._citizens.write()
        outdated = f"content IS NOT NULL AND rejected_at < {moment(wall_time() - period)}"
        run(self._store.durable, f"UPDATE internal.rejects SET content = NULL WHERE {outdated}")
        self._oldest = before

    def _oldest_stored(self) -> int:
        oldest = f"SELECT coalesce(epoch_us(min(created_at)), {NEVER}) FROM internal.posts"
        return int(run(self._store.personal, oldest)[0][0].as_py())


_KEPT = f"key, revision, {UNDO}"


def seal(store: Store, before: int) -> pa.Table:
    """Delete the posts from before this whole hour, and return their rows."""
    until = moment(before)
    axes = ["NULL", *(f"'{axis['name']}'" for axis in store.facts.get("axes", ()))]

    def keep(table: str, sums: str) -> None:
        append(store.durable, table, stamped(run(store.personal, f"SELECT {sums}"), store.commit))

    for minutes in SEALED_WIDTHS:
        for how in ("false, 1", "true, 1", "true, 1, tracked := true"):  # all, topics, trackers
            for axis in axes:
                people = f"internal.people({minutes}, NULL, {until}, {how}, along := {axis})"
                keep("sealed", f"{minutes} AS minutes, lower({axis}) AS axis, * FROM {people}")
        if store.facts.get("estimated_parties"):
            parties = f"internal.stored_party_sums({minutes}, NULL, {until}, 1, NULL)"
            keep("sealed_parties", f"{minutes} AS minutes, * EXCLUDE (sampled) FROM {parties}")
    run(store.personal, f"DELETE FROM internal.matches WHERE minute < {before // MINUTE:d}")
    statement = f"DELETE FROM internal.posts WHERE created_at < {until} RETURNING {_KEPT}"
    posts = mark_stale(store, run(store.personal, statement))
    if len(posts):
        after_last = int(numbers(posts["created_at"]).max()) + 1
        store.remember(sealed_before=max(after_last, store.facts.get("sealed_before", after_last)))
    return posts


def moment(microseconds: int) -> str:
    """As SQL."""
    return f"make_timestamptz({microseconds:d})"
