"""Whether a notice deletes a post. Fitting and running both ask here.

A notice that names a platform means that platform's posts, and those that name none. A notice that
names none means every platform, also those still to come.

To that end a notice leaves two marks and a post bears two, each the hash of the post's id or author
mixed with that of a platform. The post is deleted if they have a mark in common. Databases store
marks, so this is part of their format.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.compiled.hashing import GOLDEN_RATIO, KeyTable, hash_strings
from ..schemas.arrays import Array, Bools, Keys, numbers
from ..schemas.batches import GLOBAL_ID_BYTES, NO_ONE, NoticeKind
from .identity import Identity

ANY_PLATFORM = GOLDEN_RATIO
NO_PLATFORM = np.uint64(0xF52A15E9A9B5E89B)  # the hash of an empty name


def salts(platforms: pa.Array | pa.ChunkedArray) -> Keys:
    return hash_strings(platforms.fill_null(""))


def marks_left(subjects: Keys, salt: Keys) -> Keys:
    """A row of two for each notice."""
    reach = np.where(salt == NO_PLATFORM, ANY_PLATFORM, salt)
    return np.column_stack((subjects ^ NO_PLATFORM, subjects ^ reach))


def marks_borne(subjects: Keys, salt: Keys) -> tuple[Keys, Keys]:
    """Each post's own mark, and the one that it shares with other platforms."""
    return subjects ^ salt, subjects ^ ANY_PLATFORM


def account_subjects(authors: Keys) -> Keys:
    return tombstone_keys(authors) ^ ANY_PLATFORM


def tombstone_keys(authors: Keys) -> Keys:
    """The mark of an account deleted on every platform. It does not repeat the pseudonym."""
    return authors.byteswap() * GOLDEN_RATIO


def marked_authors(marks: Keys) -> Keys:
    """Undoes `tombstone_keys`."""
    return (marks * np.uint64(pow(int(GOLDEN_RATIO), -1, 2**64))).byteswap()


def bear(marks: KeyTable, subjects: Keys, salt: Keys) -> Bools:
    """Which posts bear one of these marks."""
    if not len(marks):
        return np.zeros(len(subjects), np.bool_)
    own, shared = marks_borne(subjects, salt)
    return (marks.find(own) >= 0) | (marks.find(shared) >= 0)


def local_ids(ids: pa.ChunkedArray) -> Bools:
    return numbers(pc.less(pc.binary_length(ids), GLOBAL_ID_BYTES))


def owners(authors: Keys, local: Bools | bool) -> Array:
    """What keeps apart two authors' posts with one local id. It is 0 where nothing does.

    A long id is one post wherever it is found, though one tool gives its author's id and another
    the handle.
    """
    marks: Array = (authors.astype(np.uint32) | 1) * (local & (authors != NO_ONE))
    return marks


def current_posts(posts: pa.Table, notices: pa.Table) -> pa.Table:
    """Each post once, in its latest version, without those that a notice deletes.

    The notices' `after_posts` count all of these posts.
    """
    identity, salt = Identity("keep"), salts(posts["platform"])
    subjects: dict[NoticeKind, Callable[[pa.Table], Keys]] = {
        NoticeKind.DELETE: lambda rows: identity.post_keys(rows["id"]),
        NoticeKind.DELETE_ACCOUNT: lambda rows: account_subjects(
            identity.author_keys(rows["author"])
        ),
    }
    deleted = np.zeros(len(posts), np.bool_)
    for kind, subjects_of in subjects.items():
        if len(given := notices.filter(pc.equal(notices["kind"], kind.value))):
            marks = KeyTable()
            marks.add(marks_left(subjects_of(given), salts(given["platform"])).ravel())
            deleted |= bear(marks, subjects_of(posts), salt)
    if len(given := notices.filter(pc.equal(notices["kind"], NoticeKind.DEACTIVATE_ACCOUNT.value))):
        authors_of, marks = subjects[NoticeKind.DELETE_ACCOUNT], KeyTable()
        left = marks.add(marks_left(authors_of(given), salts(given["platform"])).ravel())
        left_at = np.zeros(len(marks) + 1, np.int64)
        np.maximum.at(left_at, left, numbers(given["after_posts"]).repeat(2))
        for borne in marks_borne(authors_of(posts), salt):
            deleted |= np.arange(len(posts)) < left_at[marks.find(borne)]
    order = np.argsort(-numbers(posts["revision"].fill_null(0)), kind="stable")
    keys = identity.post_keys(posts["id"]) ^ salt
    if posts["global_id"].null_count < len(posts):
        names = pc.coalesce(posts["global_id"], posts["id"])
        copies, first = KeyTable().meet(identity.post_keys(names) ^ salt)
        keys, deleted = keys[first][copies], np.isin(copies, copies[deleted])
    owned = owners(identity.author_keys(posts["author"]), local_ids(posts["id"]))
    alike, first = KeyTable().meet(keys)
    others = (owned != 0) & (owned[first][alike] != 0) & (owned != owned[first][alike])
    _, first = KeyTable().meet(np.where(others, keys ^ owned, keys)[order])
    latest = np.sort(order[first])
    latest = latest[~deleted[latest]]
    return posts if len(latest) == len(posts) else posts.take(latest)
