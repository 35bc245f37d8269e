"""Columns of text as people and programs leave them: padded, guarded, or typed as numbers."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.strings import places_of, string_buffers

PADDING = " \0\t\r\n\u00a0\u200b\ufeff"
PADDING_BYTES = b" \0\t\r\n\xa0\x8b\xbf"  # the last byte of each in UTF-8
# What keeps a spreadsheet from reading a cell as a number or a formula: '123 and ="123".
GUARDED = r"""^(?:'([-+=@\d].*)|="(.*)")$"""
NO_TEXT = pa.nulls(1, pa.string())[0]
# How R, pandas, spreadsheets and SQL write a missing value.
MISSING = ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"]
LONGEST_MISSING = max(map(len, MISSING))
# What platforms leave in place of an author.
NOBODY = r"(?i)^(?:[\[<][\w ]+[\]>]|deleted (?:account|user)|anonymous)$"
MARKUP = re.compile(
    r"</?(?:(?P<line>br|p|div|li|[uo]l|h[1-6r]|blockquote|pre|t[rdh]|table)"
    r"|[abisu]|em|strong|span|code|del|su[bp]|font|wbr|img)(?:\s+[\w-]+=[^<>]*)?\s*/?>"
    r"|<U\+(?P<code>(?!D[89A-F])[0-9A-F]{4}|000[1-9A-F][0-9A-F]{4})>"  # as R writes on Windows
    r"|\A\[(?:deleted|removed)\]\Z",
    re.IGNORECASE,
)
FEW = 1000  # texts, whose bytes are sooner copied and searched than handed to a kernel
ACCOUNT_KEYS = "screen_name|username|handle|acct|user_id|id_str|id|did"


@functools.lru_cache(4096)
def column_key(name: str) -> str:
    """A header without its case, spacing and punctuation.

    >>> column_key(" Created At ") == column_key("createdAt") == column_key("created_at")
    True
    """
    nested = re.sub(r"[./]name$", " display name", name.casefold())  # `user.name` is no `username`
    return re.sub(r"[\W_]+", "", nested)


def holds_any(strings: pa.Array, wanted: Iterable[int | bytes]) -> bool:
    """Whether any of these bytes may occur: a far cheaper test than a pass over each string."""
    characters = bytes(strings.buffers()[2] or b"")
    return any(byte in characters for byte in wanted)


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings. Whole numbers that a data frame made floats lose their `.0`."""
    if pa.types.is_string(column.type):
        return column
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) < 2**53:
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
    return column.cast(pa.string())


def json_text(value: Any) -> str | None:
    """A value from JSON or a dict as the cell that a table would hold."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Real | Decimal | UUID):
        return None
    if isinstance(value, Integral | Decimal | UUID):
        return str(value)
    number = float(value)
    if number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    return None if math.isnan(number) else str(value)


def tidied(column: pa.Array, missing: Sequence[str] = MISSING) -> pa.Array:
    """Names and ids without padding or guards, and null for those that are `missing`.

    >>> tidied(pa.array([" ann ", '="12"', "34.0", "NA", ""])).to_pylist()
    ['ann', '12', '34', None, None]
    """
    cells = as_text(column)
    characters = bytes(cells.buffers()[2] or b"")
    if any(byte in characters for byte in PADDING_BYTES):
        cells = pc.utf8_trim(cells, PADDING)
    if b"'" in characters or b"=" in characters:
        cells = pc.replace_substring_regex(cells, GUARDED, r"\1\2")
    if b"." in characters and b".0" in characters:  # one byte is found far sooner than two
        cells = pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
    shortest = pc.min(pc.binary_length(cells)).as_py()
    has_n = b"N" in characters or b"n" in characters  # as each word for a missing value does
    if shortest == 0 or (has_n and (shortest or 0) <= LONGEST_MISSING):
        absent = pc.is_in(cells, pa.array(missing))
        if absent.true_count:
            cells = pc.if_else(absent, NO_TEXT, cells)
    return cells


def name_lists(column: pa.Array) -> pa.Array:
    """Lists of accounts, from lists or from text such as `["@a", "@b"]` and `a; b`.

    >>> name_lists(pa.array(["[{'username': 'ann', 'name': 'Ann Lee'}]", "@a; b"])).to_pylist()
    [['ann'], ['a', 'b']]
    """
    if column.type == pa.list_(pa.string()):
        return column
    if pa.types.is_nested(column.type):
        column = pa.array(map(str, column.to_pylist()), pa.string())
    if holds_any(column := tidied(column), b"{"):
        named = rf"""["'](?:{ACCOUNT_KEYS})["']: *["']?([^"',}} ]+)|[^"']+|."""
        objects = pc.match_substring(column, "{")
        column = pc.if_else(objects, pc.replace_substring_regex(column, named, r" \1"), column)
    spaced = pc.replace_substring_regex(column, r"""[\s,;|\[\]"']+@?|^@""", " ")
    return pc.ascii_split_whitespace(tidied(spaced))


def first_names(column: pa.Array) -> pa.Array:
    """One account, or the first of a list.

    >>> first_names(pa.array(["Ann Lee", "['bo', 'cy']"])).to_pylist()
    ['Ann Lee', 'bo']
    """
    nested = pa.types.is_nested(column.type)
    if not nested and not holds_any(column := tidied(column), b"[{"):
        return column
    firsts = tidied(pc.binary_join(pc.list_slice(name_lists(column), 0, 1), ""))
    if nested:
        return firsts
    return pc.if_else(pc.match_substring_regex(column, r"[\[{]"), firsts, column)


def without_markup(column: pa.Array) -> pa.Array:
    """
    >>> without_markup(pa.array(['1 < 2<br>Say <a href="/">yes</a>', "[removed]"])).to_pylist()
    ['1 < 2\\nSay yes', '']
    """
    texts = as_text(column)
    if len(texts) < FEW and not holds_any(texts, b"<["):
        return texts
    data, bounds = string_buffers(texts)
    suspect = bounds[1:] - bounds[:-1] == len("[removed]")
    places = places_of(ord("<"), data[bounds[0] : bounds[-1]]) + bounds[0]
    suspect[bounds.searchsorted(places, "right") - 1] = True
    marked = texts.filter(suspect).to_pylist() if suspect.any() else []
    bare = [MARKUP.sub(_in_place_of, text) for text in marked]
    return texts if bare == marked else pc.replace_with_mask(texts, suspect, pa.array(bare))


def _in_place_of(markup: re.Match[str]) -> str:
    return chr(int(markup["code"], 16)) if markup["code"] else "\n" * bool(markup["line"])


def language_codes(column: pa.Array) -> pa.Array:
    """
    >>> language_codes(pa.array(["English", "deu", "pt-BR", "['es', 'en']"])).to_pylist()
    ['en', 'de', 'pt-BR', 'es,en']
    """
    marks = pc.binary_join(name_lists(column), ",") if pa.types.is_nested(column.type) else column
    distinct = tidied(marks).dictionary_encode()
    codes = [re.findall(r"[\w-]+", mark) for mark in distinct.dictionary.to_pylist()]
    joined = [",".join(map(_language_code, names)) or None for names in codes]
    return pa.array(joined, pa.string()).take(distinct.indices)


def _language_code(name: str) -> str:
    if len(name) > 2 and name.isalpha() and name != "und":
        import iso639

        for spelling in filter(iso639.is_language, (name.title(), name.lower())):
            if code := iso639.Lang(spelling).pt1:
                return str(code)
    return name


def flattened(table: pa.Table) -> pa.Table:
    """Nested columns get dotted names, such as `user.name`."""
    while any(pa.types.is_struct(column.type) for column in table.schema):
        table = table.flatten()
    return table
