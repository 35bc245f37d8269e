import json
import signal
import subprocess
import sys
import time

import httpx
import pytest
from hustings.schemas.errors import SettingsError, StoreError
from hustings.schemas.settings import Settings
from hustings.services import serve
from prometheus_client.parser import text_string_to_metric_families

from tests.support import score, stream, tiny_model

TOKEN, VIEW_TOKEN = "0123456789abcdef", "fedcba9876543210"
EDITOR, VIEWER = ({"Authorization": f"Bearer {token}"} for token in (TOKEN, VIEW_TOKEN))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_post(site, headers):
    site = site()
    assert site.get("/api/status", headers=headers).status_code == 403
    assert site.get("/metrics", headers=headers).status_code == 403
    assert site.post("/api/posts", json=stream(3), headers=headers).status_code == 403
    assert not site.scorer.outcomes


def test_a_token_guards_every_route_that_has_data(site):
    site = site(token=TOKEN)
    for path, methods in site.get("/openapi.json").json()["paths"].items():
        for method in methods:
            reply = site.request(method, path, headers={"Authorization": "Bearer wrong"})
            assert reply.status_code == (200 if path in ("/health", "/ready") else 401)
    proxied = {"Authorization": f"Bearer {TOKEN}", "Host": "desk.example"}
    assert site.get("/api/status", headers=proxied).status_code == 200


def test_the_viewers_token_changes_nothing(site):
    site = site(stream(30), token=TOKEN, view_token=VIEW_TOKEN)
    roles = [site.get("/api/status", headers=who).json()["may_edit"] for who in (VIEWER, EDITOR)]
    assert roles == [False, True]
    for path, methods in site.get("/openapi.json").json()["paths"].items():
        for method in methods.keys() - {"get"} if path != "/api/score" else ():
            reply = site.request(method, path.format(edit=1), headers=VIEWER, json={})
            assert reply.status_code == 403, path
    assert site.get("/api/embed?chart=volume", headers=VIEWER).status_code == 403
    assert site.post("/api/posts", json=stream(3, seed=1), headers=EDITOR).json()["kept"] == 3


def test_an_embeds_key_opens_its_own_view_and_nothing_else(site):
    site = site(stream(30), token=TOKEN, view_token=VIEW_TOKEN, embed_sites=["https://a.example"])
    address = site.get("/api/embed?chart=volume&span=1h", headers=EDITOR).json()["address"]
    query = address.partition("?")[2]
    assert TOKEN not in address and VIEW_TOKEN not in address
    with site.stream("GET", f"/api/events?{query}") as reply:
        assert next(reply.iter_lines()).startswith("event: ")
    for other in (query.replace("1h", "2h"), query.replace("volume", "makeup"), f"{query}&topic=0"):
        assert site.get(f"/api/events?{other}").status_code == 403
    assert site.get(f"/api/activity?{query}").status_code == 401
    for path, allowed in ((address, "https://a.example"), ("/", "'none'")):
        assert site.get(path).headers["content-security-policy"].endswith(f"ancestors {allowed}")


def test_the_token_may_come_from_the_environment(site, monkeypatch):
    monkeypatch.setenv("HUSTINGS_TOKEN", TOKEN)
    assert site().get("/api/status").status_code == 401


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"token": "short"}, "16 or more"),
        ({"view_token": "short"}, "16 or more"),
        ({"token": TOKEN, "view_token": TOKEN}, "are the same"),
        ({"embed_sites": ["https://news.example/page; script-src *"]}, "a site with no path"),
        ({"party_colours": {"Whig": "#112233"}}, "Choose from: Left, Right"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(site, server, message):
    with pytest.raises(SettingsError, match=message):
        site(**server)


def test_a_taken_port_is_named(site, tmp_path):
    port = site().base_url.port
    score(tmp_path / "other.duckdb", [])
    settings = Settings().updated(server={"port": port})
    with (
        pytest.raises(SettingsError, match=f"port {port}: Address already in use. Choose"),
        serve(tmp_path / "other.duckdb", settings=settings),
    ):
        pass


@pytest.mark.parametrize("route", ["posts", "score"])
def test_a_body_is_limited_with_or_without_a_length(site, route):
    site, body = site(max_body_mb=0.001), json.dumps(stream(50)).encode()
    assert site.post(f"/api/{route}", content=body).status_code == 413
    assert site.post(f"/api/{route}", content=iter([body])).status_code == 413
    assert not site.scorer.outcomes


def test_metrics_count_the_records(site):
    families = text_string_to_metric_families(site([*stream(30), b"{"]).get("/metrics").text)
    records = next(family for family in families if family.name == "hustings_records")
    counts = {sample.labels["outcome"]: sample.value for sample in records.samples}
    assert counts == {"kept": 30, "rejected": 1}


def test_a_failed_run_is_alive_but_not_ready(site):
    site = site()
    assert site.get("/ready").status_code == 200
    with pytest.raises(OSError), site.scorer.exclusive():
        raise OSError("the disk is full")
    assert [site.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
    assert site.post("/api/posts", json=stream(1)).status_code == 503


def test_events_follow_the_stream_and_end_with_the_server(site):
    site = site(stream(100))
    with site.stream("GET", "/api/events") as reply:
        lines = reply.iter_lines()
        totals = (json.loads(next(lines)[6:])["posts"] for line in lines if "activity" in line[:15])
        assert next(totals) == 100
        site.add(stream(50, seed=1))
        assert next(total for total in totals if total != 100) == 150
        started = time.monotonic()
        site.stop_server()
        assert set(totals) <= {150} and time.monotonic() - started < 4


def test_a_stopped_database_is_served_unchanged(tmp_path):
    score(db := tmp_path / "night.duckdb", stream(100))
    before = db.read_bytes()
    launch = "from hustings.services.cli import launch; launch()"
    command = [sys.executable, "-c", launch, "serve", "--db", db, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/api/activity").json()["posts"] == 100
                assert client.post("/api/posts", json=stream(1)).status_code == 409
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0 and db.read_bytes() == before


def test_a_stopped_database_refuses_another_model(tmp_path):
    score(db := tmp_path / "night.duckdb", [])
    with pytest.raises(StoreError, match="not scored with"), serve(db, tiny_model(follows=True)):
        pass


def test_a_live_database_can_be_shown_only_by_its_run(site):
    with pytest.raises(StoreError, match="again with --serve"), serve(site().scorer.store.path):
        pass
