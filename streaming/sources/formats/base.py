"""What the platforms' JSON formats share, and where their posts are gathered."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from ....models.compiled.strings import holding
from ....schemas.batches import CLIPPED, NOTICES, POSTS, Gap
from ..cells import tidied
from ..times import MONTHS
from ..validate import Draft

Id = str | int | None
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
RECORD = pa.field("record", pa.int64())
POST_FIELDS = [
    RECORD,
    *(column.with_type(pa.string()) if column.name == "created_at" else column for column in POSTS),
]
REPOST_PREFIX = re.compile(r"^RT @(?P<handle>\w+): ?")
MONTH_NUMBERS = {name.title(): f"{number:02}" for name, number in MONTHS.items()}


class Fields(msgspec.Struct, gc=False):
    """Some fields of a JSON object; the others are stepped over. Nearly all may be absent, so
    that one faulty post does not cost the rest of its page."""


class Row(msgspec.Struct, gc=False, kw_only=True):
    """A post as a platform gave it. The fields are in the order of `POST_FIELDS`."""

    record: int
    id: Id
    author: Id
    created_at: Id
    text: str | None
    handle: str | None = None
    platform: str
    lang: str | None = None
    revision: int | None = None
    repost_of: Id = None
    repost_of_handle: str | None = None
    reply_to: Id = None
    reply_to_handle: str | None = None
    mentions: list[str] | None = None
    global_id: str | None = None


class Found:
    """The posts and notices of the records read so far."""

    def __init__(self, source: str, undelivered: int | None, public_only: bool) -> None:
        self.public_only = public_only
        self.source = source
        self.undelivered = undelivered  # X's running total of rate-limited posts
        self.included: Any = None  # the users and originals that a file beside this one holds
        self.record = 0
        self.skipped: list[str] = []
        self.skip = self.skipped.append  # takes the reason
        self.posts: list[Row] = []
        self.notices: list[tuple[Any, ...]] = []
        self.faults: list[tuple[int, str]] = []
        self.passed: Counter[tuple[str, str]] = Counter()
        self.gaps: list[Gap] = []

    def notice(
        self, kind: str, platform: str, *, id: Id = None, author: Id = None, target: Id = None
    ) -> None:
        self.notices.append((self.record, kind, id, author, target or None, platform))

    def reject(self, reason: str) -> None:
        self.faults.append((self.record, reason))

    def rate_limited(self, total: int, at: datetime | None) -> None:
        """The total runs for one connection, so a fall means that a new one began."""
        before, self.undelivered = self.undelivered, total
        lost = None if before is None else total - before if total >= before else total
        self.passed["notice", "rate limit"] += 1
        if lost != 0:
            at = at or datetime.now(UTC)
            self.gaps.append(Gap(self.source or "x", "rate limit", at, at, lost))

    def add_to(self, draft: Draft) -> None:
        if self.posts:
            draft.posts.append(_table(map(msgspec.structs.astuple, self.posts), POST_FIELDS))
        if self.notices:
            draft.notices.append(_table(self.notices, [RECORD, *NOTICES][:-1]))
        draft.faults += self.faults
        draft.receipt.passed += self.passed
        for reason, count in Counter(self.skipped).items():
            draft.receipt.passed["skipped", reason] += count
        draft.receipt.gaps += self.gaps


def _table(rows: Iterable[tuple[Any, ...]], fields: Sequence[pa.Field]) -> pa.Table:
    columns = {}
    for field, values in zip(fields, zip(*rows, strict=True), strict=True):
        try:
            columns[field.name] = pa.array(values, field.type)
        except (pa.ArrowTypeError, OverflowError):  # ids and times may be JSON numbers
            texts = [None if value is None else str(value) for value in values]
            columns[field.name] = pa.array(texts, field.type)
    if "text" in columns and columns["platform"][0].as_py() == "x":
        mark_clipped(columns)
    return pa.table(columns | {name: tidied(columns[name]) for name in ("id", "author")})


class Format(NamedTuple):
    """One shape of record. Its type must refuse every record that does not fit."""

    name: str
    marks: str  # the top-level keys by which it is recognised
    record: type[Fields]
    read: Callable[[Any, Found], None]
    alone: bool = False  # a short message, which has no keys but these
    envelope: bool = False  # it holds or names posts, and has no text of its own
    unless: str = ""  # keys that show a record to be somebody's own
    proof: Callable[[Any], bool] | None = None  # a look inside, which --columns does not overrule

    def fits(self, keys: set[str]) -> bool:
        marks = self.marks.split()
        if not keys.issuperset(marks):
            return False
        return len(keys) == len(marks) if self.alone else keys.isdisjoint(self.unless.split())


def skipped(name: str, marks: str, reason: str) -> Format:
    return Format(name, marks, Fields, lambda _record, found: found.skip(reason), alone=True)


def mark_clipped(columns: dict[str, pa.Array]) -> None:
    if (suspect := holding(columns["text"], "…".encode()[-1:])).true_count:
        ends = pc.match_substring_regex(columns["text"].filter(suspect), r"…(?: https?://\S+)?$")
        marks = pc.if_else(pc.replace_with_mask(suspect, suspect, ends), CLIPPED, None)
        columns["revision"] = pc.coalesce(columns.get("revision", marks), marks)


def quoting(text: str | None, handle: Id, quoted: str | None) -> str | None:
    """Quoted words follow ` QT @name`, which the analyzer takes as the end of the author's own."""
    return f"{text} QT @{handle or 'unknown'} {quoted}" if quoted and text is not None else text


class Mention(Fields):
    id_str: str | None = None
    screen_name: str | None = None


class Entities(Fields):
    user_mentions: list[Mention] | None = None


def mentioned(entities: Entities | None) -> list[str] | None:
    if not entities or not entities.user_mentions:
        return None
    return [
        name for user in entities.user_mentions for name in (user.id_str, user.screen_name) if name
    ]


def iso_time(written: str | None) -> str | None:
    """
    >>> iso_time("Thu Jul 28 16:10:07 +0000 2022")
    '2022-07-28T16:10:07+0000'
    """
    if written and len(written) == 30 and (month := MONTH_NUMBERS.get(written[4:7])):
        return f"{written[26:]}-{month}-{written[8:10]}T{written[11:19]}{written[20:25]}"
    return written


def first_version(id: Id, history: list[Id] | None) -> tuple[Id, int | None]:
    """Each edit has a new id. A post goes by its first, and by how many edits came since."""
    if not history or len(history) == 1:
        return id, None
    return history[0], history.index(id) if id in history else len(history)


def without_prefix(text: str | None) -> tuple[str | None, str | None]:
    """The clipped words of a repost whose original is absent, and the handle before them."""
    prefix = REPOST_PREFIX.match(text or "")
    return (prefix.string[prefix.end() :], prefix[1]) if prefix else (text, None)
