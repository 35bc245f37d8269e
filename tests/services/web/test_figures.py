"""The API's figures, against sums made here from the exported rows."""

import statistics
from collections import Counter
from datetime import datetime, timedelta

import pytest
from hustings.services.web import downloads, queries
from scipy.stats import binomtest

from tests.streaming.test_areas import checked_model, news
from tests.support import START, post, stream

HEALTH, SCHOOLS = "hospital doctors nurses patients", "teachers pupils classroom homework"


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def minute_of(record):
    time = datetime.fromisoformat(record.get("created_at") or record["start"])
    return (time - START) // timedelta(minutes=1)


def rates(activity):
    return {minute_of(window): window["posts_per_minute"] for window in activity["windows"]}


def rows(site, sql):
    return site.scorer.store.cursor().sql(sql).to_arrow_table().to_pylist()


def gap(start, end, lost=None):
    times = {"start": at(start), "end": at(end)}
    return {"notice": "gap", "source": "x", "reason": "disconnected", "lost": lost, **times}


def test_counts_and_shares_match_the_posts(site):
    site = site(records := stream(900, authors=900, minutes=30))
    activity = site.figures("activity")
    assert activity["posts"] == 900
    counts = {minute_of(window): window["posts"] for window in activity["windows"]}
    assert counts == Counter(map(minute_of, records))
    labels = Counter(row["topic_label"] for row in rows(site, "FROM posts WHERE topic NOT NULL"))
    assert {"Health", "Schools"} <= {topic["label"] for topic in activity["topics"]}
    for topic in activity["topics"]:
        assert topic["share"] == pytest.approx(labels[topic["label"]] / labels.total())
        assert site.figures("activity", topic=topic["topic"])["posts"] == labels[topic["label"]]
    assert activity["rising"] == activity["outages"] == []


def test_an_area_counts_its_stories_and_is_corrected_as_in_sql(site):
    site = site(news(), model=checked_model)
    activity = site.figures("activity")
    topics = {topic["label"]: topic for topic in activity["topics"]}
    (health,) = rows(site, "FROM topic_windows('1 day') WHERE topic_label = 'Health'")
    assert activity["posts"] == 3041 and topics["Health"]["posts"] == health["posts"]
    assert topics["Health"]["share"] == pytest.approx(health["citizen_salience"])
    assert {"Health": 1} in [topic["areas"] for topic in topics.values()]
    overall = site.figures("ideology", topic=health["topic"])["overall"]
    assert overall["scored_posts"] == health["scored_posts"]


def test_ideology_matches_the_citizens(site):
    site = site(stream(2000, authors=100))
    scores = [row["blend"] for row in rows(site, "FROM citizens WHERE counted")]
    ideology = site.figures("ideology")
    overall = ideology["overall"]
    assert (overall["people"], ideology["sample"]) == (100, 1)
    (window,), left = rows(site, "FROM windows('1 day')"), sum(score < 0 for score in scores)
    mean, reach = window["ideology"], 1.96 * window["se"]
    assert (overall["low"], overall["high"]) == pytest.approx((mean - reach, mean + reach))
    # These people have written so much that no side is in doubt, and only chance is left.
    assert overall["left_share"] == pytest.approx(left / 100, abs=1e-3)
    wilson = binomtest(left, 100).proportion_ci(method="wilson")
    interval = overall["left_share_low"], overall["left_share_high"]
    assert interval == pytest.approx(wilson, abs=0.005)
    for bin in ideology["distribution"]:
        inside = sum(bin["low"] <= score < bin["high"] for score in scores)
        assert bin["share"] == pytest.approx(inside / 100)


def test_the_previous_period_is_that_period_on_its_own(site):
    site = site(stream(1000, authors=200, minutes=30))
    later, earlier = (site.figures("ideology", span="15m", until=at(end)) for end in (30, 15))
    assert later["previous"] == pytest.approx(earlier["overall"])
    assert later["overall"] != earlier["overall"]
    assert earlier["previous"] is None


def test_a_topic_has_the_same_figures_opened_as_listed(site):
    site = site(stream(1000, authors=200))
    listed = site.figures("ideology")["topics"][0]
    opened = site.figures("ideology", topic=listed.pop("topic"))
    assert opened["overall"] == pytest.approx(listed)
    assert sum(bin["share"] for bin in opened["distribution"]) == pytest.approx(1)


def test_a_view_of_a_merged_topic_shows_its_heir(site):
    site = site(stream(1000, authors=200))
    site.scorer.store.cursor().execute("UPDATE internal.topics SET current = 1 WHERE topic = 0")
    for route in ("activity", "ideology"):
        assert site.figures(route, topic=0) == site.figures(route, topic=1)
    assert site.figures("activity", topic=0)["posts"] == len(
        rows(site, "FROM posts WHERE topic = 1")
    )


def test_a_topic_without_posts_has_no_share_where_nothing_was_observed(site):
    site = site([post(n, f"fan_{n}", HEALTH, n / 30) for n in range(300)])
    (schools,) = (row["topic"] for row in site.figures("topics") if row["label"] == "Schools")
    topics = site.figures("activity", span="15m", topic=schools)["topics"]
    shares = {topic["label"]: topic["shares"] for topic in topics}
    assert shares["Schools"] == [None] * 5 + [0] * 10


def test_a_topic_is_new_only_in_a_period_that_holds_its_discovery(site):
    def story(minute):
        text = "volcano eruption lava ashcloud"
        return [post(f"v{minute}-{n}", f"fan_{n}", text, minute + n / 100) for n in range(200)]

    site = site([*stream(1200, minutes=60), *story(60), *story(20)])
    assert len(site.figures("activity")["newborn"]) == 1
    assert site.figures("activity", until=at(30))["newborn"] == []


def test_a_sealed_window_is_exact_even_when_the_rest_is_sampled(site, monkeypatch):
    monkeypatch.setattr(queries, "MOST_POSTS", 200)
    site = site(stream(3000, authors=50, minutes=180), store={"retention_days": 0.05})
    ideology = site.figures("ideology")
    first = ideology["windows"][0]
    assert (ideology["sample"], minute_of(first)) == (1 / 16, 0)
    wilson = binomtest(round(first["left_share"] * first["people"]), first["people"])
    assert first["left_share_low"] == pytest.approx(
        wilson.proportion_ci(method="wilson").low, abs=0.01
    )


def test_a_large_period_is_sampled_and_says_so(site, monkeypatch):
    monkeypatch.setattr(queries, "MOST_POSTS", 2000)
    site = site(stream(8000, authors=2000))
    ideology = site.figures("ideology")
    assert ideology["sample"] == 0.25
    counted = len(rows(site, "FROM citizens WHERE counted"))
    assert ideology["overall"]["people"] == pytest.approx(counted, rel=0.25)
    assert site.figures("activity")["posts"] == 8000


def test_a_few_people_are_not_described(site):
    ideology = site(stream(300, authors=9)).figures("ideology")
    assert ideology["overall"] is None
    assert ideology["windows"] == ideology["topics"] == ideology["distribution"] == []


def test_no_reply_names_a_citizen_even_when_names_are_kept(site):
    site = site(stream(600), store={"identities": "keep"})
    routes = ["status", "activity", "ideology", "topics", "alerts"]
    assert "citizen_" not in str([site.figures(route) for route in routes])


def test_a_half_finished_window_is_no_fall(site):
    site = site(stream(20 * 362, minutes=362.5)[:-5])
    *_, whole, open_window = site.figures("activity", span="6h")["windows"]
    assert open_window["posts"] < whole["posts"] / 2 and open_window["observed"] == 0.4
    assert open_window["posts_per_minute"] == pytest.approx(whole["posts_per_minute"], rel=0.05)
    assert site.figures("activity", span="15m")["windows"][-1]["posts_per_minute"] is None


def test_an_outage_that_left_no_record_is_a_gap(site):
    site = site([record for record in stream(1200, minutes=60) if not 20 <= minute_of(record) < 40])
    activity = site.figures("activity")
    assert [outage["reason"] for outage in activity["outages"]] == ["no posts arrived"]
    assert {rates(activity)[minute] for minute in range(20, 40)} == {None}
    assert set(rates(activity).values()) == {None, 20}
    inside = site.figures("activity", span="5m", until=at(30))
    assert {window["posts"] for window in inside["windows"]} == {None}


def test_a_recorded_outage_is_a_gap_unless_it_was_replayed(site):
    site = site([*stream(600, minutes=30), gap(5.5, 7), gap(10, 15, lost=0), gap(20, 20, lost=7)])
    activity = site.figures("activity")
    missing = [minute for minute, rate in rates(activity).items() if rate is None]
    assert missing == [0, 5, 6, 29]
    assert activity["lost_posts"] == 7


def test_a_quiet_minute_is_zero_and_time_before_the_stream_is_not(site):
    activity = site(stream(10, minutes=30)).figures("activity", span="1h")
    assert rates(activity)[1] == 0
    assert rates(activity)[-5] is None


@pytest.mark.parametrize("count", [5, 600])
def test_stray_dates_do_not_stretch_the_period(site, count):
    strays = [post(year, "odd", HEALTH, created_at=f"{year}-01-02T00:00Z") for year in (1970, 2025)]
    site = site([strays[0], *stream(count, minutes=30), strays[1]])
    assert site.figures("status")["stray_posts"] == 2
    activity = site.figures("activity")
    assert (activity["posts"], activity["period"]["since"]) == (count, "2024-06-01T20:00:00Z")


def test_a_surge_is_rising_and_politicians_have_their_own_agenda(site):
    surge = [post(f"u{n}", f"fan_{n}", HEALTH, 56 + n / 100) for n in range(300)]
    speeches = [post(f"p{n}", "left_1", SCHOOLS, n) for n in range(40)]
    site = site([*stream(1200, minutes=60), *surge, *speeches])
    activity = site.figures("activity")
    topics = {topic["label"]: topic for topic in activity["topics"]}
    assert activity["rising"] == [topics["Health"]["topic"]]
    assert activity["agenda"][0] == topics["Schools"]["topic"]
    assert [(row["Topic"], row["Rising or new"]) for row in site.table("rising")] == [
        ("Health", "rising")
    ]
    assert site.table("agenda")[0]["Share of politicians' posts"] == "1"
    assert (topics["Schools"]["politician_share"], activity["politician_posts"]) == (1, 40)


@pytest.mark.parametrize("model", [{}, {"model": None}])
def test_an_empty_database_answers_every_route(site, model):
    site = site(**model)
    assert site.figures("status")["now"] is None
    assert site.figures("activity", topic=99)["posts"] == 0
    assert site.figures("ideology", topic=99)["overall"] is None
    assert site.figures("alerts")["alerts"] == []
    for chart in downloads.COLUMNS:
        assert site.get(f"/api/charts/{chart}.csv").raise_for_status().text


def test_figures_outlive_the_rows_of_people(site):
    site = site(stream(3000, authors=50, minutes=300), store={"retention_days": 0.05})
    assert len(rows(site, "FROM posts")) < 3000
    assert site.figures("activity")["posts"] == 3000
    assert minute_of(site.figures("ideology")["windows"][0]) == 0


def test_a_download_holds_the_charts_figures_and_no_formula(site):
    site = site(stream(600), notice="Simulated data")
    site.scorer.edit_topics("rename", 0, label="=1+1")
    table = site.table("makeup")
    shares = {row["topic"]: row["left_share"] for row in site.figures("ideology")["topics"]}
    assert [int(row["Topic id"]) for row in table] == site.figures("activity")["largest"]
    for row in table:
        assert float(row["Share left of centre"]) == round(shares[int(row["Topic id"])], 5)
        assert 0 <= float(row["Share left of centre, 95% to"]) <= 1
    assert ("'=1+1", "Simulated data") in [(row["Topic"], row["Notice"]) for row in table]


def test_a_download_says_what_it_is_of_in_a_way_that_spreadsheets_read(site):
    site = site(stream(600))
    site.scorer.edit_topics("rename", 0, label="Santé")
    reply = site.get("/api/charts/volume.csv?topic=0")
    assert reply.content.startswith(b"\xef\xbb\xbfWindow start (UTC),")
    assert '"volume-topic-sante-to-2024-06-01-2030-utc.csv"' in reply.headers["content-disposition"]
    row = site.table("volume", topic=0, zone="Asia/Tokyo")[0]
    assert (row["Only"], row["Window start (UTC)"]) == ("topic: Santé", "2024-06-01 20:00")
    assert row["Window end (Asia/Tokyo)"] == "2024-06-02 05:01"


def test_a_thin_period_has_shares_in_wider_windows(site):
    site = site(stream(180, minutes=60))
    activity = site.figures("activity", span="1h")
    assert (activity["period"]["width_minutes"], activity["share_minutes"]) == (1, 10)
    shares = [topic["shares"] for topic in activity["topics"]]
    assert [sum(window) for window in zip(*shares, strict=True)] == pytest.approx([1] * 60)
    assert len(site.table("salience", span="1h")) == 6 * len(shares)


def test_a_link_works_as_it_comes_out_of_a_sentence(site):
    site = site(stream(300))
    meant = site.figures("activity", span="15m", until="2024-06-01T20:20Z")
    for query in ("until=2024-06-01T22:20+02:00&span=15m.", "span=15m&until=2024-06-01T20:20Z)."):
        assert site.get(f"/api/activity?{query}").json() == meant


def test_every_route_refuses_a_parameter_that_it_does_not_know(site):
    site = site()
    for path, methods in site.get("/openapi.json").json()["paths"].items():
        for method in methods if path.startswith("/api/") else ():
            filled = path.format(chart="volume", edit=1)
            reply = site.request(method, filled, params={"query": "fraud"})
            assert reply.status_code == 422, path
            assert "query: there is no such parameter" in reply.json()["detail"]


@pytest.mark.parametrize(
    "view", [{"span": "0m"}, {"span": "1 hour"}, {"until": "0001-01-01"}, {"topic": "x"}]
)
def test_a_bad_view_names_its_part(site, view):
    reply = site().get("/api/events", params=view)
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(*view)


def test_far_views_are_empty_rather_than_errors(site):
    site = site(stream(100))
    for view in ({"span": "9999d"}, {"until": "2999-01-01"}, {"until": "1970-01-01"}):
        assert len(site.figures("activity", **view)["windows"]) <= 101
        site.figures("ideology", **view)


def test_uncountable_people_leave_figures_per_post_under_their_own_names(site):
    records = stream(3000, authors=50, minutes=180)
    site = site(records, store={"retention_days": 0.05})
    ideology = site.figures("ideology")
    overall, bins = ideology["overall"], ideology["distribution"]
    assert [overall[name] for name in ("people", "ideology", "low", "left_share")] == [None] * 4
    assert overall["low_per_post"] < overall["ideology_per_post"] < overall["high_per_post"]
    assert {bin["share"] for bin in bins} == {None}
    left = sum(bin["share_of_posts"] for bin in bins if bin["low"] < 0)
    true = statistics.mean(int(record["author"][-1]) % 2 == 0 for record in records)
    assert [overall["left_share_per_post"], left] == pytest.approx([true, true])
    assert ideology["period"]["width_minutes"] == 5
    first = {record["author"] for record in records if record["created_at"] < at(5)}
    assert ideology["windows"][0]["people"] == len(first)
