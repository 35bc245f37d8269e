"""The `[ideology]` table."""

from .section import Section


class IdeologySettings(Section):
    """How politicians and citizens are placed."""
