"""Uvicorn, in a thread of the scorer's process."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from ...schemas.errors import SettingsError
from ...streaming.scorer import Scorer


@contextmanager
def serving(scorer: Scorer) -> Iterator[str]:
    """Serve the dashboard and the API of a run. Yields the dashboard's address."""
    settings = scorer.settings.server
    try:
        listener = socket.create_server(("127.0.0.1", settings.port))
    except OSError as error:
        raise SettingsError(f"Cannot listen on port {settings.port}: {error.strerror}.") from None
    server = uvicorn.Server(uvicorn.Config(FastAPI(docs_url=None, redoc_url=None), log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
