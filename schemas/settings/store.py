"""The `[store]` table."""

from typing import Literal

from pydantic import Field

from .section import File, Section

Identities = Literal["pseudonyms", "keep", "none"]


class StoreSettings(Section):
    """What the database keeps, and for how long."""

    identities: Identities = "pseudonyms"
    """`pseudonyms` stores citizens under keyed hashes, `keep` under their names, `none` not at
    all."""
    key_file: File | None = None
    """The pseudonym key; by default the database's path with `.key` added. `HUSTINGS_KEY` in the
    environment takes its place."""
    keep_text: bool | None = None
    """Keep citizens' posts too, encrypted: for editors to read, and to replay. A run that kept them
    resumes only if this is set, either way."""
    retention_days: float | None = Field(default=None, gt=0)
    """Per-post and per-person rows older than this, in event time, expire. Aggregates stay.
    A database keeps the last value that it was given."""
    duplicate_horizon: int = Field(default=10_000_000, ge=1)
    """A post id seen again within this many posts is a duplicate."""
    terms_horizon: int = Field(default=10_000_000, ge=1)
    """The latest posts whose terms are kept, encrypted. Editions, trackers and searches reach
    back this far. A database keeps the last value that it was given."""
    commit_seconds: float = Field(default=0.15, gt=0)
    """The longest that a live post waits for its commit."""
    query_seconds: float = Field(default=60, gt=0)
    """The longest that `query` or `export` may take on a live database."""
    memory_mb: int = Field(default=512, ge=128)
    """DuckDB's share of memory, in the run and again in each live query. It gets a thread for
    every 128 MB, as far as there are cores."""
