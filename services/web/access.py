"""Who may ask, and how much they may send."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The hash admits the one style sheet that Plot puts in each chart.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; "
    "style-src 'self' 'sha256-+TfQir1nvDucAdvE6XUQBt4ayUjpAWkbw2kCdSfekHM='; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
PROTECTED = ("/api/", "/metrics")  # the rest holds no data


class Guard:
    """With a token, a request must bear it. Without, it must not come from another site's page."""

    def __init__(self, app: ASGIApp, token: str | None, most_bytes: int) -> None:
        self._app, self._token, self._most_bytes = app, token, most_bytes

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
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = (
            self._refusal(Headers(scope=scope)) if scope["path"].startswith(PROTECTED) else None
        )
        await (refusal or self._app)(scope, receive_within_limit, send_with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and hmac.compare_digest(
                given.encode(), self._token.encode()
            ):
                return None
            detail = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        host = headers.get("host", "")
        # Another site can point a name of its own at this machine.
        if not _names_this_machine(host):
            detail = "Without a token, only localhost is served. Use it, or set HUSTINGS_TOKEN."
            return JSONResponse({"detail": detail}, 403)
        own = f"http://{host}"
        fetched_by = headers.get("sec-fetch-site", "none")
        if headers.get("origin", own) != own or fetched_by not in ("same-origin", "none"):
            return JSONResponse({"detail": "Other sites' pages may not use this API."}, 403)
        return None


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
