"""A real scorer behind a real server on loopback, and a real browser."""

import csv
import io
import os
import shutil
from contextlib import ExitStack

import httpx
import pytest
from hustings.schemas.settings import Settings
from hustings.services.alerts import alerting
from hustings.services.web import serving
from hustings.streaming.scorer import Scorer

from tests.support import batch, tiny_model


class Site(httpx.Client):
    def __init__(self, scorer):
        self.scorer, self._server = scorer, ExitStack()
        self.url = self._server.enter_context(serving(scorer))
        super().__init__(base_url=self.url, timeout=60, trust_env=False)

    def add(self, records):
        self.scorer.submit(batch(records))

    def figures(self, route, **view):
        return self.get(f"/api/{route}", params=view).raise_for_status().json()

    def stop_server(self):
        self._server.close()

    def table(self, chart, **view):
        text = self.get(f"/api/charts/{chart}.csv", params=view).raise_for_status().content
        return list(csv.DictReader(io.StringIO(text.decode("utf-8-sig"))))

    def restart_server(self, **server):
        settings = self.scorer.settings
        self.scorer.settings = settings.updated(server={"port": self.base_url.port} | server)
        self._server.enter_context(serving(self.scorer))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Call it with the records to start from, and any server settings."""
    monkeypatch.delenv("HUSTINGS_TOKEN", raising=False)
    monkeypatch.delenv("HUSTINGS_VIEW_TOKEN", raising=False)
    with ExitStack() as stack:

        def start(records=(), *, model=tiny_model, live=False, store=None, alerts=False, **server):
            settings = Settings().updated(server={"port": 0} | server, store=store or {})
            scorer = Scorer(tmp_path / "night.duckdb", model and model(), settings, live=live)
            stack.enter_context(scorer)
            if alerts:
                stack.enter_context(alerting(scorer))
            scorer.submit(batch(records))
            started = Site(scorer)
            stack.callback(started.stop_server)
            stack.callback(started.close)
            return started

        yield start


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("HUSTINGS_REQUIRE_ALL") == "1" else pytest.skip
        give_up("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, request):
    """Fails the test on a script error, a breach of the policy, or a request to another host."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    faults = []

    def logged(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def requested(asked):
        if not asked.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(asked.url)

    with chromium.new_context(
        viewport={"width": 1440, "height": 900}, timezone_id=getattr(request, "param", "UTC")
    ) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", logged)
        page.on("request", requested)
        yield page
    assert not faults
