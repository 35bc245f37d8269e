"""The `[topics]` table."""

from .section import Section


class TopicSettings(Section):
    """How posts are given topics."""
