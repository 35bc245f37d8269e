"""JSON records of no platform. They are rows of a table whose columns are their keys."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from ...schemas.arrays import Ints
from ...schemas.settings.input import InputSettings
from . import bulk, cells
from .drafts import REQUIRED, Draft
from .formats.tables import PLAIN
from .layouts import Mapped, MissingColumnsError, match_layout

Fields = dict[str, Any]
PLAIN_MARKS = set(REQUIRED)
PLAIN_KEYS = {*bulk.TYPES, "target"}


class FlatRecords:
    def __init__(self, draft: Draft, settings: InputSettings) -> None:
        self._draft = draft
        self._settings = settings
        self._groups: dict[tuple[str, ...], list[tuple[int, Fields]]] = defaultdict(list)

    def _match(self, names: Sequence[str]) -> Mapped:
        return match_layout(names, self._settings, needs_id=True)

    def is_plain(self, fields: Fields) -> bool:
        """A record with our four names is ours, whatever else it has."""
        return (
            self._settings.format in ("auto", "plain")
            and not self._settings.columns
            and not isinstance(fields.get("author"), dict)
            and fields.keys() >= PLAIN_MARKS
        )

    def read_alike(self, data: bulk.Data, numbers: Ints, sample: Fields) -> Ints | None:
        """Read the lines that are posts like the sample at once. Returns their numbers."""
        if self.is_plain(sample):
            table = bulk.read_plain(data, sample)
            names = table.column_names if table else []
            mapped = Mapped(PLAIN, {name: name for name in names if name != "notice"})
        else:
            try:
                mapped = self._match(list(_dotted(sample)))
                is_post = "text" in mapped.sources
                table = bulk.read_renamed(data, sample, mapped.sources) if is_post else None
                if not table or self._match(table.column_names) != mapped:
                    return None
            except MissingColumnsError:
                return None
        if not table or len(table) != len(numbers):
            return None
        odd = [table[mapped.sources[name]] for name in REQUIRED if name in mapped.sources]
        masks = [column.is_null() for column in odd if column.null_count]
        if "notice" in table.column_names and table["notice"].null_count < len(table):
            masks.append(table["notice"].is_valid())
        if masks:
            alike = ~np.any([mask.to_numpy() for mask in masks], axis=0)
            table, numbers = table.filter(alike), numbers[alike]
        mapped.add(self._draft, table, numbers)
        return numbers

    def read_messages(self, records: Sequence[bytes], sample: Fields) -> bool:
        """Read plain posts at once. False, with nothing read, unless all are like the sample."""
        fit = self.is_plain(sample) and max(map(len, records)) <= self._settings.max_record_bytes
        table = bulk.read_messages(records, sample) if fit else None
        if table:
            mapped = Mapped(PLAIN, {name: name for name in sample})
            mapped.add(self._draft, table, np.arange(len(table)))
        return bool(table)

    def add(self, number: int, fields: Fields) -> None:
        if not self.is_plain(fields):
            fields = _dotted(fields)
        elif not fields.keys() <= PLAIN_KEYS:
            fields = {name: value for name, value in fields.items() if name in PLAIN_KEYS}
        self._groups[tuple(fields)].append((number, fields))

    def flush(self) -> None:
        """Put the records that were added one by one into the draft."""
        for names, rows in self._groups.items():
            try:
                mapped = self._match(names)
            except MissingColumnsError as error:
                self._draft.faults += [(number, str(error)) for number, _ in rows]
                continue
            rows.sort(key=itemgetter(0))
            columns = {
                name: pa.array([_cell(fields[name], ours) for _, fields in rows], pa.string())
                for ours, name in mapped.sources.items()
            }
            mapped.add(self._draft, pa.table(columns), np.array([number for number, _ in rows]))


def _dotted(fields: Fields, prefix: str = "") -> Fields:
    """Nested keys get names such as `user.name`."""
    flat: Fields = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            flat |= _dotted(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _cell(value: Any, name: str) -> str | None:
    if type(value) in (str, int):
        return str(value)
    if isinstance(value, list) and name in ("mentions", "history"):
        return ",".join(filter(None, map(cells.json_text, value)))
    return cells.json_text(value)
