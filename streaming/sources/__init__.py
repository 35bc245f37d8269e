"""Posts from files, pipes, tables and live feeds, as batches of the one post record."""

from .formats.plain import record_order, to_records
from .listings import read_table
from .locations import open_source
from .records import parse_records
from .source import Source
from .whole import read_posts

__all__ = [
    "Source",
    "open_source",
    "parse_records",
    "read_posts",
    "read_table",
    "record_order",
    "to_records",
]
