"""The checks that every post passes, whatever its form, and those on a file's first records."""

import functools
import hashlib
import html
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.accounts import account_keys
from ...models.compiled.strings import holding
from ...models.text.languages import language_code
from ...schemas.arrays import Ints
from ...schemas.batches import GLOBAL_ID_BYTES, NOTICES, POSTS, PostBatch, Receipt, Reject
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from ..clock import DAY, wall_time
from .cells import as_text, holds_any
from .times import date_orders, parse_times, true_times

log = logging.getLogger(__name__)
Place = Callable[[int], str]

REQUIRED = ("id", "author", "created_at", "text")
ROUNDED = r"^\d[.,]\d+[eE]\+?[12]\d$|^\d[eE]\+[12]\d$"
ROUNDED_REMEDY = (
    "was rounded by a spreadsheet (like 1.23E+18) and cannot be repaired; export it again as "
    "text, or name another column with --columns"
)
NOT_TEXT = "not UTF-8 text; name the file's encoding, as in --encoding cp1252"
TOO_LARGE = "the record is larger than input.max_record_bytes"
NOTICE_NEEDS = {
    "delete": ("id",),
    "delete_account": ("author",),
    "deactivate_account": ("author",),
    "follow": ("author", "target"),
    "unfollow": ("author", "target"),
}
YEAR_1900_US = -2_208_988_800_000_000
BY_CONTENT = ""  # as the name of the id column
REJECT_CONTENT_BYTES = 2_000
NO_POSTS = pa.Table.from_batches([], POSTS)
NO_NOTICES = pa.Table.from_batches([], NOTICES)
# A spreadsheet keeps 15 digits and fills the rest with zeros.
LONG_NUMBER, ZERO_FILLED = r"^\d{16,19}$", r"^\d{15}0+$"
OBJECT = r"""^\{\s*["']\w+["']:"""  # as a data frame writes a nested value
TELLING_ZEROS = 9  # one chance in a billion for true ids
_nulls = functools.lru_cache(16)(pa.nulls)


@dataclass
class Draft:
    """Unchecked posts and notices. Each table has a `record` column, which says where a row came
    from, and may lack any other. `created_at` is still as the source wrote it."""

    place: Place
    content: Callable[[int], bytes | None] = lambda _record: None
    posts: list[pa.Table] = field(default_factory=list)
    notices: list[pa.Table] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)
    receipt: Receipt = field(default_factory=Receipt)
    formats: dict[str, dict[str, str]] = field(default_factory=dict)  # each with its columns
    refusal: InputError | None = None  # of records that lack a column

    def finish(self, settings: InputSettings) -> PostBatch:
        posts = [self._checked_posts(table, settings) for table in self.posts if len(table)]
        notices = [self._checked_notices(table) for table in self.notices if len(table)]
        for record, reason in sorted(self.faults):
            content = self.content(record)
            excerpt = content and content[:REJECT_CONTENT_BYTES].decode(errors="replace")
            self.receipt.rejects.append(Reject(reason, self.place(record), excerpt or None))
        batch = PostBatch(NO_POSTS, NO_NOTICES, self.receipt)
        before: Ints = np.zeros(0, np.int64)
        if posts:
            batch.posts, before = _in_order(posts)
        if notices:
            table, records = _in_order(notices)
            after = pa.array(np.searchsorted(before, records), pa.int32())
            batch.notices = table.set_column(len(NOTICES) - 1, "after_posts", after)
        return batch

    def times(self, settings: InputSettings) -> Ints:
        """Those of its posts that can be read, in their order."""
        tables = []
        for table in self.posts:
            at, _ = parse_times(table["created_at"].combine_chunks(), settings)
            tables.append(pa.table({"at": at, "record": table["record"]}))
        times = _in_order(tables)[0]["at"].drop_null() if tables else NO_POSTS["created_at"]
        return np.asarray(times.cast(pa.int64()))

    def _checked_posts(self, table: pa.Table, settings: InputSettings) -> pa.Table:
        columns = _completed(table, POSTS, "unix")
        if settings.columns.get("id") == BY_CONTENT:
            id_from_content(columns)
        columns["created_at"], faults = parse_times(columns["created_at"], settings)
        if "unix" in columns:
            columns["created_at"] = true_times(columns["created_at"], columns.pop("unix"))
        for reason, rows in _post_faults(columns, settings):
            for row in pc.indices_nonzero(rows).to_pylist():
                faults.setdefault(row, reason)
        posts = self._without(pa.table(columns), faults)
        if settings.languages:
            wanted = {"und", *map(language_code, settings.languages)}
            marks = posts["lang"].unique().to_pylist()  # a post may have several: es,en
            fit = [m for m in marks if not m or wanted & {*map(language_code, m.split(","))}]
            found = pc.is_in(posts["lang"], pa.array(fit, pa.string()))
            posts = self._only(posts, found, "another language")
        if settings.keywords:
            pattern = _keyword_pattern(settings.keywords)
            found = pc.match_substring_regex(_unescaped(posts["text"]), pattern, ignore_case=True)
            if settings.exempt:
                exempt = account_keys(pa.array(settings.exempt))
                for name in ("author", "handle"):
                    found = pc.or_(found, np.isin(account_keys(posts[name]), exempt))
            posts = self._only(posts, found, "no keyword")
        return posts

    def _checked_notices(self, table: pa.Table) -> pa.Table:
        columns = _completed(table, NOTICES)
        kinds = columns["kind"]
        unknown = pc.invert(pc.is_in(kinds, pa.array(list(NOTICE_NEEDS))))
        checks = [(f"notice is not one of {', '.join(NOTICE_NEEDS)}", unknown)]
        for name in ("id", "author", "target"):
            needing = pa.array([kind for kind, needs in NOTICE_NEEDS.items() if name in needs])
            absent = pc.and_(pc.is_in(kinds, needing), columns[name].is_null())
            checks += [(f"the notice has no {name}", absent), *_rounded(name, columns[name])]
        faults = {
            row: reason for reason, rows in checks for row in pc.indices_nonzero(rows).to_pylist()
        }
        return self._without(pa.table(columns), faults)

    def _without(self, table: pa.Table, faults: dict[int, str]) -> pa.Table:
        if not faults:
            return table
        records = table["record"].to_numpy()
        self.faults += [(int(records[row]), reason) for row, reason in faults.items()]
        sound = np.ones(len(table), bool)
        sound[list(faults)] = False
        return table.filter(sound)

    def _only(self, posts: pa.Table, wanted: pa.Array, reason: str) -> pa.Table:
        kept = posts.filter(wanted)
        if len(kept) < len(posts):
            self.receipt.passed["skipped", reason] += len(posts) - len(kept)
        return kept


def id_from_content(columns: dict[str, pa.Array]) -> None:
    """So that a row without an id is still known when it comes again."""
    parts = (as_text(columns[name]) for name in ("author", "created_at", "text"))
    rows = pc.binary_join_element_wise(*parts, "\0", null_handling="replace").cast(pa.binary())
    digests = (hashlib.blake2b(row, digest_size=10).hexdigest() for row in rows.to_pylist())
    columns["id"] = pa.array([f"row-{digest}" for digest in digests], pa.string())


def numbered(prefix: str, before: int) -> Place:
    """Names each record by its number, when so many came before the first."""
    return lambda index: f"{prefix}{before + index + 1}"


def _completed(table: pa.Table, schema: pa.Schema, *kept: str) -> dict[str, pa.Array]:
    columns = {column.name: _nulls(len(table), column.type) for column in schema}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in columns or name in ("record", *kept):
            columns[name] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return columns


def _post_faults(
    columns: dict[str, pa.Array], settings: InputSettings
) -> Iterator[tuple[str, pa.Array]]:
    """Each reason to reject, with its rows. A cheap test of the whole column comes first."""
    for name in REQUIRED:
        if columns[name].null_count:
            yield f"no {name}", columns[name].is_null()
    for name in ("id", "author"):
        yield from _rounded(name, columns[name])
    times = columns["created_at"].view(pa.int64())
    earliest, latest = (bound.as_py() or 0 for bound in pc.min_max(times).values())
    horizon = wall_time() + DAY
    if latest > horizon:
        yield "created_at is in the future", pc.greater(times, horizon)
    if earliest < YEAR_1900_US:
        yield "created_at is before 1900", pc.less(times, YEAR_1900_US)
    limit = settings.max_text_characters
    if (pc.max(pc.binary_length(columns["text"])).as_py() or 0) > limit:
        too_long = pc.greater(pc.utf8_length(columns["text"]), limit)
        yield "the text is longer than input.max_text_characters", too_long


def _rounded(name: str, ids: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if holds_any(ids, b"+.,"):
        yield f"the {name} {ROUNDED_REMEDY}", pc.match_substring_regex(ids, ROUNDED)


def _in_order(tables: list[pa.Table]) -> tuple[pa.Table, Ints]:
    table = tables[0] if len(tables) == 1 else pa.concat_tables(tables).sort_by("record")
    records: Any = np.from_dlpack(table["record"].combine_chunks())
    return table.drop_columns("record"), records


def _unescaped(texts: pa.ChunkedArray) -> pa.Array:
    escaped = holding(texts := texts.combine_chunks(), b"&")
    decoded = pa.array(map(html.unescape, texts.filter(escaped).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, escaped, decoded)


def _keyword_pattern(keywords: tuple[str, ...]) -> str:
    """Whole words, except in scripts that are written without spaces."""
    edge = r"[^\pL\pN]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    phrases = []
    for keyword in keywords:
        words = (re.escape(word) for word in keyword.strip().rstrip("*").split())
        phrases.append(r"\s+".join(words) + ("" if keyword.endswith("*") else f"(?:$|{edge})"))
    return f"(?:^|{edge})(?:{'|'.join(phrases)})"


def settled(
    first: Draft, rest: Iterable[Draft], name: str, settings: InputSettings
) -> InputSettings:
    """The settings to read the file with. `rest` is read only while dates are in doubt."""
    for table in first.posts:
        for column in ("id", "author"):
            if is_zero_filled(table[column]):
                raise InputError(f"{name}: the {column} {ROUNDED_REMEDY}.")
            if pc.all(pc.match_substring_regex(table[column], OBJECT)).as_py():
                raise InputError(
                    f"{name}: the {column} is a whole object, written as text. Read the JSON that "
                    f"it came from, or name another column with --columns {column}=NAME."
                )
    if "id" not in settings.columns and "table" in first.formats and _are_parents(first.posts):
        settings = settings.model_copy(update={"columns": settings.columns | {"id": BY_CONTENT}})
    if settings.dates is None:
        orders: set[str] = set()
        for draft in itertools.chain([first], rest):
            for table in draft.posts:
                orders |= date_orders(table["created_at"].combine_chunks())
            if orders != {"either"}:
                break
        if len(shown := orders - {"either"}) == 1:
            settings = settings.model_copy(update={"dates": shown.pop()})
        elif "either" in orders:
            raise InputError(
                f"{name} has dates like 03/11/2020, which could have the day or the month first. "
                "Pass --dates dmy or --dates mdy."
            )
    return settings


def _are_parents(tables: list[pa.Table]) -> bool:
    """Whether ids are shared by different posts, as that of a video is by its comments."""
    posts = pa.concat_tables(table.select(["id", "author", "text"]) for table in tables)
    rows = set(zip(*posts.to_pydict().values(), strict=True))
    ids = {id for id, _, _ in rows}
    # Short ids may merely start again with each author, and the scorer keeps those apart.
    share = 0.5 if all(len(id or "") < GLOBAL_ID_BYTES for id in ids) else 0.95
    return len(ids) < share * len(rows) and len(ids) < len({row[:2] for row in rows})


def refuse_if_hopeless(first: Draft, settings: InputSettings) -> None:
    """Stop at once if every record is rejected, and an option would put that right."""
    batch = first.finish(settings)
    for sources in first.formats.values() if len(batch.posts) > 1 else ():
        for name in {"text", "author"} & sources.keys():
            if not any(map(str.strip, batch.posts[name].to_pylist())):
                empty = f"{first.place(0)}: the column {sources[name]} is empty here and below."
                if name == "text":
                    raise InputError(f"{empty} Name the text with --columns text=NAME.")
                log.warning("%s These posts count for topics, and for no person.", empty)
    if not (len(batch.posts) or len(batch.notices) or batch.receipt.passed):
        if first.refusal:
            raise first.refusal
        for reject in batch.receipt.rejects:
            if " --" in reject.reason:
                raise InputError(f"{reject.place}: {reject.reason}.")


def is_zero_filled(ids: pa.ChunkedArray) -> bool:
    long = ids.filter(pc.match_substring_regex(ids, LONG_NUMBER)).unique()
    if not pc.all(pc.match_substring_regex(long, ZERO_FILLED)).as_py():
        return False
    return sum(len(id) - 15 for id in long.to_pylist()) >= TELLING_ZEROS
