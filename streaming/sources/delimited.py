"""CSV and its relatives: the separator, the header and the posts below it."""

import csv
import functools
import re
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter

from ...schemas.errors import InputError
from .cells import PADDING
from .drafts import Draft, Place
from .framing import Lines
from .layouts import Mapped, MissingColumnsError
from .records import RecordReader
from .rows import Header, read_rows

SEPARATORS = ",;\t|"
TITLE_LINES = 30
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def find_header(head: bytes, name: str, check: Callable[[list[str]], object]) -> Header:
    """The first row, under any separator, that `check` does not refuse. Titles are passed over."""
    refusals: list[tuple[int, InputError]] = []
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
                    if any(names):
                        refusals.append((sum(map(bool, names)), error.about(name, names)))
    if not refusals:
        raise InputError(f"{name} is empty.")
    raise max(refusals, key=itemgetter(0))[1]  # the widest row is most like a header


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
