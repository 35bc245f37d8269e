"""Posts from files, pipes, tables and live feeds, as batches of the one post record."""

from .base import Source
from .formats.plain import record_order, to_records
from .locations import open_source
from .records import parse_records
from .whole import read_posts, read_table

__all__ = [
    "Source",
    "open_source",
    "parse_records",
    "read_posts",
    "read_table",
    "record_order",
    "to_records",
]
