"""Every HTTP route of a run, on a tiny and a large input: python -m tests.benchmarks.endpoints

A GET reads a database of 100 posts, or of all us2020/public. Its first asking is of a view that no
one has seen. A POST sends one post or text, or nearly as much as a request may hold.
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
from hustings.services import run
from hustings.services.web.parameters import Chart
from msgspec import json

from tests.benchmarks.processes import HUSTINGS, timed
from tests.benchmarks.tweets import TINY, prepared

REPEATS = 5
PAGES = ("/", "/docs", "/openapi.json", "/static/vendor/plot-0.6.19.min.js")
MOST_POSTS, MOST_CHARACTERS = 25_000, 100_000
EVENTS = 5  # kinds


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
    for path in ("/api/activity", "/api/ideology"):
        view = {"until": next(ends).isoformat(), "topic": 0}
        yield f"GET {path}?topic=0", partial(get, client, path, view)

    for path in ("/api/activity", "/api/evidence"):
        view = {"until": next(ends).isoformat(), "q": "vote OR ballot*"}
        yield f"GET {path}?q=", partial(get, client, path, view)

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


def main(folder):
    model, public = prepared(folder)
    costs = defaultdict(list)
    for posts, sent in (public[:TINY], public[:1]), (public, public[:MOST_POSTS]):
        run(posts, db := folder / f"{len(posts)}.duckdb", model)
        command = [HUSTINGS, "run", "--db", db, "--model", model, "--serve", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().split()[1]
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    for name, ask in requests(client, posts, sent):
                        first, *again = (timed(ask) for _ in range(REPEATS + 1))
                        costs[name] += first, statistics.median(again)
            finally:
                process.terminate()
                process.communicate()
    print("| Milliseconds | Tiny, first | Again | Large, first | Again |\n|---|--:|--:|--:|--:|")
    for name, seconds in costs.items():
        print(f"| `{name}` | {' | '.join(f'{each * 1000:,.0f}' for each in seconds)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
