"""What kind of file this is, from its first bytes."""

import codecs
import re
from pathlib import PurePath

from ...schemas.errors import InputError
from .delimited import Delimited, find_header
from .drafts import NOT_TEXT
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
DOCUMENT = re.compile(
    rb"""\s*(?:
        \[\s*(?:[{\]]|$)                # an array of objects
        | \{[ \t\r]*\n(?!\{)            # an object that opens on a line of its own,
        | \{[^\n]*[,{\[]\r?\n[ \t"]     # or goes on in the next
        | \{[^\n]*\}\r*\{"(?![^\n]*\n.)  # objects with no newline between them
    )""",
    re.VERBOSE,
)
EVENT = re.compile(rb"(?:\s*:[^\n]*\n)*\s*event:")


def refuse_binary(head: bytes, name: str) -> None:
    for start, what in UNSUPPORTED.items():
        if head.startswith(start):
            raise InputError(f"{name} is {what}.")


def require_text(head: bytes, name: str) -> None:
    try:
        head.decode()
        at = head.find(b"\0", 0, 4)  # UTF-16 without its mark is valid UTF-8
    except UnicodeDecodeError as error:
        at = -1 if error.reason == "unexpected end of data" else error.start
    if at >= 0:
        line = head.count(b"\n", 0, at) + 1
        raise InputError(f"{name}:{line} is {NOT_TEXT} or --encoding utf-16, or save it as UTF-8.")


def refuse_garbled(head: bytes, name: str, encoding: str) -> None:
    """One --encoding serves every file, and would turn a UTF-8 file's `é` into `Ã©`."""
    if head.isascii() or codecs.lookup(encoding).name.startswith("utf"):
        return
    try:
        as_utf8, _ = codecs.utf_8_decode(head.decode(errors="ignore").encode(encoding))
    except UnicodeError:
        return
    if not as_utf8.isascii():
        raise InputError(
            f"{name} is UTF-8, not {encoding}, and --encoding applies to every file. Save the "
            "others as UTF-8, and leave the option out."
        )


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
    settings = reader.settings
    refuse_garbled(head, name, settings.encoding)
    if EVENT.match(head):
        return Events(name, reader), start
    if is_json(head, name):
        return (Documents if DOCUMENT.match(head) else Lines)(name, reader), start
    require_text(head, name)
    header = find_header(head, name, lambda names: match_layout(names, settings))
    return Delimited(name, reader, header, match_layout(header.names, settings)), start + header.end
