"""Tables of posts: which columns hold what, for each tool that writes them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.arrays import Ints
from ...schemas.batches import POSTS
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from . import cells
from .formats.layouts import FOLLOWS, LAYOUTS, LONGER_TEXTS, NOTICES, PLAIN, TABLE, Layout
from .validate import REQUIRED, Draft, id_from_content

POST_ADDRESS = r"^https?://[^/]+/(?:profile/)?@?(?P<account>[^/]{2,})/(?:status|posts?|video)/\w"

ADDRESSES = ("url", "tweet_url", "post_url", "permalink", "link")
CHOOSABLE = (*POSTS.names, "title")
Pairs = tuple[tuple[str, str], ...]
Chosen = dict[str, str | None]  # our name -> the one in --columns, if the table has it


class MissingColumnsError(InputError):
    """A table lacks columns. The message holds none of the user's names."""

    def __init__(self, lacking: str = "", count: int = 1) -> None:
        super().__init__(lacking)
        self.count = count

    def about(self, table: str, names: Sequence[str]) -> InputError:
        """The whole message, for the user's own eyes."""
        named = [name[:30] for name in names if name]
        listed = ", ".join(named[:12]) + ", ..." * (len(named) > 12)
        return InputError(f"{table} has {self}. Its columns are {listed or 'none'}.")


class Mapped(NamedTuple):
    """A layout matched to one header."""

    layout: Layout
    sources: dict[str, str]  # our name -> the table's
    assumed: Pairs = ()  # values for columns that the table lacks

    def add(self, draft: Draft, table: pa.Table, records: Ints) -> None:
        """Put a table's rows into the draft. Those with a `kind` are notices."""
        columns = self._read(table)
        for name, value in (*self.layout.constants.items(), *self.assumed):
            columns.setdefault(name, pa.repeat(value, len(table)))
        if "text" in columns:
            _complete(columns)
        for repair in self.layout.repairs:
            repair(columns)
        draft.formats[self.layout.name] = self.sources
        if "text" in columns and "id" not in columns:
            id_from_content(columns)
        numbers = pa.Array.from_buffers(pa.int64(), len(records), [None, pa.py_buffer(records)])
        rows = pa.Table.from_arrays([*columns.values(), numbers], [*columns, "record"])
        if "kind" not in columns:
            draft.posts.append(rows)
        elif "text" not in columns:
            draft.notices.append(rows)
        else:
            draft.posts.append(rows.filter(columns["kind"].is_null()))
            draft.notices.append(rows.filter(columns["kind"].is_valid()))

    def _read(self, table: pa.Table) -> dict[str, pa.Array]:
        columns = {}
        for ours, theirs in self.sources.items():
            column = table[theirs]
            if column.null_count == len(table) and ours in OPTIONAL and self.layout is PLAIN:
                continue
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            try:
                columns[ours] = READERS.get(ours, cells.tidied)(column)
            except pa.ArrowException:
                raise InputError(
                    f"The column {theirs} holds {column.type}, which cannot be read as {ours}. "
                    "Name another with --columns."
                ) from None
        return columns


def _complete(columns: dict[str, pa.Array]) -> None:
    """An author that is missing or a placeholder is empty: the post is nobody's."""
    if "title" in columns:
        parts = (columns[name].fill_null("") for name in ("title", "text"))
        columns["text"] = pc.utf8_trim(pc.binary_join_element_wise(*parts, "\n"), "\n")
    if "address" in columns:
        columns["author"] = pc.struct_field(pc.extract_regex(columns["address"], POST_ADDRESS), 0)
    elif "author" in columns:
        author = columns["author"]
        if author.null_count:
            author = pc.coalesce(author, columns.get("handle", author), "")
        if cells.holds_any(author, [b"[", b"<", b" ", b"nonymous"]):
            author = pc.replace_substring_regex(author, cells.NOBODY, "")
        columns["author"] = author


def _times(column: pa.Array) -> pa.Array:
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        return column
    return cells.as_text(column)


def _revisions(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type):
        return column.cast(pa.int64())
    digits = pc.extract_regex(cells.tidied(column), r"^(?P<whole>-1|\d{1,18})(?:\.0*)?$")
    return pc.struct_field(digits, "whole").cast(pa.int64())


OPTIONAL = set(POSTS.names) - set(REQUIRED)
READERS: Mapping[str, Callable[[pa.Array], pa.Array]] = {
    "created_at": _times,
    "text": cells.without_markup,
    **dict.fromkeys(("title", *LONGER_TEXTS), lambda one: cells.without_markup(cells.tidied(one))),
    "lang": cells.language_codes,
    "reply_to": cells.first_names,
    "repost_of": cells.first_names,
    "revision": _revisions,
    "mentions": cells.name_lists,
}


def match_layout(names: Sequence[str], settings: InputSettings, needs_id: bool = False) -> Mapped:
    """The layout of a table with these columns. A JSON record `needs_id`: its fellows have one."""
    renamed, assumed = tuple(settings.columns.items()), tuple(settings.assume.items())
    mapped = _match(tuple(names), settings.format, renamed, assumed, needs_id)
    if isinstance(mapped, Mapped):
        return mapped
    raise MissingColumnsError(*mapped)


@functools.lru_cache(1024)
def _match(
    names: tuple[str, ...], format: str, renamed: Pairs, assumed: Pairs, needs_id: bool
) -> Mapped | tuple[str, int]:
    header, given = Columns(names), dict(renamed)
    if "+" in given.get("text", "") and given["text"] not in names:
        given["title"], _, given["text"] = given["text"].partition("+")
    chosen = {ours: header.find(theirs) for ours, theirs in given.items()}
    keys = header.keys | {cells.column_key(ours) for ours, theirs in chosen.items() if theirs}
    forced = [layout for layout in LAYOUTS if layout.name == format]
    notices = _sources(NOTICES, header, chosen) if _has_marks(NOTICES, keys) else {}
    for layout in forced or [layout for layout in LAYOUTS if _has_marks(layout, keys)]:
        sources = _post_sources(layout, header, chosen, dict(assumed))
        # A tool's table has ids. And without authors, two people's like answers would be one.
        id_made = not needs_id and layout is TABLE and "author" in sources
        spared = {*dict(assumed), *(["id"] if id_made else [])}
        needed = [name for name in CHOOSABLE if name in {*REQUIRED} - spared or name in chosen]
        if not (missing := [name for name in needed if name not in sources]):
            return Mapped(layout, notices | sources, assumed)
    if notices:
        return Mapped(NOTICES, notices)
    if _has_marks(FOLLOWS, keys):
        by_header = {ours: chosen[name] for ours, name in FOLLOWS.columns.items() if name in chosen}
        return Mapped(FOLLOWS, _sources(FOLLOWS, header, by_header))
    return _lacking(missing, chosen), len(missing)


def _has_marks(layout: Layout, keys: set[str]) -> bool:
    marks = (mark.split("|") for mark in layout.marks.split())
    return all(keys.intersection(map(cells.column_key, mark)) for mark in marks)


def _sources(layout: Layout, header: "Columns", chosen: Chosen) -> dict[str, str]:
    found = {
        ours: chosen[ours] if ours in chosen else header.find(*spellings.split())
        for ours, spellings in layout.columns.items()
    }
    return {ours: theirs for ours, theirs in found.items() if theirs}


def _post_sources(
    layout: Layout, header: "Columns", chosen: Chosen, assumed: dict[str, str]
) -> dict[str, str]:
    for name, rivals in (("text", LONGER_TEXTS), ("created_at", ["unix"])):
        if name in chosen:  # nothing takes the place of the user's choice
            chosen = chosen | dict.fromkeys(rivals)
    sources = _sources(layout, header, chosen)
    sources |= {ours: found for ours, found in chosen.items() if found and ours in CHOOSABLE}
    if "author" not in sources | chosen:
        if "handle" in sources:
            sources["author"] = sources["handle"]
        elif "author" not in assumed and (address := header.find(*ADDRESSES)):
            sources["author"] = sources["address"] = address
    # Beside a comment, a title is its parent's. But a `selftext` only adds to one.
    selftext, title = header.find("selftext"), header.find("title")
    if selftext and title and sources.get("text") == selftext:
        sources.setdefault("title", title)
    if sources.get("unix") == sources.get("created_at"):
        sources.pop("unix", None)
    return sources


def _lacking(missing: list[str], chosen: Chosen) -> str:
    if misnamed := [name for name in missing if name in chosen]:
        return f"no {' or '.join(misnamed)} under the name that --columns gives"
    remedy = "name yours with --columns " + ",".join(f"{name}=NAME" for name in missing)
    if set(missing) <= {"author", "created_at"}:
        remedy += ", or give one value for all in the setting input.assume"
    return f"no {' or '.join(missing)}; {remedy}"


class Columns:
    """The names in a header, found in any case, spacing and punctuation."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names: dict[str, list[str]] = {}
        for name in names:
            self._names.setdefault(cells.column_key(name), []).append(name)
        self.keys = set(self._names)

    def find(self, *spellings: str) -> str | None:
        """The first of these that is present."""
        for spelling in spellings:
            if alike := self._names.get(cells.column_key(spelling)):
                exact = [name for name in alike if name.casefold() == spelling.casefold()]
                if len(exact) > 1:
                    raise MissingColumnsError(f"two {spelling} columns; rename or remove one", 0)
                return (exact or alike)[0]
        return None
