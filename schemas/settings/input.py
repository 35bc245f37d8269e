"""The `[input]` table."""

from .section import Section


class InputSettings(Section):
    """How files and feeds are read."""
