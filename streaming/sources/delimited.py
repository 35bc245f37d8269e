"""CSV and its relatives: the separator, the header and the posts below it."""

import csv
import functools
import re
from collections.abc import Callable
from contextlib import suppress

from ...schemas.errors import InputError
from .cells import PADDING
from .drafts import NOT_TEXT, Draft, Place
from .framing import Lines
from .layouts import Mapped, MissingColumnsError
from .records import RecordReader
from .rows import Header, read_rows

SEPARATORS = ",;\t|"
TITLE_LINES = 30
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def find_header(head: bytes, name: str, check: Callable[[list[str]], object]) -> Header:
    """The first row, under any separator, that `check` does not refuse. Titles are passed over."""
    refusals: list[tuple[int, str]] = []
    for number, line in zip(range(1, TITLE_LINES + 1), LINE.finditer(head), strict=False):
        text = line[0].decode(errors="replace")
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            with suppress(csv.Error):
                row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                names = [cell.strip(PADDING) for cell in row]
                try:
                    check(names)
                    return Header(names, separator, line.end(), number)
                except MissingColumnsError as error:
                    if named := [cell[:30] for cell in names if cell]:
                        listed = ", ".join(named[:12]) + ", ..." * (len(named) > 12)
                        refusals.append((len(named), f"{error}. Its columns are {listed}"))
    if not refusals:
        raise InputError(f"{name} is empty.")
    raise InputError(f"{name} has {max(refusals, key=lambda refusal: refusal[0])[1]}.")


def require_text(head: bytes, name: str) -> None:
    try:
        head.decode()
        at = head.find(b"\0", 0, 4)  # UTF-16 without its mark is valid UTF-8
    except UnicodeDecodeError as error:
        at = -1 if error.reason == "unexpected end of data" else error.start
    if at >= 0:
        line = head.count(b"\n", 0, at) + 1
        raise InputError(f"{name}:{line} is {NOT_TEXT} or --encoding utf-16, or save it as UTF-8.")


class Delimited(Lines):
    def __init__(self, name: str, reader: RecordReader, header: Header, mapped: Mapped) -> None:
        super().__init__(name, reader)
        self.header = header
        self.mapped = mapped
        self.count = header.lines

    def _read(self, data: bytes, final: bool, place: Place) -> tuple[int, Draft | None]:
        wanted = list(dict.fromkeys(self.mapped.sources.values()))
        rows = read_rows(data, self.header, wanted, final, self.limit) if data else None
        if not rows or not rows.used_bytes:
            return 0, None
        self.count += rows.used_lines
        split = functools.cache(data.splitlines)
        draft = Draft(place, lambda line: split()[line], faults=rows.faults)
        self.mapped.add(draft, rows.table, rows.lines)
        return rows.used_bytes, draft
