"""Uvicorn, in a thread of the process that holds the database."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import uvicorn

from ...models.model import Model
from ...schemas.errors import SettingsError, StoreBusyError, StoreError
from ...schemas.settings import Settings
from ...schemas.settings.server import ServerSettings
from ...streaming.scorer import Scorer
from ...streaming.store.database import limits_of
from ...streaming.store.files import connect, read_facts
from ...streaming.store.texts import cipher_of
from .access import Tokens
from .app import application
from .queries import Queries


@contextmanager
def serving(scorer: Scorer) -> Iterator[str]:
    """Serve the dashboard and the API of a run. Yields the dashboard's address."""
    cursor, identity = scorer.store.cursor, scorer.identity
    queries = Queries(cursor, scorer.model, scorer.settings, lambda: identity.cipher, scorer)
    with _served(queries) as url:
        yield url


@contextmanager
def serve(
    db: Path | str, model: Model | Path | str | None = None, *, settings: Settings | None = None
) -> Iterator[str]:
    """Serve a stopped database, read-only. Yields the dashboard's address.

    Its key is needed only for searches and evidence, and a model only to score texts if the
    database holds none.
    """
    settings = settings or Settings()
    model = Model.load(model) if isinstance(model, Path | str) else model
    try:
        connection = connect(Path(db), read_only=True, **limits_of(settings.store.memory_mb))
    except StoreBusyError:
        raise StoreBusyError(
            f"{db} is in use, and only the run that writes it can show it. Open that run's "
            "dashboard, or start it again with --serve."
        ) from None
    with closing(connection):
        facts = read_facts(connection)
        if model and model.fingerprint not in (facts["model"], *facts.get("updates", ())):
            raise StoreError(f"{db} was not scored with this model. Give its own --model, or none.")
        cipher = cache(partial(cipher_of, facts, Path(db), settings.store))  # only words need it
        with _served(Queries(connection.cursor, model, settings, cipher)) as url:
            yield url


@contextmanager
def _served(queries: Queries) -> Iterator[str]:
    settings = queries.settings.server
    with closing(queries), _listener(settings, tokens := Tokens.of(settings)) as listener:
        config = uvicorn.Config(
            application(queries, tokens),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        server, url = uvicorn.Server(config), _url(listener)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            queries.closing.set()
            server.should_exit = True
            thread.join()


def _listener(settings: ServerSettings, tokens: Tokens) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not tokens.required and not ipaddress.ip_address(address[0]).is_loopback:
            raise SettingsError(
                f"Other machines could reach {host}, so it needs a token. Set HUSTINGS_TOKEN, or "
                "leave out --host."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SettingsError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    # Or else a small reply waits 40 ms for the acknowledgement of its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
