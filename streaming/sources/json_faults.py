"""Faulty JSON: mending what programs often write, and saying why the rest cannot be read."""

import codecs
import re
from typing import Any

import msgspec

from .formats.base import Fields
from .validate import NOT_TEXT

BOM = codecs.BOM_UTF8
UNREADABLE = (ValueError, RecursionError)
# An escaped backslash, a surrogate pair, or half of one.
SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
STRING = rb'("(?:[^"\\]++|\\.)*+"?)'
EMPTY = re.compile(STRING + rb"|\{\s*\}")
NOT_NUMBERS = re.compile(STRING + rb"|NaN|-?Infinity")
LAST_COMMA = re.compile(rb",(?=\s*[}\]])")


def mended(record: bytes) -> bytes:
    """Without what programs often write although JSON forbids it."""
    if b"\\ud" in record or b"\\uD" in record:  # half a pair is left where a text was clipped
        record = SURROGATES.sub(lambda match: match[1] or rb"\ufffd", record)
    if b"NaN" in record or b"Infinity" in record:
        record = NOT_NUMBERS.sub(lambda match: match[1] or b"null", record)
    if LAST_COMMA.search(record):
        record = re.sub(STRING + b"|" + LAST_COMMA.pattern, lambda match: match[1] or b"", record)
    return record.removeprefix(BOM).rstrip().removesuffix(b",")


def empty_as_null(record: bytes) -> bytes:
    """R writes {} for an empty list."""
    return EMPTY.sub(lambda match: match[1] or b"null", record)


def why_not_json(record: bytes, error: Exception) -> str:
    """In words that quote none of the record."""
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    try:
        codecs.utf_8_decode(record)  # lets a last character be cut off
    except UnicodeError:
        return NOT_TEXT
    if record.lstrip().startswith(b"{") and record.count(b"{") > record.count(b"}"):
        return "the record is cut off"
    return "not valid JSON"


def why_not_of(record: type[Fields], fields: dict[str, Any]) -> str:
    for field in msgspec.structs.fields(record):
        if field.encode_name in fields and field.type is not msgspec.Raw:
            try:
                msgspec.convert(fields[field.encode_name], field.type)
            except UNREADABLE:
                return f"{field.encode_name} is incomplete or of the wrong type"
    return "a field is missing or out of range"
