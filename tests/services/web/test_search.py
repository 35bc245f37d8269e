"""Searches, filters, trackers and evidence, against counts made here from the records."""

import re
from collections import Counter

import pytest
from httpx import Client
from hustings.schemas.settings import Settings
from hustings.services import serve
from hustings.streaming.results import evidence, searches

from tests.support import SIDES, post, score, stream, tiny_model

TOKEN, VIEW_TOKEN = "0123456789abcdef", "fedcba9876543210"
NIGHT = [
    record | {"platform": ("agora", "chirper", "chirper")[number % 3]}
    for number, record in enumerate(stream(1500, authors=120))
]
ASIDES = [
    "walrus",
    "otter",
    "heron",
    "badger",
    "lynx",
    "marten",
    "stoat",
    "vole",
    "shrew",
    "newt",
    "toad",
    "adder",
]
# Twelve people on the right pass a claim on, each in words of their own.
CLAIM = [
    post(
        f"c{n}",
        f"citizen_{2 * n + 1}",
        f"Boxes vanished overnight! {aside}s {aside}ish {aside}ville",
        20,
    )
    for n, aside in enumerate(ASIDES)
]
SPEECHES = [
    post("p1", "right_1", "Boxes vanished overnight, says Ann &amp; Bob QT @cy: my own words", 21),
    post("p2", "left_1", "No boxes have gone anywhere", 22),
    post("p3", "left_2", "RT @citizen_3: boxes everywhere", 23),
]


def having(pattern, records=NIGHT):
    return [record for record in records if re.search(pattern, record["text"])]


def test_every_chart_is_narrowed_to_the_search_side_and_platform(site):
    site = site(NIGHT)
    found = [r for r in having("teachers|nurses") if "liberty" not in r["text"]]
    on_agora = [r for r in found if r["platform"] == "agora"]
    on_right = [r for r in on_agora if int(r["author"][-1]) % 2]
    view = {"q": "(teacher OR nurse) NOT liberty"}
    for more, records in [
        ({}, found),
        ({"platform": "Agora"}, on_agora),
        ({"side": "right"}, on_right),
    ]:
        activity = site.figures("activity", **(view := view | more))
        minutes = Counter(record["created_at"][:16] for record in records)
        assert {w["start"][:16]: w["posts"] for w in activity["windows"] if w["posts"]} == minutes
        assert activity["narrowing"]["stream_posts"] == len(NIGHT)
        people = site.figures("ideology", **view)["overall"]["people"]
        assert people == pytest.approx(len({record["author"] for record in records}), abs=2)
    row = site.table("volume", **view)[0]
    assert row["Only"] == f"search: {view['q']}; side: right; platform: Agora"


def test_a_search_follows_new_posts_and_deletions(site):
    site = site(NIGHT[:1000])
    assert site.figures("activity", q="nurses")["posts"] == len(having("nurses", NIGHT[:1000]))
    site.add([*NIGHT[1000:], {"notice": "delete", "id": having("nurses")[0]["id"]}])
    whole = site.figures("activity", q="nurses", until="2024-06-01T21:00Z")
    assert whole["posts"] == len(having("nurses")) - 1


def test_a_search_by_nine_people_is_as_one_by_nobody(site):
    again = [record | {"id": f"{n}{record['id']}"} for record in CLAIM[:9] for n in range(3)]
    site = site(NIGHT + again, store={"keep_text": True})
    site.post("/api/trackers", json={"name": "Boxes", "query": "boxes"}).raise_for_status()
    for route in ("activity", "ideology", "evidence"):
        few, none = (str(site.figures(route, q=word)) for word in ("boxes", "crates"))
        assert few.replace("boxes", "crates") == none
    assert site.figures("activity", tracker="Boxes")["narrowing"]["too_few"]
    assert site.figures("trackers")["trackers"][0]["posts"] == 0
    site.add(CLAIM[9:10])
    assert site.figures("activity", q="boxes", span="1h")["posts"] == 28
    assert site.figures("activity", q="boxes", span="1h", side="left")["posts"] == 0


@pytest.mark.parametrize("citizens", [True, False])
def test_a_tracker_under_the_floor_has_no_voice_and_hands_none_to_a_lone_rival(site, citizens):
    speeches = [SPEECHES[1] | {"id": f"s{n}"} for n in range(20)]
    site = site(speeches + (NIGHT + CLAIM[:9]) * citizens)

    def voices(*queries):
        for query in queries:
            tracker = {"name": query, "query": query, "group": "race"}
            site.post("/api/trackers", json=tracker).raise_for_status()
        return {t["name"]: (t["too_few"], t["voice"]) for t in site.figures("trackers")["trackers"]}

    if not citizens:
        assert voices("boxes", "nurses") == {"boxes": (False, 1), "nurses": (False, 0)}
        return
    assert voices("boxes", "nurses") == {"boxes": (True, None), "nurses": (False, None)}
    nurses, teachers = len(having("nurses")), len(having("teachers"))
    assert voices("teachers")["nurses"] == (False, pytest.approx(nurses / (nurses + teachers)))


def test_an_edition_leaves_no_figures_of_the_one_before(site, tmp_path):
    site, view = site(NIGHT), {"until": "2024-06-01T20:20Z", "q": "liberty"}
    before = site.figures("ideology", **view)["overall"]["ideology"]
    tiny_model(order="Right,Left").save(mirror := tmp_path / "mirror.model")
    site.scorer.update(str(mirror))
    assert site.figures("ideology", **view)["overall"]["ideology"] * before < 0


@pytest.mark.parametrize("route", ["activity", "events"])
def test_a_bad_query_or_name_is_refused_with_its_cause(site, route):
    site = site(NIGHT[:30])
    reply = site.get(f"/api/{route}", params={"q": "nurses OR (doctors"})
    assert (reply.status_code, reply.json()["fault"]) == (422, {"start": 10, "end": 11})
    for name, cause in [
        ("platform", "agora, chirper"),
        ("tracker", "no tracker"),
        ("side", "left"),
    ]:
        reply = site.get(f"/api/{route}", params={name: "x'{0}\0"})
        assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_search_says_how_far_back_it_reaches(site):
    records = stream(3000, authors=50, minutes=300)
    activity = site(records, store={"retention_days": 0.05}).figures("activity", q="nurses")
    since = activity["narrowing"]["since"]
    reached = [record for record in records if record["created_at"][:16] >= since[:16]]
    assert 0 < len(reached) == activity["narrowing"]["stream_posts"] < 3000
    assert activity["posts"] == len(having("nurses", reached))
    assert activity["windows"][0]["posts"] is None


def test_a_thin_search_has_its_movement_in_wider_windows(site):
    ideology = site(NIGHT).figures("ideology", q="nurses liberty")
    assert ideology["period"]["width_minutes"] > 1
    assert len(ideology["windows"]) == 30 / ideology["period"]["width_minutes"]


def test_evidence_has_each_sides_words_shared_wording_and_politicians_posts(site):
    site = site(NIGHT + CLAIM + SPEECHES)
    words = site.figures("evidence", topic=0)["words"]
    for side in SIDES:
        assert {w["word"] for w in words if w["side"] == side.lower()} <= set(SIDES[side].split())
    assert len(words) >= 10
    found = site.figures("evidence", q="boxes")
    assert found["wording"] == [{"text": "boxes vanished overnight", "people": 12}]
    assert sorted((one["author"], one["side"], one["text"]) for one in found["politicians"]) == [
        ("left_1", "left", "No boxes have gone anywhere"),
        ("right_1", "right", "Boxes vanished overnight, says Ann & Bob"),
    ]
    assert found["citizens"] is None and "walrus" not in str(found)
    site.add([{"notice": "delete", "id": "p2"}])
    assert len(site.figures("evidence", q="boxes", span="1h")["politicians"]) == 1


@pytest.mark.parametrize("room", [0, 100, 700])
def test_a_search_has_its_trackers_evidence_whatever_it_remembers(site, monkeypatch, room):
    monkeypatch.setattr(searches, "EXCERPT_POSTS", room)
    monkeypatch.setattr(evidence, "MOST_POSTS", 450)
    site, query = site(NIGHT[:700] + SPEECHES), "boxes OR nurses OR teachers"
    site.post("/api/trackers", json={"name": "Saved", "query": query}).raise_for_status()
    site.figures("evidence", q=query, span="1h")
    site.add([*NIGHT[700:], {"notice": "delete", "id": "p2"}])
    found = site.figures("evidence", q=query)
    assert found["sample"] == 0.5 and found["words"] and len(found["politicians"]) == 1
    assert found == site.figures("evidence", tracker="Saved")


def test_a_word_that_everyone_uses_is_neither_sides(site):
    terse = [post(f"l{n}", f"citizen_{2 * n}", f"Boxes {n}th", 20) for n in range(60)]
    wordy = [
        post(n + 9000, f"citizen_{2 * n + 1}", f"Boxes {SIDES['Right']} {n}th", 20)
        for n in range(60)
    ]
    words = site(NIGHT + terse + wordy).figures("evidence", q="boxes")["words"]
    assert {one["word"] for one in words} <= set(SIDES["Right"].split()) and len(words) < 9


def test_kept_text_is_shown_only_to_an_editor(site):
    site = site(NIGHT + CLAIM, store={"keep_text": True}, token=TOKEN, view_token=VIEW_TOKEN)
    site.headers["Authorization"] = f"Bearer {TOKEN}"
    quoted = site.figures("evidence", q="boxes")["citizens"]
    assert quoted and {one["text"] for one in quoted} <= {record["text"] for record in CLAIM}
    assert "citizen_" not in str(quoted)
    embed = site.figures("embed", chart="politicians", q="boxes")["address"].partition("?")[2]
    site.headers["Authorization"] = f"Bearer {VIEW_TOKEN}"
    assert site.figures("evidence", q="boxes")["citizens"] is None
    del site.headers["Authorization"]
    with site.stream("GET", f"/api/events?{embed}") as reply:
        assert '"citizens":null' in next(line for line in reply.iter_lines() if "wording" in line)


def test_trackers_are_saved_compared_and_removed(site):
    site = site(NIGHT)
    for name in ("nurses", "liberty"):
        site.post("/api/trackers", json={"name": name, "query": name, "group": "Rivals"})
    assert site.post("/api/trackers", json={"name": "Nurses", "query": "union"}).status_code == 409
    cursor = site.scorer.store.cursor()
    for view, on in [({}, "NULL"), ({"platform": "agora"}, "'agora'")]:
        voices = cursor.sql(f"FROM share_of_voice('1 day', platform := {on})").to_arrow_table()
        sides = cursor.sql(f"FROM tracker_windows('1 day', platform := {on})").to_arrow_table()
        shown = site.figures("trackers", **view)["trackers"]
        assert [one["posts"] for one in shown] == voices["posts"].to_pylist()
        assert [one["voice"] for one in shown] == pytest.approx(voices["share"].to_pylist())
        left = [one["leaning"]["left_share"] for one in shown]
        assert left == pytest.approx(sides["left_share"].to_pylist())
    nurses, liberty = site.figures("trackers", side="left")["trackers"]
    assert liberty["voice"] < 0.3 < nurses["voice"]
    assert site.figures("activity", tracker="NURSES")["posts"] == len(having("nurses"))
    assert {row["Tracker"] for row in site.table("voice")} == {"nurses", "liberty"}
    site.post("/api/trackers", json={"name": "Scoop", "query": "union"}).raise_for_status()
    with site.stream("GET", "/api/events?chart=voice") as embedded:
        assert "Scoop" not in next(line for line in embedded.iter_lines() if "voices" in line)
    for name in ("nurses", "Scoop"):
        site.delete("/api/trackers", params={"name": name}).raise_for_status()
    assert [one["name"] for one in site.figures("trackers")["trackers"]] == ["liberty"]


def test_a_stopped_database_is_searched_with_its_key_and_shown_without(tmp_path):
    score(db := tmp_path / "night.duckdb", NIGHT[:300])
    settings = Settings().updated(server={"port": 0})
    with (
        serve(db, settings=settings) as url,
        Client(base_url=url, trust_env=False, timeout=60) as web,
    ):
        key = db.with_suffix(".duckdb.key").rename(tmp_path / "elsewhere")
        assert "key" in web.get("/api/evidence?topic=0").json()["unavailable"]
        assert "key" in web.get("/api/activity?q=union").json()["detail"]
        key.rename(db.with_suffix(".duckdb.key"))
        assert web.get("/api/activity?q=nurses").json()["posts"] == len(
            having("nurses", NIGHT[:300])
        )
        assert web.post("/api/trackers", json={"name": "a", "query": "union"}).status_code == 409
