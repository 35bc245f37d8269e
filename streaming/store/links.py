"""Who follows or reposts which politician."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.ideology.network import Network
from ...schemas.arrays import Bools, Keys, numbers
from ...schemas.batches import NO_ONE, NoticeKind
from .database import Store, run
from .removal import OF_CLOSED, Removals

_EVENT = ("author", "name", "politician", "key", "revision", "kind", "created_at", "platform")

_UNFOLLOW = """
    DELETE FROM internal.links USING ended
    WHERE links.follow AND links.author = ended.author AND links.politician = ended.politician
        AND (ended.platform = 0 OR links.platform IN (0, ended.platform))
"""
_STANDING = """
    INSERT INTO internal.links BY NAME
    WITH events AS MATERIALIZED (FROM incoming)
    SELECT author, politician, key, revision, kind = 'follow' AS follow, created_at, platform
    FROM events AS own
    WHERE kind = 'repost' OR kind = 'follow' AND NOT EXISTS (
        FROM events AS ended
        WHERE ended.kind = 'unfollow' AND ended.place > own.place
            AND ended.author = own.author AND ended.politician = own.politician
            AND (ended.platform = 0 OR own.platform IN (0, ended.platform))
    )
"""
_RECOUNT = """
    WITH people AS MATERIALIZED (SELECT author, min(name) AS name FROM touched GROUP BY author)
    SELECT author, name, count(weight) AS links, coalesce(sum(weight), 0)::BIGINT AS link_sum
    FROM people
    LEFT JOIN (
        SELECT DISTINCT author, politician FROM internal.links SEMI JOIN people USING (author)
    ) USING (author)
    LEFT JOIN weights USING (politician)
    GROUP BY ALL
"""


class Links:
    def __init__(self, store: Store, network: Network) -> None:
        self._store = store
        self._placed = np.append(network.placed, False)  # the last stands for no politician
        politicians = np.flatnonzero(network.placed)
        self._weights = {"politician": politicians, "weight": network.evidence(politicians)}
        self._events: list[pa.Table] = []
        self._touched: list[pa.Table] = []

    def add_reposts(self, posts: pa.Table) -> None:
        """Take citizens' posts."""
        signed = numbers(posts["author"]) != NO_ONE
        reposts = posts.filter(self._is_placed(posts["reposted"]) & signed).drop_columns(
            "politician"
        )
        kind = pa.repeat("repost", len(reposts))
        self._add(reposts.rename_columns({"reposted": "politician"}).append_column("kind", kind))

    def add_follows(self, notices: pa.Table, times: pa.Array) -> None:
        notices = notices.append_column("created_at", times)
        notices = notices.append_column("revision", pa.repeat(0, len(notices)))
        self._add(notices.filter(self._is_placed(notices["politician"])))

    def write(self) -> None:
        personal = self._store.personal
        if self._events:
            events = pa.concat_tables(self._events)
            self._touched.append(events.select(["author", "name"]))
            self._events = []
            if len(ended := events.filter(pc.equal(events["kind"], NoticeKind.UNFOLLOW.value))):
                run(personal, _UNFOLLOW, ended=ended)
            placed = events.append_column("place", [np.arange(len(events))])
            run(personal, _STANDING, incoming=placed)

    def take_out(self, removals: Removals) -> None:
        if removals.revisions:
            outdated = "USING newer WHERE links.key = newer.key AND links.revision < newer.revision"
            self._delete(outdated, newer=removals.newer)
        if removals.accounts:
            self._delete(f"AS own {OF_CLOSED}", closed=removals.closed)

    def renew(self, promoted: Keys) -> None:
        """Count everybody's links anew, but for these people, who are now politicians."""
        self._delete("WHERE author IN (FROM promoted)", promoted=pa.table({"author": promoted}))
        linked = "SELECT DISTINCT author, NULL::TEXT AS name FROM internal.links"
        self._touched.append(run(self._store.personal, linked))

    def expire(self, before: str, earliest: str) -> None:
        """A follow from before the first post is as old as that post."""
        self._delete(f"WHERE coalesce(created_at, {earliest}) < {before}")

    def recount(self) -> pa.Table | None:
        """The `author, name, links, link_sum` of everyone whose links have changed."""
        if not self._touched:
            return None
        touched, self._touched = pa.concat_tables(self._touched), []
        return run(self._store.personal, _RECOUNT, touched=touched, weights=self._weights)

    def _is_placed(self, politicians: pa.ChunkedArray) -> Bools:
        return self._placed[numbers(politicians)]

    def _add(self, events: pa.Table) -> None:
        if len(events):
            self._events.append(events.select(_EVENT))

    def _delete(self, condition: str, **tables: pa.Table) -> None:
        statement = f"DELETE FROM internal.links {condition} RETURNING author, NULL::TEXT AS name"
        if len(touched := run(self._store.personal, statement, **tables)):
            self._touched.append(touched)
