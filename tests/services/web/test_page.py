"""The dashboard in headless Chromium."""

import re
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.streaming.test_stories import STORIES, night
from tests.support import post, stream

pytestmark = pytest.mark.browser

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
TOKEN, VIEW_TOKEN = "0123456789abcdef", "fedcba9876543210"

# Draws seven parties in a narrow chart, and counts the pairs of names that overlap.
CROWDED = """async () => {
  const { distribution } = await import("./static/ideology.js");
  const { score } = await import("./static/format.js");
  const places = { Linke: -1.2, B90Grune: -1, SPD: -0.9, FDP: 0.3, CDU: 0.4, CSU: 0.5, AfD: 1.4 };
  const parties = Object.entries(places)
    .map(([name, position]) => ({ name, position, colour: "red" }));
  const ideology = await (await fetch("api/ideology")).json();
  const chart = distribution({ ideology, status: { parties } }, { width: 290, height: 220 })[1];
  document.body.append(chart);
  const boxes = [...chart.querySelectorAll("text")]
    .filter((text) => text.textContent in places).map((text) => text.getBoundingClientRect());
  chart.remove();
  const meet = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 8;
  return [d3.cross(boxes, boxes, meet).filter(Boolean).length - 7, score(-0.001)];
}"""


def saved(page, chart, kind):
    page.click(f"#{chart} summary")
    with page.expect_download() as download:
        page.click(f"#{chart} button:text('{kind}')")
    return download.value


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
    expect(page.locator("#side")).to_contain_text(re.compile(r"No clear side: 3\d–6\d% right"))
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
    download = saved(page, "volume", "CSV")
    assert download.suggested_filename.startswith("volume-topic-schools-")
    lines = download.path().read_text().splitlines()
    assert sum(int(line.split(",")[2]) for line in lines[1:]) == posts < 300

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
    site.scorer.edit_topics("rename", 0, label=MARKUP)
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


@pytest.mark.parametrize("page", ["Asia/Tokyo"], indirect=True)
def test_an_alert_is_shown_and_leads_to_its_time(site, page):
    text = "hospital doctors nurses ambulance"
    spike = [post(f"u{n}", f"fan_{n}", text, 120 + n / 200) for n in range(3000)]
    site = site(stream(3600, authors=500, minutes=120) + spike, alerts=True)
    alert = site.figures("alerts")["alerts"][0]
    page.goto(site.url)
    expect(page.locator("#alerts")).to_contain_text(re.compile(r"from 07:0\d to 07:"))
    expect(page.locator("#alerts")).not_to_contain_text("UTC")
    expect(page.locator("#changed")).to_contain_text("Alert at 07:")
    assert ", ".join(alert["terms"]) in site.get("/api/charts/alerts.csv").text
    assert alert["id"] not in site.get("/api/charts/alerts.csv?topic=999").text
    page.locator("#alerts a").first.click()
    expect(page).to_have_url(re.compile("until=2024-06-01T22:"))
    expect(page.locator("#topic-label")).to_have_text(alert["title"])
    expect(page.locator("#wording")).to_contain_text("doctors nurses")
    expect(page.locator("#topic-words")).to_contain_text("posts below are from 07:0")
    assert f"Alert: {alert['title']}" in saved(page, "wording", "SVG").path().read_text()


def test_a_peak_names_its_whole_window(site, page):
    burst = [post(f"b{n}", f"fan_{n}", "hospital doctors nurses", 103) for n in range(100)]
    page.goto(site(stream(1440, minutes=360) + burst).url)
    expect(page.locator("#volume")).to_contain_text("Peak: 24 (21:40–21:45)")


def test_a_window_that_has_just_begun_is_no_swing(site, page):
    records = stream(3000, authors=100)
    on_right = [record for record in records if int(record["author"][-1]) % 2][:30]
    first_in = [
        post(f"r{n}", r["author"], f"{r['text']} again", 30) for n, r in enumerate(on_right)
    ]
    site = site(records + first_in)
    assert site.figures("ideology")["windows"][-1]["left_share"] < 0.1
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


def test_a_wrong_or_changed_token_is_explained_and_clears_the_page(site, page):
    site = site(stream(300), token=TOKEN, view_token=VIEW_TOKEN, title="Secret night")
    page.goto(f"{site.url}?topic=0#token={VIEW_TOKEN}")
    expect(page.locator("#topic-label")).to_have_text("Health")
    expect(page).to_have_url(f"{site.url}?topic=0")
    page.get_by_role("button", name="Sign in to edit").click()
    page.keyboard.type("not the token\n")
    expect(page.locator("#sign-in")).to_contain_text("wrong, or has been changed")
    page.locator("#token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    site.stop_server()
    site.restart_server(token=TOKEN.upper())
    expect(page.locator("#sign-in")).to_contain_text("wrong, or has been changed")
    assert not re.search("Health|Secret night|posts since", page.content())


def test_a_chart_is_saved_with_its_title_period_filter_and_source(site, page):
    site = site(stream(1200), notice="Rehearsal", source="The Daily Count")
    page.emulate_media(color_scheme="dark")
    page.goto(site.url + "?topic=0")
    expect(page.locator("#movement svg")).to_be_visible()
    for chart in ("volume", "salience", "distribution", "movement", "makeup"):
        svg = saved(page, chart, "SVG").path().read_text()
        text = " ".join(ElementTree.fromstring(svg).itertext())
        assert "(Rehearsal)" in text and "Source: The Daily Count" in text
        assert "1 Jun 2024, 20:00 to 20:30 UTC" in text
        assert ("Topic: Health" in text) == (chart not in ("salience", "makeup"))
        assert "var(" not in svg and "color-mix" not in svg and '<rect fill="#ffffff"' in svg
    png = saved(page, "volume", "PNG").path().read_bytes()
    assert png[1:4] == b"PNG" and int.from_bytes(png[16:20]) == 2000 and len(png) > 20_000

    page.click("#agenda summary")
    page.click("#agenda button:text('SVG')")
    expect(page.locator("#problem")).to_contain_text("download failed: there is no chart")
    site.stop_server()
    page.click("#volume summary")
    page.click("#volume button:text('CSV')")
    expect(page.locator("#problem")).to_contain_text("the server cannot be reached")


def test_a_list_is_saved_as_a_picture_too(site, page):
    said = "Nurses deserve liberty\x08 & <b>more</b>\n" + "and the hospital doctors agree " * 9
    spike = [post(f"u{n}", f"fan_{n}", "storm floods ferry", 120 + n / 200) for n in range(3000)]
    records = [*stream(3600, authors=500, minutes=120), post("p", "right_1", said, 119), *spike]
    url = site(records, alerts=True, source="The Daily Count").url
    for name, q in {
        "alerts": "",
        "rising": "",
        "wording": "ferry",
        "politicians": "nurses",
    }.items():
        page.goto(f"{url}?q={q}")
        expect(page.locator(f"#{name} li").first).to_be_visible()
        svg = ElementTree.fromstring(saved(page, name, "SVG").path().read_text())
        text = " ".join(" ".join(svg.itertext()).split())
        assert text.startswith(page.inner_text(f"#{name} h3"))
        assert re.search("1 Jun 2024, 20:00 to 22:.*edition 0.*Source: The Daily Count", text)
        assert (f"Search: {q}" in text) == bool(q)
        for shown in page.locator(f"#{name} li :is(a, span, b, p)").all_text_contents():
            assert " ".join(re.sub("^(Firing|New)|\x08", "", shown).split()) in text
    png = saved(page, "politicians", "PNG").path().read_bytes()
    assert png[1:4] == b"PNG" and int.from_bytes(png[16:20]) == 2000 and len(png) > 20_000


def test_a_chart_shows_in_the_frame_of_a_named_site(site, page, tmp_path):
    (folder := tmp_path / "news").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as news:
        origin = f"http://127.0.0.1:{news.server_port}"
        site = site(stream(600), token=TOKEN, embed_sites=[origin])
        page.goto(f"{site.url}?topic=0#token={TOKEN}")
        page.click("#volume summary")
        page.click("#volume button:text('Embed')")
        expect(page.locator("#embedding")).to_contain_text(origin)
        (folder / "index.html").write_text(page.input_value("#embedding textarea"))
        threading.Thread(target=news.serve_forever, args=[0.05]).start()
        try:
            page.goto(origin)
        finally:
            news.shutdown()
    frame = page.frame_locator("iframe")
    expect(frame.locator("#volume svg")).to_be_visible()
    expect(frame.locator("#credit")).to_contain_text("Topic: Health. 1 Jun 2024")
    expect(frame.locator("#salience")).to_be_hidden()


@pytest.mark.parametrize("page", ["America/New_York"], indirect=True)
def test_both_hours_can_be_reached_when_the_clocks_go_back(site, page):
    began = datetime(2020, 11, 1, 4, tzinfo=UTC)
    records = [
        record | {"created_at": (began + timedelta(minutes=minute)).isoformat()}
        for minute, record in enumerate(stream(240))
    ]
    page.goto(site(records).url + "?span=1h&until=2020-11-01T06:20+00:00")
    expect(page.locator("#loud")).to_contain_text("from 01:20 EDT to 01:20 EST")
    page.select_option("#fold", label="EDT")
    expect(page).to_have_url(re.compile("until=2020-11-01T05:20Z"))
    expect(page.locator("#loud")).to_contain_text("to 01:20 EDT")

    steps = page.evaluate("history.length")
    page.locator("#until").focus()
    for key in ["ArrowRight"] * 4 + ["ArrowUp"] * 3:  # to the minutes
        page.keyboard.press(key)
    expect(page.locator("#loud")).to_contain_text("to 01:23 EDT")
    assert page.evaluate("history.length") == steps + 1
    page.evaluate("history.back()")
    expect(page.locator("#until")).to_have_value("2020-11-01T01:20")


def test_the_keyboard_keeps_its_place_as_figures_change(site, page):
    site = site(stream(600))
    page.goto(site.url)
    page.locator("#salience a", has_text="Schools").focus()
    site.add(stream(100, seed=1))
    expect(page.locator("#loud")).to_contain_text("700 posts")
    expect(page.locator("#salience a", has_text="Schools")).to_be_focused()


def test_crowded_names_and_long_labels_stay_legible(site, page):
    site = site(stream(900), title="Bundestagswahlberichterstattungsnacht" * 2)
    for topic, ending in enumerate(("hospitals", "schools")):
        site.scorer.edit_topics(
            "rename", topic, label=f"What the parties have promised to spend next year on {ending}"
        )
    page.goto(site.url)
    labels = page.locator("#salience .topic-label tspan")
    expect(labels.filter(has_text=re.compile("hospitals|schools"))).to_have_count(2)
    overlaps, zero = page.evaluate(CROWDED)
    assert (overlaps, zero) == (0, "0.00")
    page.set_viewport_size({"width": 320, "height": 640})
    expect(page.locator("#volume svg")).to_have_attribute("width", "290")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_it_fits_a_phone_and_a_wall_in_the_parties_colours(site, page):
    site = site(stream(900), party_colours={"Left": "#aa0000"})
    site.scorer.track("Nurses", "nurses")
    page.goto(site.url)
    expect(page.locator("#tracked svg")).to_be_visible()
    expect(page.locator("#distribution rect").first).to_have_css("fill", "rgb(170, 0, 0)")
    for width, height, side in ((360, 740, "Width"), (1920, 1080, "Height")):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(f"document.documentElement.scroll{side} <= inner{side}")


def test_a_tracker_below_the_privacy_floor_is_not_shown_as_silent(site, page):
    site = site([*stream(900), post("few", "one_fan", "zebra crossing", 5)])
    site.scorer.track("Nurses", "nurses", "Rivals")
    site.scorer.track("Zebras", "zebra", "Rivals")
    page.goto(site.url)
    for chart in ("tracked", "voice"):
        expect(page.locator(f"#{chart} > p")).to_contain_text("with under ten citizens: Zebras")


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
    expect(page.locator("#about")).to_contain_text(re.compile("Bearer TOKEN.*413.*8 MB", re.S))
    expect(page.locator("#routes")).to_contain_text("curl -X POST --json")


def test_figures_per_post_say_so(site, page):
    site = site(stream(3000, authors=50, minutes=180), store={"retention_days": 0.05})
    page.goto(site.url)
    expect(page.locator("#side")).to_contain_text("50% left · 50% right")
    expect(page.locator("#side")).to_contain_text("3,000 posts by scored people")
    expect(page.locator("#distribution")).to_contain_text("Share of 3,000 posts")
    expect(page.locator("#makeup")).to_contain_text("Posts by scored people")
    expect(page.locator("#movement")).to_contain_text("of the people posting")


def test_a_search_is_mended_saved_compared_and_read(site, page):
    speech = post("p", "right_1", f"Nurses deserve liberty {MARKUP}", 10)
    site = site([*stream(1200, authors=100), speech], store={"keep_text": True})
    site.scorer.track("Teachers", "teachers", "Staff")
    page.goto(site.url)
    page.fill("#q", "nurses OR")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("missing after this")
    page.keyboard.press("Backspace")  # the fault is selected
    page.keyboard.press("Enter")
    expect(page).to_have_url(site.url + "?q=nurses")
    expect(page.locator("#loud")).to_contain_text("% of all posts")
    expect(page.locator("#words svg")).to_contain_text("liberty")
    expect(page.locator("#politicians")).to_contain_text("liberty <script>")
    expect(page.locator("#citizens li").first).to_contain_text("nurses")
    assert "Search: nurses" in saved(page, "words", "SVG").path().read_text()

    page.get_by_role("button", name="Save as tracker").click()
    page.get_by_label("Name").fill("teachers")
    page.get_by_label("Group").fill("Staff")
    page.keyboard.press("Enter")
    expect(page.locator("#editing")).to_contain_text("has that name already")
    page.get_by_label("Name").fill("Nurses")
    page.keyboard.press("Enter")
    expect(page).to_have_url(site.url + "?tracker=Nurses")
    page.click("#close-topic")
    expect(page.locator("#voice svg")).to_contain_text(re.compile(r"Nurses\d+% overall"))
    assert "Lexicon edition" in saved(page, "voice", "SVG").path().read_text()
    page.select_option("#only-side", "left")
    expect(page.locator("#side")).to_contain_text("Only the left")
    page.locator("#tracked a", has_text="Teachers").click()
    page.get_by_role("button", name="Stop tracking").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#tracked a")).to_have_count(1)


def test_an_editor_renames_merges_hides_and_undoes_where_a_viewer_cannot(site, page):
    site = site(night(), token=TOKEN, view_token=VIEW_TOKEN)
    first, second = STORIES
    page.goto(f"{site.url}#token={VIEW_TOKEN}")
    page.select_option("#kind", "stories")
    expect(page.locator("#salience a")).to_have_count(2)
    page.locator("#salience a", has_text=first).click()
    expect(page.locator("#topic-label")).to_have_text(first)
    expect(page.get_by_role("button", name="Rename")).to_be_hidden()
    page.get_by_role("button", name="Sign in to edit").click()
    page.keyboard.type(f"{TOKEN}\n")

    page.get_by_role("button", name="Rename").click()
    for label in ("Health", "Lights out"):
        page.get_by_role("textbox", name="Label").fill(label)
        page.keyboard.press("Enter")
        shown = "#editing [role=alert]" if label == "Health" else "#topic-label"
        expect(page.locator(shown)).to_contain_text(label)
    page.get_by_role("button", name="Merge").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#topic-label")).to_have_text(second)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#topic-label")).to_have_text("Lights out")
    page.get_by_role("button", name="Hide").click()
    expect(page.locator("#salience a")).to_have_count(1)
