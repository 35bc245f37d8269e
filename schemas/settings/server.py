"""The `[server]` table."""

from .section import Section


class ServerSettings(Section):
    """The dashboard and the HTTP API."""
