"""Live feeds, against loopback servers that follow the vendors' documented protocols."""

import json
import socket
import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from hustings.schemas.errors import InputError
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import open_source
from hustings.streaming.sources.feeds import jetstream, open_feed
from hustings.streaming.sources.feeds.feed import Failure
from hustings.streaming.sources.feeds.x_stream import XStream
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.streaming.kafka.broker import certificate
from tests.streaming.sources import lookalikes as like
from tests.streaming.sources.lookalikes import Said, ids, merged, reasons

START = Said("", 1, "Vote").at
# Pairs of posts share a time.
POSTS = [Said(str(n), 1, "Vote", START + timedelta(seconds=n // 2)) for n in range(8)]
V1, V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"
INVALID = '{"error": "InvalidRequest", "message": "too many\\u001b collections"}'


def listen(address, count, positions=None, **settings):
    source = open_source(
        address, InputSettings(**{"silence_seconds": 0.6, "max_posts": 99} | settings)
    )
    got, deadline = [], time.monotonic() + 30
    with closing(source.batches(positions or {})) as batches:
        while sum(len(batch.posts) for batch in got) < count and time.monotonic() < deadline:
            got.append(next(batches))
    return merged(got)


def numbers(batch):
    return [int(id.rpartition("/")[2]) for id in ids(batch)]


def gaps(batch):
    return [(gap.reason, gap.lost) for gap in batch.receipt.gaps]


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.socket.getsockname()[1]
    finally:
        server.shutdown()


@contextmanager
def bluesky(path, script, posts=POSTS, first=1, **options):
    """Each connection takes the next step: an HTTP status, or (last post to send, how to end)."""
    steps, queries, done = iter(script), [], threading.Event()

    def greet(connection, request):
        queries.append(parse_qs(urlsplit(request.path).query))
        connection.step = step = next(steps, 503)
        if isinstance(step, int):
            return connection.respond(step, INVALID if step == 400 else "")
        return None

    def send(connection):
        last, ending = connection.step
        cursor = int(queries[-1].get("cursor", [0])[0])
        with suppress(ConnectionClosed):
            for sequence, post in enumerate(posts[: last + 1], first):
                if (post.at.timestamp() * 1e6 if cursor >= 1e15 else sequence) >= cursor:
                    v2 = like.jetstream_v2(post, sequence=sequence)
                    connection.send(json.dumps(v2 if path == V2 else like.jetstream_v1(post)))
            if ending == "slow":
                connection.send('{"$type": "error", "error": "ConsumerTooSlow"}')
            elif ending == "garbage":
                connection.send('{"did": ')
            elif ending == "freeze":  # from now on, not even a ping is answered
                connection.protocol.receive_data = lambda _: None
                done.wait(30)
            elif ending == "pause":
                done.wait(1.5)
                connection.send(json.dumps(like.jetstream_v2(posts[-1], sequence=99)))
            if ending in ("stay", "slow", "pause"):
                connection.recv()

    protocols = ["xrpc.v1.json"] if path == V2 else None
    server = serve(send, "127.0.0.1", 0, process_request=greet, subprotocols=protocols, **options)
    with running(server) as port:
        try:
            yield f"{'wss' if options else 'ws'}://127.0.0.1:{port}{path}", queries
        finally:
            done.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(jetstream, "FIRST_DELAY_SECONDS", 0.01)
    delays, delay = [], XStream.delay
    monkeypatch.setattr(XStream, "delay", lambda *given: delays.append(delay(*given)) or 0.01)
    monkeypatch.setenv("X_BEARER_TOKEN", "invented")
    return delays


@pytest.mark.parametrize(("path", "wanted"), [(V1, "wantedCollections"), (V2, "collections")])
def test_jetstream_delivers_each_post_once_through_faults(impatient, path, wanted):
    script = [503, (2, "garbage"), 502, (3, "freeze"), (4, "slow"), (7, "stay")]
    with bluesky(path, script) as (address, queries):
        batch = listen(address, 8)
    assert numbers(batch) == list(range(8))
    assert reasons(batch) == ["the record is cut off"]
    assert gaps(batch) == [("no connection", 0), ("silent connection", 0), ("too slow a reader", 0)]
    assert batch.receipt.passed["duplicate", "sent again by the feed"] >= 3
    assert queries[0] == {
        wanted: ["app.bsky.feed.post", "app.bsky.feed.repost", "app.bsky.graph.follow"]
    }


@pytest.mark.parametrize("path", [V1, V2])
def test_jetstream_resumes_from_a_stored_cursor(path):
    with bluesky(path, [(2, "stay"), (7, "stay")]) as (address, _):
        positions = listen(address, 3).receipt.positions
        rest = listen(address, 5, positions)
    assert (numbers(rest), gaps(rest)) == ([3, 4, 5, 6, 7], [])


def test_another_server_is_asked_by_time_and_what_it_has_forgotten_is_a_gap(impatient):
    late = [replace(POSTS[7], at=START + timedelta(days=2))]
    with bluesky(V2, [(0, "stay")]) as (address, _), bluesky(V2, [(0, "stay")], late) as other:
        batch = listen(other[0], 1, listen(address, 1).receipt.positions)
    assert other[1][0]["cursor"] == [f"{(START.timestamp() - 5) * 1e6:.0f}"]
    assert (gaps(batch), batch.receipt.gaps[0].end) == ([("cursor too old", None)], late[0].at)


def test_a_server_whose_sequence_went_back_loses_nothing(impatient):
    with bluesky(V2, [(3, "stay")], first=9_000) as (old, _), bluesky(V2, [(7, "stay")]) as new:
        cursor = listen(old, 4).receipt.positions[f"jetstream {old.removeprefix('ws://')}"]
        batch = listen(new[0], 4, {f"jetstream {new[0].removeprefix('ws://')}": cursor})
    assert (numbers(batch), gaps(batch)) == ([4, 5, 6, 7], [])


def test_bluesky_goes_round_its_servers(impatient):
    with (
        bluesky(V2, [404, (7, "stay")], first=500) as (east, _),
        bluesky(V2, [(2, "stay")]) as (west, _),  # it stalls, though it answers pings
    ):
        batch = listen("bluesky", 11, jetstream=(east, west))
    assert numbers(batch) == [0, 1, 2, *range(8)]  # repeats are dropped later, by their ids
    assert gaps(batch) == [("silent connection", 0)]


def test_a_quiet_feed_is_no_gap():
    with bluesky(V2, [(0, "pause")]) as (address, queries):
        batch = listen(address, 2)
    assert (numbers(batch), gaps(batch), len(queries)) == ([0, 7], [], 1)


def test_without_a_cursor_what_an_outage_or_a_stop_lost_is_unknown(impatient):
    with bluesky(V2, [(-1, "close"), (0, "stay"), (-1, "stay"), (0, "stay")]) as (address, _):
        assert gaps(listen(address, 1)) == [("no connection", None)]
        with closing(open_source(address).batches({})) as batches:
            heard = next(batch.receipt.positions for batch in batches if batch.receipt.positions)
        assert gaps(listen(address, 1, heard)) == [("not running", None)]


def test_a_refusal_stops_with_its_cause(impatient):
    with bluesky(V2, [404, 400]) as (address, _), bluesky(V2, [404]) as (other, _):
        with pytest.raises(InputError, match=r"HTTP 404\. Check the address"):
            listen(address, 1)
        with pytest.raises(InputError, match=r"400 \(InvalidRequest: too many collections\)"):
            listen("bluesky", 1, jetstream=(other, address))


def test_a_bad_certificate_and_an_unknown_host_are_named(impatient, tmp_path, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(tmp_path, "stranger"))
    with bluesky(V1, [], ssl=context) as (address, _):
        feeds = [address, address.replace("wss", "https").replace(V1, "/2/tweets/search/stream")]
        for feed in feeds:
            with pytest.raises(InputError, match=r"untrusted certificate \(self.signed"):
                listen(feed, 1)
        monkeypatch.setattr(socket, "getaddrinfo", unknown)
        for feed in feeds:
            with pytest.raises(InputError, match="DNS cannot find the host"):
                listen(feed, 1)


@contextmanager
def x(script, rules):
    """Each connection takes the next step: an HTTP status, perhaps with a body, or pieces to send
    (None for silence)."""
    steps, done = iter(script), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, body=b""):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            if self.headers["Authorization"] != "Bearer invented":
                self.reply(401)
            elif self.path.endswith("/rules"):
                self.reply(200, json.dumps({"data": rules}).encode())
            elif isinstance(step := next(steps, 503), int):
                self.reply(step)
            elif isinstance(step, tuple):
                self.reply(step[0], json.dumps(step[1]).encode())
            else:
                self.reply(200 if "author_id" in self.path else 400)
                for piece in step:
                    done.wait(30) if piece is None else self.wfile.write(piece)

        def do_POST(self):
            change = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            gone = change.get("delete", {}).get("ids", [])
            rules[:] = [rule for rule in rules if rule["id"] not in gone]
            rules.extend(rule | {"id": "new"} for rule in change.get("add", []))
            self.reply(200, b"{}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, running(server) as port:
        try:
            yield f"http://127.0.0.1:{port}/2/tweets/search/stream"
        finally:
            done.set()


def tweet(number):
    return json.dumps(like.x_line(POSTS[number])).encode() + b"\r\n"


THEIRS = {"id": "1", "value": "ballot", "tag": "theirs"}


def test_x_reconnects_on_its_schedule_and_records_each_gap(impatient):
    script = [
        [tweet(0)[:40], tweet(0)[40:], b"\r\n", tweet(1)[:40]],
        [tweet(2), b'{"errors": [{"title": "operational-disconnect"}]}\r\n', None],
        *(503, 503, 429, 429),
        [b"x" * 9000, b"\r\n", tweet(3), None],
        [tweet(4), None],
        [tweet(5), None],
    ]
    with x(script, [THEIRS]) as address:
        batch = listen(address, 4, max_record_bytes=2000)
        later = listen(address, 1, batch.receipt.positions)
    assert numbers(batch) == [0, 2, 3, 4]
    assert reasons(batch) == ["the record is larger than input.max_record_bytes"]
    assert impatient == [0, 0, 5, 10, 60, 120, 0]
    assert gaps(batch) == [
        ("no connection", None),
        ("rate limit", None),
        ("silent connection", None),
    ]
    assert batch.receipt.gaps[2].end - batch.receipt.gaps[2].start >= timedelta(seconds=0.5)
    assert gaps(later) == [("not running", None)]


def test_keywords_replace_only_our_own_rule(impatient):
    rules = [THEIRS, {"id": "2", "value": "old", "tag": "hustings"}]
    with x([[tweet(0), None]], rules) as address:
        assert numbers(listen(address, 1, keywords=("vote",), languages=("en",))) == [0]
    assert rules == [THEIRS, {"id": "new", "value": '("vote") (lang:en)', "tag": "hustings"}]


def test_x_names_what_is_missing(impatient, monkeypatch):
    with x([], []) as address:
        with pytest.raises(InputError, match=r"no rule\. Pass --keywords"):
            listen(address, 1)
        monkeypatch.setenv("X_BEARER_TOKEN", "wrong")
        with pytest.raises(InputError, match=r"HTTP 401\. Check X_BEARER_TOKEN"):
            listen(address, 1)
        monkeypatch.delenv("X_BEARER_TOKEN")
        with pytest.raises(InputError, match="needs a bearer token"):
            open_source(address)


def test_x_stops_at_a_cap_that_outlasts_a_restart(impatient, caplog):
    script = [[tweet(0), b"\r\n", tweet(1)], [*map(tweet, range(2, 8)), None], [tweet(5), None]]
    with x(script, [THEIRS]) as address:
        with pytest.raises(
            InputError, match=r"\$0.005 for each post.*\$1,800 an hour.*--max-posts"
        ):
            open_source(address)
        batch = merged(list(open_source(address, InputSettings(max_posts=4)).batches({})))
        assert numbers(batch) == [0, 1, 2, 3]
        assert "4 of at most 4 posts: $0.02 at $0.005 each. It is the cap" in caplog.text
        with pytest.raises(InputError, match="Raise --max-posts"):
            listen(address, 1, batch.receipt.positions, max_posts=4)
        assert numbers(listen(address, 1, batch.receipt.positions, max_posts=5)) == [5]


def test_x_tells_its_usage_cap_and_spent_credit_from_a_rate_limit(impatient):
    capped = {
        "title": "UsageCapExceeded",
        "type": "https://api.twitter.com/2/problems/usage-capped",
    }
    spent = {"title": "CreditsDepleted", "detail": "No credits for invented"}
    with x([(429, capped), (402, spent)], [THEIRS]) as address:
        with pytest.raises(InputError, match=r"usage cap \(UsageCapExceeded\)\. Raise"):
            listen(address, 1)
        with pytest.raises(InputError, match=r"out of credit .*No credits for X_BEARER_TOKEN\)"):
            listen(address, 1)


def test_the_token_is_not_sent_unencrypted(impatient, monkeypatch):
    monkeypatch.setattr("hustings.streaming.sources.feeds.x_stream.LOOPBACK", ())
    with x([], []) as address, pytest.raises(InputError, match="unencrypted"):
        open_source(address)


def test_delays_grow_to_each_vendors_cap(monkeypatch):
    monkeypatch.setenv("X_BEARER_TOKEN", "invented")

    def delays(address, status):
        vendor = open_feed(address, InputSettings(max_posts=1)).vendor
        all = [vendor.delay(Failure("", status), attempt) for attempt in range(2000)]
        return [*all[:3], all[-1]]

    with x([], []) as address, bluesky(V1, []) as (socket, _):
        assert delays(address, None) == [0, 0.25, 0.5, 16]
        assert delays(address, 503) == [5, 10, 20, 320]
        assert delays(socket, None) == [0.25, 0.5, 1, 30]
