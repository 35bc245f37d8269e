"""Bluesky's public API, which needs no login."""

import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Self, TypeVar

import httpx
import msgspec

from ....schemas.errors import InputError
from ..formats.base import Fields
from ..formats.bluesky import Profile
from .feed import Failure, Problem, no_connection

Answer = TypeVar("Answer")

PAGE = 100  # items, the most that Bluesky sends
REQUESTS, PER_SECONDS = 3_000, 300  # its published limit for one address
ATTEMPTS, FIRST_DELAY_SECONDS = 6, 1.0
UNSTATED_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 30, 3_600
TIMEOUT_SECONDS = 30

_ACTOR = r"did:[a-z]+:[\w.:%-]+|(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*"
_SITE = r"(?:https?://)?(?:www\.)?bsky\.app"
_ACCOUNT = re.compile(rf"(?:{_SITE}/profile/|at://)?@?({_ACTOR})/?(?:\?.*)?", re.I | re.ASCII)
_LISTS = {
    "list": rf"(?:{_SITE}/profile/|at://)({_ACTOR})/(?:lists|app\.bsky\.graph\.list)",
    "starterpack": rf"(?:{_SITE}/start(?:er-pack)?/|at://)({_ACTOR})(?:/app[a-z.]+starterpack)?",
}


class RefusedError(InputError):
    """Bluesky will not answer about this account or list, though it may about others."""


class StoppedError(Exception):
    """The caller's `stop` was set."""


class Label(Fields):
    val: str = ""


class Person(Profile):
    displayName: str | None = None
    labels: list[Label] | None = None

    @property
    def hides(self) -> bool:
        """Whether they have asked not to be shown to anyone who is not logged in."""
        return any(label.val == "!no-unauthenticated" for label in self.labels or ())


class Page(Fields):
    cursor: str | None = None


class Followers(Page, kw_only=True):
    followers: list[Person]


class Member(Fields):
    subject: Person


class Members(Page, kw_only=True):
    items: list[Member]


class Feed(Page, kw_only=True):
    feed: list[msgspec.Raw]


class Listed(Fields):
    uri: str


class Pack(Fields):
    list: Listed | None = None


class PackAnswer(Fields):
    starterPack: Pack


def actor_in(written: str) -> str | None:
    """The handle or DID of an account, however it was copied.

    >>> actor_in("https://bsky.app/profile/Ann.example.org"), actor_in("Ann Oakly")
    ('ann.example.org', None)
    """
    # The app puts invisible marks of direction around a handle.
    match = _ACCOUNT.fullmatch("".join(filter(str.isprintable, written)).strip())
    return match and (match[1] if match[1].startswith("did:") else match[1].lower())


class BlueskyApi:
    """Threads may share it: when one meets the rate limit, all wait."""

    def __init__(self, address: str, stop: threading.Event) -> None:
        self._address, self._stop = address.rstrip("/"), stop
        agent = {"User-Agent": f"hustings/{version('hustings')}"}
        self._client = httpx.Client(headers=agent, timeout=TIMEOUT_SECONDS)
        self._abandoned = False
        self._turn = threading.Lock()
        self._asked: deque[float] = deque(maxlen=REQUESTS)
        self.paused_until = 0.0  # on the monotonic clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def abandon(self) -> None:
        """End every thread's next request or wait, as `stop` does."""
        self._abandoned = True

    def profile(self, actor: str) -> Person:
        return self._get("app.bsky.actor.getProfile", Person, actor=actor)

    def feed(self, did: str, cursor: str | None) -> Feed:
        """A page of an account's posts, replies and reposts, the newest first."""
        return self._get("app.bsky.feed.getAuthorFeed", Feed, actor=did, limit=PAGE, cursor=cursor)

    def followers(self, did: str, cursor: str | None) -> Followers:
        method = "app.bsky.graph.getFollowers"
        return self._get(method, Followers, actor=did, limit=PAGE, cursor=cursor)

    def members(self, address: str) -> Iterator[Person]:
        """Of the list or starter pack at this web or `at://` address."""
        uri = self._list_uri(address)
        cursors: list[str | None] = [None]
        while len(set(cursors)) == len(cursors):  # until there is none, or one comes again
            page = self._get(
                "app.bsky.graph.getList", Members, list=uri, limit=PAGE, cursor=cursors[-1]
            )
            yield from (member.subject for member in page.items)
            cursors.append(page.cursor or None)

    def _list_uri(self, address: str) -> str:
        for kind, start in _LISTS.items():
            if match := re.fullmatch(rf"{start}/([\w.:~-]+)/?(?:\?.*)?", address, re.I | re.ASCII):
                owner = match[1] if match[1].startswith("did:") else self.profile(match[1]).did
                uri = f"at://{owner}/app.bsky.graph.{kind}/{match[2]}"
                if kind == "list":
                    return uri
                found = self._get("app.bsky.graph.getStarterPack", PackAnswer, starterPack=uri)
                if not found.starterPack.list:
                    raise RefusedError("the starter pack has no list")
                return found.starterPack.list.uri
        raise RefusedError("it is not the full bsky.app address of a list or starter pack")

    def _get(self, method: str, kind: type[Answer], **query: Any) -> Answer:
        query = {name: value for name, value in query.items() if value is not None}
        for attempt in range(ATTEMPTS):
            try:
                response = self._request(f"{self._address}/xrpc/{method}", query)
                if response.is_success:
                    return msgspec.json.decode(response.content, type=kind)
                status, problem = response.status_code, Problem.of(response.content)
                remedy = "Check input.bluesky_api." if status < 500 else None
                cause = problem.message or problem.error
                failure = Failure(f"HTTP {status}", status, remedy, cause)
                if status == 400 and problem.error:
                    raise RefusedError(failure.cause)
            except httpx.HTTPError as error:
                failure = no_connection(error)
            except (ValueError, RecursionError):
                failure = Failure("an answer that is not Bluesky's")
            if failure.remedy:
                break
            if attempt + 1 < ATTEMPTS:
                self._sleep(FIRST_DELAY_SECONDS * 2**attempt)
        remedy = failure.remedy or "The same command resumes."
        raise InputError(f"{self._address}: {failure}. {remedy}")

    def _request(self, url: str, query: dict[str, Any]) -> httpx.Response:
        """Waits for as long as the rate limit demands."""
        while True:
            with self._turn:
                if len(self._asked) == REQUESTS:
                    self._pause(self._asked[0] + PER_SECONDS - time.monotonic())
                self._sleep(self.paused_until - time.monotonic())
                self._asked.append(time.monotonic())
            response = self._client.get(url, params=query)
            limited = response.status_code == 429
            if limited or response.headers.get("RateLimit-Remaining") == "0":
                self._pause(_stated_pause(response.headers))
            if not limited:
                return response

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not (self._abandoned or self._stop.is_set()):
            if (left := end - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.1))
        raise StoppedError

    def _pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, time.monotonic() + seconds)


def _stated_pause(headers: httpx.Headers) -> float:
    """Bluesky's `RateLimit-Reset` is a Unix time; other servers give seconds from now."""
    for name in ("Retry-After", "RateLimit-Reset"):
        with suppress(KeyError, ValueError):
            stated = int(headers[name])
            seconds = stated - time.time() if stated > 10**9 else stated
            return min(max(seconds, FIRST_DELAY_SECONDS), LONGEST_PAUSE_SECONDS)
    return UNSTATED_PAUSE_SECONDS
