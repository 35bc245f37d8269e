"""What kind of file this is, from its first bytes."""

import re
from pathlib import PurePath

from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .delimited import Delimited, find_header, require_text
from .framing import Documents, Events, Framer, Lines
from .layouts import match_layout
from .records import BOM, RecordReader

HEAD_BYTES = 1 << 16
PARQUET = b"PAR1"
UNSUPPORTED = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save it as CSV",
    PARQUET: "Parquet, which cannot be piped or compressed. Name the file itself",
}
JSON_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)
# An array of objects, or an object whose first line neither closes it nor is followed by another.
DOCUMENT = re.compile(rb"\s*(?:\[\s*(?:[{\]]|$)|\{[ \t\r]*\n(?!\{)|\{[^\n]*[,{\[]\r?\n[ \t\"])")
EVENT = re.compile(rb"(?:\s*:[^\n]*\n)*\s*event:")


def refuse_binary(head: bytes, name: str) -> None:
    for start, what in UNSUPPORTED.items():
        if head.startswith(start):
            raise InputError(f"{name} is {what}.")


def is_json(head: bytes, name: str) -> bool:
    endings = set(PurePath(name.lower()).suffixes[-2:])
    if head.lstrip().startswith(b"{") or DOCUMENT.match(head) or not head.strip():
        return True
    if endings & {".csv", ".tsv"}:
        return False
    return bool(endings & {".jsonl", ".ndjson", ".json"} or JSON_LINE.search(head))


def choose_framer(head: bytes, name: str, reader: RecordReader) -> tuple[Framer, int]:
    """The way to cut this file into records, and where the first one begins."""
    refuse_binary(head, name)
    start = len(BOM) if head.startswith(BOM) else 0
    head = head[start:]
    require_text(head[:4], name)
    if EVENT.match(head):
        return Events(name, reader), start
    if is_json(head, name):
        return (Documents if DOCUMENT.match(head) else Lines)(name, reader), start
    require_text(head, name)
    settings: InputSettings = reader.settings
    header = find_header(head, name, lambda names: match_layout(names, settings))
    return Delimited(name, reader, header, match_layout(header.names, settings)), start + header.end
