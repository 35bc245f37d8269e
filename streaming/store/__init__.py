"""The DuckDB database: its tables, its views, and how state is written to it."""

from .database import Store

__all__ = ["Store"]
