"""X's filtered stream, which is paid for by the post."""

import logging
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import SplitResult, parse_qsl

import httpx
import msgspec

from ....schemas.errors import InputError
from ....schemas.settings.input import InputSettings
from ..formats.base import Fields
from .feed import Failure, Message, Problem, no_connection

log = logging.getLogger(__name__)

TOKEN = "X_BEARER_TOKEN"
LOOPBACK = ("127.0.0.1", "::1", "localhost")
SILENCE_SECONDS = 21  # X sends a blank line every 20
SPENDING_SECONDS = 60
BOUGHT = "x-posts-bought"  # a position, so that a restart does not renew the cap
RULE_TAG = "hustings"
FIELDS = {
    "tweet.fields": "author_id,created_at,lang,entities,note_tweet,referenced_tweets,"
    "in_reply_to_user_id,edit_history_tweet_ids",
    "expansions": "author_id,in_reply_to_user_id,referenced_tweets.id,"
    "referenced_tweets.id.author_id",
}
REMEDIES = {
    400: "Check the address and --keywords.",
    401: f"Check {TOKEN}.",
    402: "Buy credit in X's developer console.",
    403: "Check that the account may use the filtered stream.",
    404: "Check the address.",
}


class Rule(Fields):
    id: str
    value: str
    tag: str | None = None


class Rules(Fields):
    data: list[Rule] | None = None
    errors: list[msgspec.Raw] | None = None


class Line(Fields):
    data: msgspec.Raw = msgspec.Raw()
    errors: list[msgspec.Raw] | None = None


_line = msgspec.json.Decoder(Line).decode


class XStream:
    resumed = False

    def __init__(self, address: SplitResult, settings: InputSettings) -> None:
        self.name = f"x {address.netloc}"
        self._token = os.environ.get(TOKEN, "").strip()
        if not (self._token.isascii() and self._token.isprintable() and self._token):
            raise InputError(f"X's stream needs a bearer token. Put it in the variable {TOKEN}.")
        self._loopback = address.hostname in LOOPBACK
        if address.scheme != "https" and not self._loopback:
            raise InputError("The token would travel unencrypted. Use an https:// address.")
        if any("*" in keyword for keyword in settings.keywords):
            raise InputError("X's rules match whole words. List each ending in --keywords.")
        if settings.max_posts is None:
            raise InputError(
                f"X charges ${settings.x_price:g} for each post that it sends, which at 100 a "
                f"second is ${settings.x_price * 360_000:,.0f} an hour. Set a cap with --max-posts."
            )
        self._cap, self._bought = settings.max_posts, 0
        self._url = address._replace(query="").geturl()
        self._query = FIELDS | dict(parse_qsl(address.query))
        self._settings = settings
        self._rules_checked = False
        self._kind, self._tries = "", 0
        self._socket: socket.socket | None = None

    def resume(self, positions: Mapping[str, str]) -> datetime | None:
        """X has no cursor. The time of the last sign of life marks where a gap begins."""
        self._bought = int(positions.get(BOUGHT, 0))
        if self._bought >= self._cap:
            raise InputError(f"{self._spending()} Raise --max-posts to go on.")
        log.warning(
            "%s The cap allows $%.2f.", self._spending(), self._cap * self._settings.x_price
        )
        return datetime.fromisoformat(positions[self.name]) if self.name in positions else None

    def _spending(self) -> str:
        price = self._settings.x_price
        return (
            f"X has sent {self._bought:,} of at most {self._cap:,} posts: "
            f"${self._bought * price:,.2f} at ${price:g} each."
        )

    def _positions(self) -> dict[str, str]:
        return {self.name: datetime.now(UTC).isoformat(), BOUGHT: str(self._bought)}

    def listen(self) -> Iterator[Message]:
        try:
            with httpx.Client(
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=self._settings.silence_seconds or SILENCE_SECONDS,
                trust_env=not self._loopback,
            ) as client:
                if not self._rules_checked:
                    self._set_rules(client)
                    self._rules_checked = True
                with client.stream("GET", self._url, params=self._query) as response:
                    _check(response)
                    self._socket = response.extensions["network_stream"].get_extra_info("socket")
                    yield Message(self._positions())
                    yield from self._messages(response)
        except httpx.ReadTimeout:
            raise Failure("silent connection") from None
        except httpx.HTTPError as error:
            raise no_connection(error) from None
        log.warning("%s It is the cap, so the stream is closed.", self._spending())

    def _messages(self, response: httpx.Response) -> Iterator[Message]:
        """They end when the cap is reached."""
        pending, shown = b"", time.monotonic()
        for piece in response.iter_bytes():
            *lines, pending = (pending + piece).split(b"\n")
            pending = pending[: self._settings.max_record_bytes + 3]  # still enough to be refused
            for line in lines:
                if b'"errors"' in line and (problem := _only_errors(line)):
                    raise Failure("disconnected by X", cause=str(problem))
                record = line.removesuffix(b"\r")
                self._bought += bool(record)
                yield Message(self._positions(), record or None)
                if self._bought >= self._cap:
                    return
            if time.monotonic() - shown > SPENDING_SECONDS:
                shown = time.monotonic()
                log.warning("%s", self._spending())
        raise Failure("no connection", cause="the server closed it")

    def _set_rules(self, client: httpx.Client) -> None:
        """Keywords become one tagged rule. Rules with other tags are never touched."""

        def call(change: dict[str, Any] | None = None) -> Rules:
            response = client.request(
                "POST" if change else "GET", f"{self._url}/rules", json=change
            )
            _check(response)
            try:
                return msgspec.json.decode(response.content, type=Rules)
            except msgspec.DecodeError:
                raise Failure("unreadable rules", response.status_code, REMEDIES[404]) from None

        rules = call().data or []
        wanted = rule_for(self._settings)
        if not wanted:
            if not rules:
                raise Failure("the stream has no rule", remedy="Pass --keywords.")
            return
        present = any(rule.value == wanted for rule in rules)
        if not present and (errors := call({"add": [{"value": wanted, "tag": RULE_TAG}]}).errors):
            cause = str(Problem.of(bytes(errors[0])))
            raise Failure("the rule was refused", None, "Use fewer or plainer --keywords.", cause)
        if stale := [rule.id for rule in rules if rule.tag == RULE_TAG and rule.value != wanted]:
            call({"delete": {"ids": stale}})

    def delay(self, failure: Failure, attempt: int) -> float:
        """X's schedule. Each kind of failure has its own, which starts afresh."""
        kind = "network" if failure.status is None else "rate" if failure.status == 429 else "http"
        self._tries = self._tries + 1 if attempt and kind == self._kind else 0
        self._kind = kind
        if kind == "network":
            return min(0.25 * min(attempt, self._tries + 1), 16.0)
        first, longest = (60.0, 960.0) if kind == "rate" else (5.0, 320.0)
        return min(first * 2.0 ** min(self._tries, 16), longest)

    def interrupt(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def rule_for(settings: InputSettings) -> str | None:
    """
    >>> rule_for(InputSettings(keywords=("#vote", "early voting"), languages=("en",)))
    '(#vote OR "early voting") (lang:en)'
    """
    if not settings.keywords:
        return None
    words = [
        word if re.fullmatch(r"[#@]\w+", word) else '"{}"'.format(re.sub(r'["\\]', " ", word))
        for word in settings.keywords
    ]
    languages = [f"lang:{re.split(r'[^A-Za-z]', code)[0].lower()}" for code in settings.languages]
    return " ".join(f"({' OR '.join(terms)})" for terms in (words, languages) if terms)


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    status, problem = response.status_code, Problem.of(response.read())
    reason, remedy = "rate limit" if status == 429 else f"HTTP {status}", REMEDIES.get(status)
    if problem.type.endswith("/usage-capped"):  # sent as a 429, but waiting takes until next month
        reason, remedy = "usage cap", "Raise the account's cap in X's developer console."
    elif status == 402:
        reason = "out of credit"
    token = response.request.headers["Authorization"].removeprefix("Bearer ")
    raise Failure(reason, status, remedy, str(problem).replace(token, TOKEN))


def _only_errors(line: bytes) -> Problem | None:
    """The first error of a line that has no post."""
    with suppress(ValueError, RecursionError):
        fields = _line(line)
        if fields.errors and not len(fields.data):
            return Problem.of(bytes(fields.errors[0]))
    return None
