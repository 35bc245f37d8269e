"""The dashboard and the HTTP API."""

from .server import serving

__all__ = ["serving"]
