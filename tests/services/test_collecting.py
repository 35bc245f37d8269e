"""`hustings collect bluesky`, against a loopback server that answers as Bluesky's does."""

import csv
import json
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from click.testing import CliRunner
from hustings.schemas.errors import InputError, SettingsError
from hustings.schemas.settings import Settings
from hustings.services import collect_bluesky, query
from hustings.services.cli import main
from hustings.streaming.sources.feeds import bluesky_api
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.streaming.sources import lookalikes as like
from tests.streaming.sources.lookalikes import Said, ids, read
from tests.support import SIDES, START, rows, sentence

PARTIES = {user: [*SIDES][user % 2] for user in range(1, 25)}
POLITICIANS = [{"author": f"user{user}.example.org", "party": PARTIES[user]} for user in PARTIES]
SINCE = START - timedelta(days=29, hours=12)
LIST = "at://did:plc:1/app.bsky.graph.list/left"
PACK, PACKED = (f"at://did:plc:1/app.bsky.graph.{kind}/right" for kind in ("starterpack", "list"))
PAGE = 12  # a server may send fewer than it is asked for


def feed_of(user):
    """A post a day, the newest first, with a repost of an old post at the end of a page."""
    chance = random.Random(user)
    said = [
        Said(f"{day}", user, sentence(chance, PARTIES[user]), START - timedelta(days=day))
        for day in range(60)
    ]
    said.insert(PAGE - 1, replace(said[PAGE - 1], id="again", repost_of=99))
    return [*map(like.bluesky_item, said)]


FEEDS = {user: feed_of(user) for user in PARTIES}


def answer(method, actor=None, limit=None, cursor="0", list=None, starterPack=None):
    """These are all the parameters that it takes, of those in the published lexicons."""

    def page(key, items, **more):
        assert 1 <= int(limit) <= 100
        start = int(cursor)
        further = {"cursor": str(start + PAGE)} if start < len(items) else {}
        return {key: items[start : start + PAGE]} | further | more

    if method == "app.bsky.graph.getStarterPack":
        return {"starterPack": {"list": {"uri": {PACK: PACKED}[starterPack]}}}
    if method == "app.bsky.graph.getList":
        party = {LIST: "Left", PACKED: "Right"}[list]
        members = [user for user in PARTIES if PARTIES[user] == party or user == 1]
        return page("items", [{"subject": like.bluesky_profile(user)} for user in members])
    user = {name: n for n in PARTIES for name in like.bluesky_profile(n).values()}[actor]
    if method == "app.bsky.actor.getProfile":
        return like.bluesky_profile(user) | {"displayName": f"Member {user}"}
    if method == "app.bsky.feed.getAuthorFeed":
        return page("feed", FEEDS[user])
    assert method == "app.bsky.graph.getFollowers"
    followers = [like.bluesky_profile(1000 + number) for number in range(30)]
    followers[0]["labels"] = [{"val": "!no-unauthenticated"}]
    return page("followers", followers)


@contextmanager
def running(server, **options):
    threading.Thread(target=server.serve_forever, kwargs=options, daemon=True).start()
    try:
        yield server.socket.getsockname()[1]
    finally:
        server.shutdown()


@pytest.fixture
def bluesky(monkeypatch, tmp_path):
    """`trouble(method)` may return a status and headers to answer with instead."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(bluesky_api, "FIRST_DELAY_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)
    with bluesky_server() as state:
        yield state


@contextmanager
def bluesky_server():
    state = SimpleNamespace(asked=[], trouble=lambda method: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            method, given = address.path.removeprefix("/xrpc/"), dict(parse_qsl(address.query))
            status, headers = state.trouble(method) or (200, {})
            try:
                body = answer(method, **given) if status == 200 else {}
            except KeyError:
                status, body = 400, {"error": "InvalidRequest", "message": "Profile not found"}
            if status == 200:
                state.asked.append((method, *given.values()))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    with server, running(server, poll_interval=0.01) as port:
        state.address = f"http://127.0.0.1:{port}"
        settings = Settings().updated(input={"bluesky_api": state.address})
        state.collect = lambda politicians, since=SINCE, out="posts.jsonl", **options: (
            collect_bluesky(politicians, since, out, settings=settings, **options)
        )
        yield state


def table(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_it_takes_each_politicians_own_posts_in_the_period_and_names_whom_it_missed(bluesky):
    listed = [
        {"author": "@User1.example.org", "party": "Right"},
        {"author": "Bo Marsh", "party": "Left", "handle": "https://bsky.app/profile/did:plc:2"},
        {"author": "did:plc:1", "party": "Right"},
        {"author": "nobody.example.org", "party": "Left"},
        {"author": "user3", "party": "Right"},
    ]
    found = bluesky.collect(listed, until=START)
    assert sorted(ids(read("posts.jsonl"))) == sorted(
        f"at://did:plc:{user}/app.bsky.feed.post/{day}" for user in (1, 2) for day in range(1, 30)
    )
    assert [tuple(row.values()) for row in table(found.accounts_file)] == [
        ("user1.example.org", "Right", "Member 1", "did:plc:1"),
        ("Bo Marsh", "Left", "Member 2", "did:plc:2"),
    ]
    assert found.missing == {
        "did:plc:1": "the same account as user1.example.org",
        "nobody.example.org": "Profile not found",
        "user3": "not a Bluesky handle, such as name.bsky.social",
    }
    assert (found.posts, found.left_out) == (58, {"reposts": 2})
    assert sum("Feed" in method for method, *_ in bluesky.asked) == 6  # none after the period


def test_lists_and_starter_packs_give_parties_and_followers_are_capped(bluesky):
    lists = {
        "https://bsky.app/profile/user1.example.org/lists/left": "Left",
        "https://bsky.app/starter-pack/did:plc:1/right": "Right",
    }
    found = bluesky.collect(None, START, lists=lists, follows="follows.csv", max_followers=20)
    parties = {row["author"]: row["party"] for row in table(found.accounts_file)}
    in_both = {"user1.example.org": ""}
    assert parties == {row["author"]: row["party"] for row in POLITICIANS} | in_both
    follows = table("follows.csv")
    assert Path("follows.csv").stat().st_mode & 0o777 == 0o600
    assert len(follows) == found.follows == 24 * 20
    assert {row["follower"] for row in follows} == {f"did:plc:{n}" for n in range(1001, 1021)}
    assert {row["followed"] for row in follows} == parties.keys()


def test_it_resumes_after_a_failure_a_stop_and_a_torn_journal(bluesky, tmp_path):
    listed, stop = POLITICIANS[:6], threading.Event()
    bluesky.collect(listed, out="whole.jsonl")
    needed, bluesky.asked = sorted(bluesky.asked), []

    def pages():
        return [request for request in bluesky.asked if "Feed" in request[0]]

    bluesky.trouble = lambda method: (502, {}) if len(pages()) >= 5 else None
    with pytest.raises(InputError, match=r"HTTP 502\. The same command resumes"):
        bluesky.collect(listed)
    with (tmp_path / "posts.jsonl.partial").open("ab") as journal:
        journal.write(b'{"task": "posts did')
    bluesky.trouble = lambda method: stop.set() if len(pages()) >= 10 else None
    assert bluesky.collect(listed, stop=stop).cut_short
    assert not (tmp_path / "posts.jsonl").exists()
    bluesky.collect(listed)
    assert (tmp_path / "posts.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert sorted(pages()) == [request for request in needed if "Feed" in request[0]]
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize("status", [429, 200])
def test_it_waits_until_the_rate_limit_is_reset(bluesky, status):
    reset, times, shown = int(time.time() + 1.5), [], []

    def limited(_method):
        times.append(time.time())
        spent = {"RateLimit-Remaining": "0", "RateLimit-Reset": str(reset)}
        return (status, spent) if len(times) == 1 else None

    bluesky.trouble = limited
    assert bluesky.collect(POLITICIANS[:1], on_progress=shown.append).posts == 30
    assert times[1] >= reset - 0.01
    assert any(progress.pause_seconds for progress in shown) and shown[-1][:4] == (
        "posts",
        1,
        1,
        30,
    )


def test_mistakes_are_named_and_leave_no_file(bluesky, tmp_path):
    for politicians, options, error, complaint in [
        (None, {}, SettingsError, "--politicians or --list"),
        (POLITICIANS, {"out": "posts.csv"}, SettingsError, "End posts.csv in .jsonl"),
        (POLITICIANS, {"since": "last week"}, SettingsError, "--since: cannot read"),
        (POLITICIANS, {"follows": "posts.accounts.csv"}, SettingsError, "would replace"),
        ([{"author": "aoc", "party": "D"}], {}, InputError, "aoc: not a Bluesky handle"),
        (None, {"lists": {"https://go.bsky.app/abc": None}}, InputError, "full bsky.app address"),
        (POLITICIANS[:1], {"since": "2031-01-01"}, InputError, "has a post since 2031"),
    ]:
        with pytest.raises(error, match=complaint):
            bluesky.collect(politicians, **options)
    assert not list(tmp_path.iterdir())


def test_a_first_election_is_three_commands(bluesky, tmp_path):
    def hustings(line):
        result = CliRunner().invoke(main, [*line.split(), "--config", "hustings.toml"])
        assert result.exit_code == 0, result.output
        return result.output

    def send(connection):
        with suppress(ConnectionClosed):
            for sequence, post in enumerate(tonight, 1):
                connection.send(json.dumps(like.jetstream_v2(post, sequence=sequence)))
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and len(query("FROM posts", "night.duckdb")) < 300:
                time.sleep(0.2)
            signal.raise_signal(signal.SIGINT)
            connection.recv()

    chance, now = random.Random(0), datetime.now(UTC)
    users = [*range(100, 128), 1, 2] * 10
    tonight = [
        Said(
            f"t{number}",
            user,
            sentence(chance, [*SIDES][user % 2]),
            now + timedelta(milliseconds=number),
        )
        for number, user in enumerate(users)
    ]
    (tmp_path / "politicians.csv").write_bytes(like.table(POLITICIANS))
    with running(serve(send, "127.0.0.1", 0, subprotocols=["xrpc.v1.json"])) as port:
        (tmp_path / "hustings.toml").write_text(
            f'[input]\nbluesky_api = "{bluesky.address}"\n'
            f'jetstream = ["ws://127.0.0.1:{port}/xrpc/network.bsky.jetstream.subscribeEvents"]'
        )
        printed = hustings(
            f"collect bluesky --politicians politicians.csv --since {SINCE.isoformat()} "
            "--out posts.jsonl"
        )
        assert "Wrote 720 posts to posts.jsonl" in printed
        hustings("fit posts.jsonl --politicians politicians.csv --order Left,Right --out us.model")
        hustings("run bluesky --model us.model --db night.duckdb --identities keep")
    citizens = rows("night.duckdb", "SELECT author, ideology FROM citizens")
    assert {row["author"]: row["ideology"] > 0 for row in citizens} == {
        f"did:plc:{user}": bool(user % 2) for user in range(100, 128)
    }  # and the two politicians were known by their DIDs
