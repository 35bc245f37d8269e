"""Every HTTP route of a run, at three sizes: python -m tests.benchmarks.endpoints

A GET reads a database with five trackers and 100 posts, all us2020/public, or ten times that: the
same tweets by new authors, each time 25 days earlier. Its first asking is of a view that no one has
seen. A POST sends one post or text, or nearly as much as a request may hold.
"""

import itertools
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import get_args

import httpx
import pyarrow as pa
import pyarrow.compute as pc
from hustings.schemas.batches import TIME
from hustings.schemas.settings import Settings
from hustings.services import run
from hustings.services.web.parameters import Chart
from msgspec import json

from tests.benchmarks.processes import HUSTINGS, timed
from tests.benchmarks.tweets import TINY, prepared

REPEATS = 5
PAGES = ("/", "/docs", "/openapi.json", "/static/vendor/plot-0.6.19.min.js")
MOST_POSTS, MOST_CHARACTERS = 25_000, 100_000
EVENTS = 5  # kinds
QUERIES = ("trump", "biden", '"stop the steal"', "fraud OR rigged", "covid* NOT mask*")
TRACKERS = {f"T{n}": {"query": query, "group": "Rivals"} for n, query in enumerate(QUERIES)}
NARROWED = ("activity", "ideology", "evidence", "trackers", "parties")
SEARCHES = ("vote OR ballot*", "debate*", "election*", "president", "america*")


def get(client, path, view):
    with client.stream("GET", path, params=view) as reply:
        reply.raise_for_status()
        if path == "/api/events":
            kinds = (line for line in reply.iter_lines() if line.startswith("event:"))
            seen = set()
            while len(seen) < EVENTS:
                seen.add(next(kinds))
        else:
            reply.read()


def post(client, path, bodies):
    client.post(
        path, content=bodies.pop(), headers={"content-type": "application/json"}
    ).raise_for_status()


def delete(client, addresses):
    client.delete(addresses.pop()).raise_for_status()


def requests(client, posts, sent):
    """Each route's name, and a function that asks for it."""
    routes = client.get("/openapi.json").json()["paths"]
    paths = [
        path.format(chart=chart)
        for path in routes
        if "get" in routes[path]
        for chart in (get_args(Chart) if "{chart}" in path else [None])
    ]
    last = datetime.fromisoformat(max(post["created_at"] for post in posts))
    ends = (last + timedelta(minutes=later) for later in itertools.count(1))
    for path in [*PAGES, *paths]:
        route = routes.get(re.sub(r"\w+\.csv", "{chart}.csv", path), {}).get("get", {})
        taken = {parameter["name"] for parameter in route.get("parameters", ())}
        view = {"until": next(ends).isoformat()} if "until" in taken else {}
        view |= {"chart": "volume"} if path == "/api/embed" else {}
        yield f"GET {path}", partial(get, client, path, view)
    for route, query in zip(NARROWED, SEARCHES, strict=True):
        filters = {"topic": 0, "q": query, "tracker": "T1", "side": "left", "platform": "x"}
        for name, value in filters.items():
            view = {"until": next(ends).isoformat(), name: value}
            yield f"GET /api/{route}?{name}=", partial(get, client, f"/api/{route}", view)

    text = " ".join(post["text"] for post in sent)[:MOST_CHARACTERS]
    bodies = {
        "/api/score": lambda _: {"text": text},
        "/api/posts": lambda round: [post | {"id": f"{round}-{post['id']}"} for post in sent],
        "/api/trackers": lambda round: {"name": f"Fraud {round}", "query": "fraud OR rigged"},
        "/api/edits": lambda round: {"action": "rename", "topic": 0, "label": f"Area {round}"},
    }
    assert bodies.keys() == {path for path in routes if "post" in routes[path]}
    for path, body in bodies.items():
        encoded = [json.encode(body(round)) for round in range(REPEATS + 1)]
        yield f"POST {path}", partial(post, client, path, encoded)

    addresses = {
        "/api/trackers": lambda round: f"/api/trackers?name=Fraud {round}",
        "/api/edits/{edit}": lambda _: "/api/edits/last",
    }
    assert addresses.keys() == {path for path in routes if "delete" in routes[path]}
    for path, address in addresses.items():
        yield f"DELETE {path}", partial(delete, client, [*map(address, range(REPEATS + 1))])


def store(db, model, posts, times):
    table, copies = pa.Table.from_pylist(posts), []
    for back in reversed(range(times)):
        copy = {
            name: pc.binary_join_element_wise(table[name], str(back), "")
            for name in ("id", "author")
        }
        moments = pc.subtract(table["created_at"].cast(TIME), timedelta(days=25 * back))
        copy |= {
            "created_at": moments,
            "text": table["text"],
            "platform": pa.repeat("x", len(table)),
        }
        copies.append(pa.table(copy))
    run(pa.concat_tables(copies), db, model, settings=Settings().updated(trackers=TRACKERS))


def measure(db, model, posts, sent):
    """For each route, the seconds at first and again."""
    command = [HUSTINGS, "run", "--db", db, "--model", model, "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                for name, ask in requests(client, posts, sent):
                    first, *again = (timed(ask) for _ in range(REPEATS + 1))
                    yield name, (first, statistics.median(again))
        finally:
            process.terminate()
            process.communicate()


def main(folder):
    model, public = prepared(folder)
    costs = defaultdict(list)
    for posts, times in (public[:TINY], 1), (public, 1), (public, 10):
        store(db := folder / f"{len(posts) * times}.duckdb", model, posts, times)
        for name, seconds in measure(
            db, model, posts, posts[: MOST_POSTS if posts is public else 1]
        ):
            costs[name] += seconds
    print("| Milliseconds | Tiny | Again | Usual | Again | Ten times | Again |")
    print("|---" + "|--:" * 6 + "|")
    for name, seconds in costs.items():
        print(f"| `{name}` | {' | '.join(f'{each * 1000:,.0f}' for each in seconds)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
