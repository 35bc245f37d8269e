"""The dashboard and the HTTP API."""

from .server import serve, serving

__all__ = ["serve", "serving"]
