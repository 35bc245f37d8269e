"""Who may view, who may edit, and how much they may send."""

import hmac
import ipaddress
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode, urlsplit

from pydantic import SecretStr
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...schemas.errors import SettingsError
from ...schemas.settings.server import ServerSettings

# The hash admits the one style sheet that Plot puts in each chart. A PNG is drawn from a blob.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "style-src 'self' 'sha256-+TfQir1nvDucAdvE6XUQBt4ayUjpAWkbw2kCdSfekHM='; "
    "base-uri 'none'; form-action 'none'; frame-ancestors {}"
)
HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
PROTECTED = ("/api/", "/metrics")  # the rest holds no data


@dataclass(frozen=True)
class Tokens:
    edit: str | None = field(repr=False)
    view: str | None = field(repr=False)

    @classmethod
    def of(cls, settings: ServerSettings) -> Self:
        tokens = cls(
            _token("HUSTINGS_TOKEN", settings.token),
            _token("HUSTINGS_VIEW_TOKEN", settings.view_token),
        )
        if tokens.edit and tokens.edit == tokens.view:
            raise SettingsError("The two tokens are the same, so a viewer could edit. Change one.")
        return tokens

    @property
    def required(self) -> bool:
        return bool(self.edit or self.view)

    def key_for(self, parameters: Iterable[tuple[str, str]]) -> str:
        """Opens the events of this one view, so that a public page need not hold a token."""
        view = urlencode(sorted(item for item in parameters if item[0] != "key"))
        secret = self.view or self.edit or ""
        return hmac.new(secret.encode(), view.encode(), "sha256").hexdigest()[:32]


class Guard:
    """With a token, a request must bear it. Without, it must not come from another site's page."""

    def __init__(self, app: ASGIApp, tokens: Tokens, settings: ServerSettings) -> None:
        self._app, self._tokens, self._most_bytes = app, tokens, int(settings.max_body_mb * 1e6)
        self._embedders = " ".join(settings.embed_sites) or "'none'"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._most_bytes:
                limit = f"The body is over {self._most_bytes:,} bytes."
                raise HTTPException(413, f"{limit} Send less at once, or raise server.max_body_mb.")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = POLICY.format(self._embedders if scope["path"] == "/embed" else "'none'")
                MutableHeaders(scope=message).update(HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        request, app = Request(scope), self._app
        if scope["path"].startswith(PROTECTED):
            try:
                request.state.may_edit = self._admit(request)
            except HTTPException as refusal:
                app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive_within_limit, send_with_headers)

    def _admit(self, request: Request) -> bool:
        """Whether this is an editor. One who is not even a viewer is refused."""
        tokens, headers, parameters = self._tokens, request.headers, request.query_params
        if tokens.required:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and any(
                _same(given, token) for token in (tokens.edit, tokens.view)
            ):
                return _same(given, tokens.edit)
            if request.scope["path"] == "/api/events" and "key" in parameters:
                if _same(parameters["key"], tokens.key_for(parameters.multi_items())):
                    return False
                raise HTTPException(403, "This chart's address was altered, or has been withdrawn.")
            detail = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        host = headers.get("host", "")
        # Another site can point a name of its own at this machine.
        if not _names_this_machine(host):
            detail = "Without a token, only localhost is served. Use it, or set HUSTINGS_TOKEN."
            raise HTTPException(403, detail)
        own = f"http://{host}"
        fetched_by = headers.get("sec-fetch-site", "none")
        if headers.get("origin", own) != own or fetched_by not in ("same-origin", "none"):
            raise HTTPException(403, "Other sites' pages may not use this API.")
        return True


async def editors_only(request: Request) -> None:
    if not request.state.may_edit:
        raise HTTPException(403, "This token only views. That needs the editor's token.")


def _same(given: str, secret: str | None) -> bool:
    return secret is not None and hmac.compare_digest(given.encode(), secret.encode())


def _token(variable: str, setting: SecretStr | None) -> str | None:
    token = os.environ.get(variable) or (setting and setting.get_secret_value())
    if token and not re.fullmatch(r"[!-~]{16,}", token):
        raise SettingsError(
            "A token must be 16 or more ASCII characters, with no spaces. "
            "`openssl rand -hex 16` makes one."
        )
    return token or None


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
