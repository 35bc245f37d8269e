"""Takes the manual's picture of the dashboard: `python -m tests.screenshot`."""

import shutil
import tempfile
from pathlib import Path

from hustings.services import Settings, serve
from hustings.services.demo import demo
from hustings.services.demo.night import TITLE
from playwright.sync_api import sync_playwright

from tests.reference import ROOT

if __name__ == "__main__":
    settings = Settings().updated(server={"port": 0, "title": TITLE, "notice": "Simulated data"})
    with tempfile.TemporaryDirectory() as folder:
        demo(Path(folder))
        with (
            serve(Path(folder, "demo.duckdb"), settings=settings) as url,
            sync_playwright() as tool,
        ):
            browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1920, "height": 1080}, timezone_id="UTC")
            page.goto(url)
            for chart in ("movement", "voice", "parties"):
                page.wait_for_selector(f"#{chart} svg")
            page.wait_for_timeout(1000)  # for the rows to settle
            page.screenshot(path=ROOT / "docs" / "dashboard.png")
