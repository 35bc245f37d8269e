"""The `[alerts]` table."""

from .section import Section


class AlertSettings(Section):
    """When alerts fire and where they go."""
