"""The dashboard in headless Chromium."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support import SIDES, post, stream

pytestmark = pytest.mark.browser

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


def test_a_live_page_fills_as_posts_are_sent(site, page):
    site = site(live=True)
    page.goto(site.url)
    expect(page.locator("#state")).to_have_text("Waiting for posts")
    began = datetime.now(UTC) - timedelta(minutes=10)
    records = [
        record | {"created_at": (began + timedelta(seconds=second)).isoformat()}
        for second, record in enumerate(stream(600, authors=40))
    ]
    site.post("/api/posts", json=records).raise_for_status()
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#loud strong")).to_have_text("60 posts a minute")
    expect(page.locator("#side")).to_contain_text("50% left · 50% right")
    expect(page.locator("#side")).to_contain_text("40 scored people")
    expect(page.locator("#movement .interval path")).to_be_visible()
    expect(page.get_by_text("not a poll")).to_have_count(1)


def test_a_topic_opens_and_its_view_can_be_shared_and_downloaded(site, page):
    site = site(stream(1200, minutes=60))
    page.goto(site.url)
    page.locator("#salience a", has_text="Schools").click()
    expect(page.locator("#topic-label")).to_have_text("Schools")
    expect(page.locator("#topic-words")).to_contain_text("teachers")
    page.get_by_role("button", name="15 min").click()
    expect(page.locator("#loud")).to_contain_text("since 20:45")
    page.get_by_role("button", name="Earlier").click()
    expect(page).to_have_url(re.compile(r"\?topic=\d+&span=15m&until=2024-06-01T20:52Z$"))

    page.reload()
    posts = site.get("/api/activity?" + page.url.partition("?")[2]).json()["posts"]
    expect(page.locator("#loud strong")).to_have_text(f"{posts} posts")
    with page.expect_download() as download:
        page.locator("#volume .download").click()
    lines = download.value.path().read_text().splitlines()
    assert sum(int(line.split(",")[1]) for line in lines[1:]) == posts < 300

    page.locator("#close-topic").click()
    expect(page.locator("#loud strong")).to_have_text("300 posts")
    page.go_back()
    expect(page.locator("#topic-label")).to_be_visible()


def test_the_page_says_when_it_is_cut_off_and_reconnects_by_itself(site, page):
    site = site(stream(300))
    page.goto(site.url)
    expect(page.locator("#loud")).to_contain_text("300 posts")
    site.stop_server()
    expect(page.locator("#state")).to_contain_text("Reconnecting")
    site.add(stream(200, seed=1))
    site.restart_server()
    expect(page.locator("#loud")).to_contain_text("500 posts")
    expect(page.locator("#state")).not_to_contain_text("Reconnecting")


def test_markup_in_posts_labels_and_settings_stays_text(site, page):
    story = [post(f"m{n}", f"fan_{n}", MARKUP, 25 + n / 100, platform=MARKUP) for n in range(300)]
    site = site([*stream(600), *story, MARKUP.encode()], title=MARKUP, notice=MARKUP)
    site.scorer.rename(0, MARKUP)
    page.goto(site.url + "?topic=0")
    expect(page.locator("#topic-label")).to_have_text(MARKUP)
    expect(page.locator("#title")).to_have_text(MARKUP)
    expect(page.locator("#makeup svg")).to_contain_text("<script>")
    expect(page.locator("#rising")).to_contain_text("onerror")
    expect(page.locator("body script, body img")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_an_outage_breaks_the_line(site, page):
    records = stream(1200, minutes=60)
    page.goto(site(records[:400] + records[800:]).url)
    expect(page.locator("#volume")).to_contain_text("No data")
    assert page.locator("#volume .volume path").get_attribute("d").count("M") == 2


def test_an_alert_is_shown_and_leads_to_its_time(site, page):
    text = "hospital doctors nurses ambulance"
    spike = [post(f"u{n}", f"fan_{n}", text, 120 + n / 200) for n in range(3000)]
    site = site(stream(3600, authors=500, minutes=120) + spike, alerts=True)
    alert = site.figures("alerts")["alerts"][0]
    page.goto(site.url)
    expect(page.locator("#alerts")).to_contain_text(alert["message"])
    expect(page.locator("#changed")).to_contain_text("Alert at 22:")
    assert ", ".join(alert["terms"]) in site.get("/api/charts/alerts.csv").text
    assert alert["id"] not in site.get("/api/charts/alerts.csv?topic=999").text
    page.locator("#alerts a").first.click()
    expect(page).to_have_url(re.compile("until=2024-06-01T22:"))


def test_a_peak_names_its_whole_window(site, page):
    burst = [post(f"b{n}", f"fan_{n}", "hospital doctors nurses", 103) for n in range(100)]
    page.goto(site(stream(1440, minutes=360) + burst).url)
    expect(page.locator("#volume")).to_contain_text("Peak: 24 (21:40–21:45)")


def test_a_window_that_has_just_begun_is_no_swing(site, page):
    first_in = [post(f"r{n}", f"fan_{n}", SIDES["Right"] * 3, 30) for n in range(12)]
    site = site(stream(3000, authors=100) + first_in)
    assert site.figures("ideology")["windows"][-1]["left_share"] == 0
    page.goto(site.url)
    expect(page.locator("#side")).to_contain_text("mean at 20:29")


def test_a_silence_says_when_it_ended(site, page):
    records = stream(3600, minutes=120)
    page.goto(site(records[:2100] + records[2700:], alerts=True).url)
    expect(page.locator("#alerts")).to_contain_text("21:15, ended 21:35")


def test_a_quiet_topic_leaves_the_others_in_view(site, page):
    site = site(stream(1200))
    page.goto(site.url + "?topic=999")
    expect(page.locator("#side")).to_contain_text("Fewer than ten scored people in this topic")
    expect(page.locator("#makeup svg")).to_contain_text("Health")


def test_the_page_asks_for_the_token(site, page):
    page.goto(site(stream(300), token="0123456789abcdef").url)
    page.locator("#token").fill("0123456789abcdef")
    page.keyboard.press("Enter")
    expect(page.locator("#loud")).to_contain_text("300 posts")


def test_it_fits_a_phone_and_a_wall_in_the_parties_colours(site, page):
    page.goto(site(stream(900), party_colours={"Left": "#aa0000"}).url)
    expect(page.locator("#distribution rect").first).to_have_css("fill", "rgb(170, 0, 0)")
    for width, height, side in ((360, 740, "Width"), (1920, 1080, "Height")):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(f"document.documentElement.scroll{side} <= inner{side}")


def test_a_run_without_a_model_and_a_bad_address_are_explained(site, page):
    site = site(stream(300), model=None)
    page.goto(site.url)
    expect(page.locator("#side")).to_contain_text("no model")
    page.goto(site.url + "?span=soon")
    expect(page.locator("#problem")).to_contain_text("span")


def test_the_reference_describes_the_routes(site, page):
    page.goto(site().url + "docs")
    expect(page.locator("#routes")).to_contain_text("POST /api/posts")
    expect(page.locator("#types")).to_contain_text("repost_of")


def test_figures_per_post_say_so(site, page):
    site = site(stream(3000, authors=50, minutes=180), store={"retention_days": 0.05})
    page.goto(site.url)
    expect(page.locator("#side")).to_contain_text("50% left · 50% right")
    expect(page.locator("#side")).to_contain_text("3,000 posts by scored people")
    expect(page.locator("#distribution")).to_contain_text("Share of 3,000 posts")
    expect(page.locator("#makeup")).to_contain_text("Posts by scored people")
    expect(page.locator("#movement")).to_contain_text("of the people posting")
