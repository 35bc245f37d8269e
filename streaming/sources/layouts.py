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
from .drafts import REQUIRED, Draft
from .formats.tables import FOLLOWS, LAYOUTS, NOTICES, PLAIN, Layout

Pairs = tuple[tuple[str, str], ...]


class MissingColumnsError(InputError):
    """These columns are not a table of posts. The message holds none of the user's names."""


class Mapped(NamedTuple):
    """A layout matched to one header."""

    layout: Layout
    sources: dict[str, str]  # our name -> the table's
    assumed: Pairs = ()  # values for columns that the table lacks

    def add(self, draft: Draft, table: pa.Table, records: Ints) -> None:
        """Put a table's rows into the draft."""
        columns = {}
        for ours, theirs in self.sources.items():
            column = table[theirs]
            if column.null_count == len(table) and ours in OPTIONAL and self.layout is PLAIN:
                continue
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            try:
                columns[ours] = READERS.get(ours, cells.optional)(column)
            except pa.ArrowException:
                raise InputError(
                    f"The column {theirs} holds {column.type}, which cannot be read as {ours}. "
                    "Name another with --columns."
                ) from None
        for name, value in (*self.layout.constants.items(), *self.assumed):
            columns.setdefault(name, pa.repeat(value, len(table)))
        for repair in self.layout.repairs:
            repair(columns)
        parts = draft.notices if "kind" in columns else draft.posts
        numbers = pa.Array.from_buffers(pa.int64(), len(records), [None, pa.py_buffer(records)])
        parts.append(pa.table(columns | {"record": numbers}))


def _times(column: pa.Array) -> pa.Array:
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        return column
    return cells.as_text(column)


def _revisions(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type):
        return column.cast(pa.int64())
    digits = pc.extract_regex(cells.tidied(column), r"^(?P<whole>\d{1,18})(?:\.0*)?$")
    return pc.struct_field(digits, "whole").cast(pa.int64())


OPTIONAL = set(POSTS.names) - set(REQUIRED)
READERS: Mapping[str, Callable[[pa.Array], pa.Array]] = {
    "id": cells.tidied,
    "author": cells.tidied,
    "target": cells.tidied,
    "created_at": _times,
    "text": cells.as_text,
    "revision": _revisions,
    "mentions": cells.name_lists,
    "mention_ids": cells.name_lists,
}


def match_layout(names: Sequence[str], settings: InputSettings) -> Mapped:
    """The layout of a table with these columns."""
    renamed, assumed = tuple(settings.columns.items()), tuple(settings.assume.items())
    return _match(tuple(names), settings.format, renamed, assumed)


@functools.lru_cache(256)
def _match(names: tuple[str, ...], format: str, renamed: Pairs, assumed: Pairs) -> Mapped:
    header = Columns(names)
    chosen = {ours: header.find(theirs) for ours, theirs in renamed}
    keys = header.keys | {cells.column_key(ours) for ours, theirs in chosen.items() if theirs}
    forced = [layout for layout in LAYOUTS if layout.name == format]
    missing = list(REQUIRED)
    for layout in (NOTICES, *(forced or LAYOUTS), FOLLOWS):
        if layout not in forced and not keys >= set(map(cells.column_key, layout.marks.split())):
            continue
        sources = {}
        for ours, spellings in layout.columns.items():
            option = FOLLOWS.columns[ours] if layout is FOLLOWS else ours
            found = chosen[option] if option in chosen else header.find(*spellings.split())
            if found:
                sources[ours] = found
        if layout in (NOTICES, FOLLOWS):
            return Mapped(layout, sources)
        sources |= {ours: found for ours, found in chosen.items() if found and ours in POSTS.names}
        if "author" not in sources and "author" not in chosen and "handle" in sources:
            sources["author"] = sources["handle"]
        required = set(REQUIRED) - dict(assumed).keys()
        needed = [name for name in POSTS.names if name in required or name in chosen]
        if not (missing := [name for name in needed if name not in sources]):
            return Mapped(layout, sources, assumed)
    raise MissingColumnsError(
        f"no {' or '.join(missing)}; name yours with --columns "
        + ",".join(f"{name}=NAME" for name in missing)
    )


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
                closest = [
                    name for name in alike if name.casefold() == spelling.casefold()
                ] or alike
                if len(closest) > 1:
                    raise MissingColumnsError(f"two {spelling} columns; rename or remove one")
                return closest[0]
        return None
