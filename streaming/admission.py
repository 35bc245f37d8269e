"""Decides which posts and notices count: not repeats, not what has already been deleted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.compiled.hashing import KeyTable
from ..models.compiled.kernels import bare
from ..schemas.arrays import Array, Bools, Bytes, Indices, Ints, Keys, numbers
from ..schemas.batches import CLIPPED, NoticeKind
from .deletions import (
    NO_PLATFORM,
    account_subjects,
    bear,
    marks_borne,
    marks_left,
    owners,
    salts,
)
from .stages import TermsBatch
from .store.aliases import Aliases
from .store.database import Store
from .store.platforms import Platforms
from .store.removal import (
    DELETED,
    Removals,
    as_stored,
    deleted_accounts,
    keys_of_accounts,
    of_other_authors,
    on_any_platform,
    recent_keys,
)

# What becomes of a post. `Seen` gives the first five verdicts, and the last on the way to them.
NEW, EDIT, REPEATED, OUTDATED, WITHDRAWN, ACCOUNT_GONE, TOO_LATE, ANOTHERS = range(8)
UNSEEN = CLIPPED - 1  # as a revision

OUTCOMES = {
    NEW: ("kept", ""),
    EDIT: ("notice", "edit"),
    REPEATED: ("duplicate", "id seen before"),
    OUTDATED: ("duplicate", "replaced by an edit"),
    WITHDRAWN: ("skipped", "post was deleted"),
    ACCOUNT_GONE: ("skipped", "account was deleted"),
    TOO_LATE: ("skipped", "edit of an expired post"),
}


@dataclass
class Admitted:
    """A batch's posts with their platform numbered and part of their `key`."""

    posts: pa.Table
    wanted: Bools
    follows: pa.Table | None  # follows and unfollows, keyed likewise
    outcomes: Counter[tuple[str, str]]


class Admission:
    """Takes each post and notice in its source's order, so batch sizes make no difference."""

    def __init__(self, store: Store, horizon: int) -> None:
        self._store, self._platforms = store, Platforms(store)
        self._seen = Seen(horizon)
        self._gone = KeyTable()
        self._gone.add(deleted_accounts(store))
        self._removals = Removals()
        self._aliases, self._deactivations = Aliases(store, horizon), Deactivations()
        self._anywhere: list[Keys] = []  # the ids in deletions that name no platform
        self._ids_are_shared = store.facts.get("ids_are_shared", False)
        for rows in recent_keys(store, horizon):
            owned = owners(numbers(rows["author"]), True)
            self._seen.admit(numbers(rows["key"]), numbers(rows["revision"]), owned)

    def __call__(self, batch: TermsBatch) -> Admitted:
        given = self._aliases.of_posts(batch.posts)
        posts = self._platforms.numbered(as_stored(self._store, given))
        notices = as_stored(self._store, self._aliases.of_notices(batch.notices))
        keys, revisions = numbers(posts["key"]), numbers(posts["revision"])
        ids, salt = numbers(given["key"]), self._salts(posts)
        owned = owners(numbers(posts["author"]), numbers(posts["local_id"]))
        outcomes: Counter[tuple[str, str]] = Counter()
        gone = self._is_gone(posts)
        withdrawn = np.zeros(len(posts), np.bool_)
        if len(self._platforms.salts) > 1:  # or else each post's own mark tells
            withdrawn = self._seen.is_deleted(marks_borne(ids, salt)[1])
        follows = None
        if len(notices):
            outcomes.update(("notice", kind) for kind in notices["kind"].to_pylist())
            marks, places = self._delete_accounts(_of_kind(notices, NoticeKind.DELETE_ACCOUNT))
            gone |= _come_after(marks, places, account_subjects(numbers(posts["author"])), salt)
            follows = self._follows(_of_kind(notices, NoticeKind.FOLLOW, NoticeKind.UNFOLLOW))
            marks, places = self._delete_posts(_of_kind(notices, NoticeKind.DELETE))
            withdrawn |= _come_after(marks, places, ids, salt)
            is_post = np.insert(np.ones(len(keys), np.bool_), places, False)
            verdicts = self._seen.admit(
                np.insert(keys, places, marks),
                np.insert(revisions, places, DELETED),
                np.insert(owned, places, 0),
            )[is_post]
        else:
            verdicts = self._seen.admit(keys, revisions, owned)
        if (others := verdicts == ANOTHERS).any():
            keys = np.where(others, keys ^ owned, keys)
            self._ids_are_shared = True
            posts = posts.set_column(posts.column_names.index("key"), "key", [keys])
            verdicts[others] = self._seen.admit(keys[others], revisions[others])
        replacing = (revisions > 0) | (verdicts == EDIT)
        if (sealed := self._store.facts.get("sealed_before")) is not None:
            # The first version can no longer be taken out, so this one would count twice.
            late = replacing & (numbers(posts["created_at"]) < sealed)
            verdicts[late & (verdicts <= EDIT)] = TOO_LATE
        verdicts[withdrawn] = WITHDRAWN
        verdicts[gone] = ACCOUNT_GONE
        for verdict, count in enumerate(np.bincount(verdicts).tolist()):
            outcomes[OUTCOMES[verdict]] += count
        wanted = verdicts <= EDIT
        # Also where the first version lies beyond the horizon.
        edits = wanted & replacing
        self._removals.supersede(keys[edits], revisions[edits])
        if self._deactivations or _of_kind(notices, NoticeKind.DEACTIVATE_ACCOUNT):
            self._deactivations.observe(posts, wanted, self._platforms.numbered(notices))
        return Admitted(posts, wanted, follows, outcomes)

    def write(self) -> Removals:
        """Store the new platforms, and hand over what the notices so far ask to be taken out."""
        self._platforms.write()
        if self._anywhere and len(self._platforms.salts) > 1:
            ids = np.concatenate(self._anywhere)
            keys = on_any_platform(self._store, ids, self._platforms.salts)
            self._removals.supersede(keys, np.full(len(keys), DELETED))
        self._anywhere = []
        if self._ids_are_shared:
            self._store.remember(ids_are_shared=True)
            keys = of_other_authors(self._store, self._removals)
            self._removals.supersede(keys, np.full(len(keys), DELETED))
        self._aliases.write()
        if self._deactivations:
            keys = self._deactivations.take(self._store)
            self._seen.admit(keys, gone := np.full(len(keys), DELETED))
            self._removals.supersede(keys, gone)
        removals, self._removals = self._removals, Removals()
        return removals

    def forget(self, authors: Keys, names: Sequence[str] = ()) -> None:
        """Take these people out at the next commit, and keep their later posts out."""
        self._gone.add(self._removals.forget(authors))
        self._removals.names += names

    def _salts(self, numbered: pa.Table) -> Keys:
        return self._platforms.salts[numbers(numbered["platform"])]

    def _is_gone(self, numbered: pa.Table) -> Bools:
        return bear(
            self._gone, account_subjects(numbers(numbered["author"])), self._salts(numbered)
        )

    def _follows(self, notices: pa.Table) -> pa.Table:
        """Those that are not already deleted, nor by a deleted account."""
        follows = self._platforms.numbered(notices)
        own, shared = marks_borne(numbers(notices["key"].fill_null(0)), self._salts(follows))
        deleted = self._seen.is_deleted(own) | self._seen.is_deleted(shared)
        return follows.filter(
            ~(deleted & numbers(notices["key"].is_valid()) | self._is_gone(follows))
        )

    def _delete_accounts(self, notices: pa.Table) -> tuple[Keys, Ints]:
        """The marks that these notices leave, and how many of the batch's posts precede each."""
        if not len(notices):
            return np.zeros(0, np.uint64), np.zeros(0, np.int64)
        notices = self._platforms.numbered(notices)
        authors, platforms = numbers(notices["author"]), numbers(notices["platform"])
        self._gone.add(marks := self._removals.close(authors, platforms, self._salts(notices)))
        self._removals.names += notices["name"].drop_null().to_pylist()
        return marks, numbers(notices["after_posts"]).repeat(2)

    def _delete_posts(self, notices: pa.Table) -> tuple[Keys, Ints]:
        """Likewise."""
        notices = notices.filter(notices["key"].is_valid())
        ids, salt = numbers(notices["key"]), salts(notices["platform"])
        marks = marks_left(ids, salt).ravel()
        self._removals.supersede(marks, np.full(len(marks), DELETED))
        if (unnamed := salt == NO_PLATFORM).any():
            self._anywhere.append(ids[unnamed])
        return marks, numbers(notices["after_posts"]).repeat(2)


class Deactivations:
    """Accounts that lose what they have posted so far, and may go on posting.

    Rows are removed at the commit, so it remembers which of them came after the notice.
    """

    def __init__(self) -> None:
        self._accounts: set[tuple[int, int]] = set()  # author and platform
        self._later: dict[int, list[tuple[int, int]]] = {}  # per author: platform and key

    def __bool__(self) -> bool:
        return bool(self._later)

    def observe(self, posts: pa.Table, wanted: Bools, notices: pa.Table) -> None:
        notices = _of_kind(notices, NoticeKind.DEACTIVATE_ACCOUNT, NoticeKind.FOLLOW)
        leaving = numbers(_of_kind(notices, NoticeKind.DEACTIVATE_ACCOUNT)["author"])
        authors = np.append(leaving, np.array([*self._later], np.uint64))
        rows = np.flatnonzero(wanted & np.isin(numbers(posts["author"]), authors))
        events = notices.filter(np.isin(numbers(notices["author"]), authors)).to_pylist()
        theirs = posts.select(["author", "platform", "key"]).take(rows)
        events += theirs.append_column("after_posts", [rows]).to_pylist()
        for event in sorted(events, key=itemgetter("after_posts")):
            author, platform = event["author"], event["platform"]
            if event.get("kind") == NoticeKind.DEACTIVATE_ACCOUNT:
                self._accounts.add((author, platform))
                later = self._later.get(author, [])
                self._later[author] = [
                    row for row in later if platform and row[0] not in (0, platform)
                ]
            elif author in self._later and event["key"] is not None:
                self._later[author].append((platform, event["key"]))

    def take(self, store: Store) -> Keys:
        """The keys of the posts and links that are to go."""
        authors, platforms = zip(*self._accounts, strict=True)
        closed = pa.table({"author": np.array(authors, np.uint64), "platform": platforms})
        later = np.array([key for rows in self._later.values() for _, key in rows], np.uint64)
        self._accounts, self._later = set(), {}
        return np.setdiff1d(keys_of_accounts(store, closed), later)


def _come_after(marks: Keys, places: Ints, subjects: Keys, salt: Keys) -> Bools:
    """Which of a batch's posts bear a mark that a notice earlier in the batch has left."""
    table, left_at = KeyTable(), np.full(len(marks) + 1, len(subjects))
    np.minimum.at(left_at, table.add(marks), places)
    own, shared = (left_at[table.find(borne)] for borne in marks_borne(subjects, salt))
    return np.asarray(np.minimum(own, shared) <= np.arange(len(subjects)))


def _of_kind(notices: pa.Table, *kinds: NoticeKind) -> pa.Table:
    return notices.filter(pc.is_in(notices["kind"], pa.array(kinds, pa.string())))


class Seen:
    """Remembers at least the last `horizon` keys, and at most twice as many.

    >>> verdicts = Seen(10).admit(np.array([7, 7, 7, 7], np.uint64), np.array([0, 0, 2, 1]))
    >>> verdicts.tolist() == [NEW, REPEATED, EDIT, OUTDATED]
    True
    """

    def __init__(self, horizon: int) -> None:
        self._horizon = horizon
        self._recent, self._older = _Generation(horizon, KeyTable()), _Generation(1, KeyTable())

    def admit(self, keys: Keys, revisions: Ints, owned: Array | None = None) -> Bytes:
        """A key that is `owned` by another than at first is left as it was: it is ANOTHERS."""
        owned = np.zeros(len(keys), np.uint32) if owned is None else owned
        verdicts = np.empty(len(keys), np.uint8)
        done = 0
        while done < len(keys):
            if len(self._recent.keys) == self._horizon:
                self._older = self._recent
                self._recent = _Generation(self._horizon, KeyTable(expected=self._horizon))
            recent, older, known = self._recent, self._older, len(self._recent.keys)
            part = slice(done, min(len(keys), done + self._horizon - known))
            _judge(
                recent.keys.add(keys[part]),
                known,
                recent.revisions,
                recent.owners,
                older.keys.find(keys[part]),
                older.revisions,
                older.owners,
                revisions[part].copy(),
                owned[part],
                verdicts[part],
            )
            done = part.stop
        return verdicts

    def is_deleted(self, keys: Keys) -> Bools:
        deleted = np.zeros(len(keys), np.bool_)
        for generation in (self._recent, self._older):
            numbers = generation.keys.find(keys)
            deleted |= (numbers >= 0) & (generation.revisions[numbers] == DELETED)
        return deleted


class _Generation:
    def __init__(self, size: int, keys: KeyTable) -> None:
        self.keys = keys
        self.revisions: Ints = np.zeros(size, np.int64)  # pages that stay zero take no memory
        self.owners = np.zeros(size, np.uint32)


@bare
def _judge(
    numbers: Indices,
    known: int,
    highest: Ints,
    first_owners: Array,
    older_numbers: Indices,
    older_highest: Ints,
    older_owners: Array,
    revisions: Ints,
    owned: Array,
    verdicts: Bytes,
) -> None:
    for row in range(len(numbers)):
        number, older, revision, owner = (
            numbers[row],
            older_numbers[row],
            revisions[row],
            owned[row],
        )
        if number < known:
            before = highest[number]
        else:
            known += 1
            before = older_highest[older] if older >= 0 else UNSEEN
            first_owners[number] = older_owners[older] if older >= 0 else owner
        if before == UNSEEN:
            verdicts[row] = NEW
        elif before == DELETED:
            verdicts[row] = WITHDRAWN
        elif owner and first_owners[number] and owner != first_owners[number]:
            verdicts[row], revision = ANOTHERS, before
        else:
            verdicts[row] = (
                EDIT if revision > before else REPEATED if revision == before else OUTDATED
            )
        if max(before, revision) or before == CLIPPED:
            highest[number] = max(before, revision)
