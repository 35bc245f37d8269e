"""Posts from files, pipes, tables and live feeds, as batches of the one post record."""

from .formats.plain import record_order, to_records
from .json import parse_records
from .json_faults import mended
from .lists import read_table
from .source import Source, open_source, read_posts

__all__ = [
    "Source",
    "mended",
    "open_source",
    "parse_records",
    "read_posts",
    "read_table",
    "record_order",
    "to_records",
]
