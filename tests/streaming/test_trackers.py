import re
import threading

import pytest
from click.testing import CliRunner
from hustings.schemas.errors import HustingsError, InputError, QueryError
from hustings.schemas.settings import Settings
from hustings.services import backtest, forget, report, run, track, tracker_words, untrack
from hustings.services.cli import main
from hustings.services.control import listening
from hustings.services.running import Watcher
from hustings.streaming.results.searches import Searches
from hustings.streaming.scorer import Scorer

from tests.streaming.alerts.test_watch import (
    STORY,
    chatter,
    figures,
    in_order,
    minute,
    monitor,
    stored,
)
from tests.support import SIDES, START, batch, post, rows, score, stream, tiny_model

POSTS = stream(600, authors=40, minutes=180)
TRACKERS = {
    "Wards": {"query": "hospital OR nurs*", "group": "Services"},
    "Lessons": {"query": "teachers NOT homework", "group": "Services"},
    "All": "NOT zebra",
}
PATTERNS = {"Wards": "hospital|nurses", "Lessons": "^(?!.*homework).*teachers", "All": ""}
FROZEN = {"frozen": True}


def expected(posts):
    return {
        name: sum(bool(re.search(pattern, post["text"])) for post in posts)
        for name, pattern in PATTERNS.items()
    }


def sizes(db):
    return {row["tracker"]: row["posts"] for row in rows(db, "FROM trackers")}


def windows(db, sql="FROM tracker_windows('1 hour')"):
    found = rows(db, sql)
    return [{k: round(v, 8) if isinstance(v, float) else v for k, v in r.items()} for r in found]


def track_all(db):
    for name, given in Settings().updated(trackers=TRACKERS).trackers.items():
        track(name, given.query, db, group=given.group)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    score(db := tmp_path_factory.mktemp("night") / "db", POSTS, trackers=TRACKERS)
    return db


def test_counts_agree_with_regular_expressions(night):
    assert sizes(night) == expected(POSTS)
    first_hour = rows(night, "FROM tracker_windows('1 hour') LIMIT 3")
    assert {row["tracker"]: row["posts"] for row in first_hour} == expected(POSTS[:200])
    wards = [post for post in POSTS[:200] if re.search(PATTERNS["Wards"], post["text"])]
    assert first_hour[0]["authors"] == len({post["author"] for post in wards})
    assert first_hour[0]["stream_share"] == len(wards) / 200
    assert len(rows(night, "FROM tracker_posts WHERE tracker = 'Wards'")) == sizes(night)["Wards"]


def test_a_tracker_of_everything_has_the_figures_of_the_stream(night):
    own = "SELECT * EXCLUDE (tracker, stream_share) FROM tracker_windows('1 hour')"
    own += " WHERE tracker = 'All'"
    assert windows(night, own) == windows(night, "FROM windows('1 hour')")


def test_share_of_voice_and_top_topics(night):
    counts = expected(POSTS)
    voices = rows(night, "SELECT tracker_group, tracker, share FROM share_of_voice('1 day')")
    assert [[*row.values()] for row in voices] == [
        ["Services", name, counts[name] / (counts["Wards"] + counts["Lessons"])]
        for name in ("Wards", "Lessons")
    ]
    (wards, _) = rows(night, "FROM share_of_voice('1 day', among := ['wards', 'All'])")
    assert wards["share"] == counts["Wards"] / (counts["Wards"] + 600)
    assert (
        rows(night, "FROM tracker_topics() WHERE tracker = 'Lessons'")[0]["topic_label"]
        == "Schools"
    )


def test_a_new_tracker_covers_the_past_and_goes_on(night, tmp_path):
    score(db := tmp_path / "db", POSTS[:150], POSTS[150:400])
    track_all(db)
    assert sizes(db) == expected(POSTS[:400])
    score(db, POSTS[400:])
    assert windows(db) == windows(night)
    assert {row["since"] for row in rows(db, "FROM trackers")} == {START}


def test_a_live_run_takes_trackers_and_refuses_bad_ones(night, tmp_path):
    with Scorer(db := tmp_path / "db", tiny_model(), Settings()) as scorer, listening(scorer):
        scorer.submit(batch(POSTS[:100]))
        scorer.add(scorer.text_stage()(batch(POSTS[100:300])))
        track("Wards", "ambulance", db)
        track("Gone", "clinic", db)
        untrack("gone", db)
        track_all(db)
        with pytest.raises(HustingsError, match=r"never closed.\n  \(a\n  \^"):
            track("Bad", "(a", db)
        scorer.submit(batch(POSTS[300:]))
    assert windows(db) == windows(night)


def test_a_batch_that_was_matched_with_other_trackers_is_matched_again(night, tmp_path):
    with Scorer(db := tmp_path / "db", tiny_model(), Settings()) as scorer:
        for name in ("Gone", *TRACKERS):
            scorer.track(name, "ambulance")
        first, second = (scorer.text_stage()(batch(part)) for part in (POSTS[:99], POSTS[99:]))
        assert "matcher" in second.posts.column_names
        scorer.add(first)
        scorer.untrack("Gone")
        scorer.save_trackers(Settings().updated(trackers=TRACKERS).trackers)
        scorer.add(second)
        scorer.commit(final=True)
    assert windows(db) == windows(night)


def test_deletions_edits_and_forgetting_act_exactly(tmp_path):
    edited = [old | {"text": "teachers at the hospital", "revision": 1} for old in POSTS[:40:2]]
    notices = [{"notice": "delete", "id": old["id"]} for old in POSTS[100:160]]
    notices.append({"notice": "delete_account", "author": "citizen_3"})
    left = {old["id"]: old for old in POSTS[:100] + POSTS[160:] + edited}.values()
    left = [old for old in left if old["author"] not in ("citizen_3", "citizen_4")]
    score(db := tmp_path / "db", POSTS[:300], POSTS[300:] + notices + edited, trackers=TRACKERS)
    forget("citizen_4", db)
    score(clean := tmp_path / "clean", left, trackers=TRACKERS)
    assert sizes(db) == expected(left)
    assert windows(db) == windows(clean)
    assert len(rows(db, "FROM internal.matches")) == sum(expected(left).values())
    assert track("Again", TRACKERS["Wards"]["query"], db).posts == expected(left)["Wards"]


def test_a_restored_backup_does_not_bring_a_person_back(tmp_path):
    score(db := tmp_path / "db", POSTS, trackers=TRACKERS)
    backup = db.read_bytes()
    forget("citizen_4", db)
    after = windows(db)
    db.write_bytes(backup)
    assert windows(db) == after
    score(db, [])
    assert windows(db) == after


@pytest.mark.parametrize("store", [{"identities": "none"}, {"retention_days": 0.02}])
def test_figures_outlive_the_posts(night, tmp_path, store):
    score(db := tmp_path / "db", POSTS[:300], POSTS[300:], trackers=TRACKERS, store=store)
    sql = "SELECT start, tracker, posts, stream_share, authors FROM tracker_windows('1 hour')"
    assert rows(db, sql) == rows(night, sql)
    assert rows(db, "FROM internal.matches ANTI JOIN internal.posts USING (serial)") == []
    assert (
        min(
            row["topic"]
            for row in rows(db, "FROM ideology_distribution('1 day', by_topic := true)")
        )
        >= 0
    )


def test_it_says_how_far_back_it_reaches(tmp_path):
    score(db := tmp_path / "db", POSTS, store={"retention_days": 0.02})
    saved = track("All", "NOT zebra", db)
    assert minute(saved.since) == 121
    assert saved.posts == sum(p["created_at"] >= saved.since.isoformat() for p in POSTS)
    assert [row["stream_share"] for row in rows(db, "FROM tracker_windows('1 day')")] == [1]


def test_accounts_are_found_in_fields_and_in_text(tmp_path):
    posts = [
        post(1, "ann", "Well said, @right_2 and @Left_1."),
        post(2, "bo", "so true", repost_of="left_1"),
        post(3, "cy", "no", reply_to="right_2", mentions=["nobody", "left_1"]),
        post(4, "left_1", "thanks"),
        post(5, "di", "write to me@left_1 or @left_10"),
    ]
    trackers = {"To": "@left_1", "By": "from:left_1", "Both": "@LEFT_1 @right_2"}
    score(db := tmp_path / "db", posts, trackers=trackers)
    assert sizes(db) == {"To": 3, "By": 1, "Both": 2}
    assert [track(f"{n} again", query, db).posts for n, query in trackers.items()] == [3, 1, 2]
    with pytest.raises(QueryError, match="listed politician"):
        track("Citizen", "@ann", db)


def test_the_settings_own_only_their_trackers(tmp_path):
    score(db := tmp_path / "db", POSTS[:100], trackers=TRACKERS)
    track("Mine", "exams", db)
    score(db, [])
    assert [*sizes(db)] == [*TRACKERS, "Mine"]

    class Reloader(Watcher):
        def started(self, reload):
            with pytest.raises(QueryError, match=r"trackers\.Bad: "):
                reload(Settings().updated(trackers={"Fine": "clinic", "Bad": "clinic OR"}))
            assert [*sizes(db)] == [*TRACKERS, "Mine"]
            reload(Settings().updated(trackers={"All": "NOT zebra", "New": "clinic"}))

    run(POSTS[100:110], db, tiny_model(), watcher=Reloader(), stop=threading.Event())
    assert [*sizes(db)] == ["All", "Mine", "New"] and sizes(db)["All"] == 110


def test_a_bad_tracker_in_the_settings_leaves_no_database(tmp_path):
    with pytest.raises(InputError, match="same name"):
        score(tmp_path / "db", POSTS, trackers={"a": "clinic", "A": "exams"})
    assert not [*tmp_path.iterdir()]


def test_an_unsaved_search_finds_what_a_tracker_does(tmp_path):
    with Scorer(tmp_path / "db", tiny_model(), Settings().updated(trackers=TRACKERS)) as scorer:
        scorer.submit(batch(POSTS))
        with scorer.store.cursor() as cursor:
            found = Searches(lambda: scorer.identity.cipher).find(cursor, "hospital OR nurs*", 0)
    saved = rows(tmp_path / "db", "FROM tracker_posts WHERE tracker = 'Wards' ORDER BY serial")
    assert found.serials.tolist() == [row["serial"] for row in saved]


def test_a_search_is_made_again_only_for_a_period_beyond_its_slack(tmp_path):
    with Scorer(tmp_path / "db", tiny_model(), Settings()) as scorer:
        scorer.submit(batch(POSTS))
        searches = Searches(lambda: scorer.identity.cipher)
        with scorer.store.cursor() as cursor:
            found = searches.find(cursor, "hospital", 100, slack=10)
            assert searches.find(cursor, "hospital", 90, slack=10) is found
            assert searches.find(cursor, "hospital", 89, slack=10).asked_since == 79


def test_the_commands(tmp_path):
    score(db := tmp_path / "db", POSTS)

    def hustings(*arguments):
        return CliRunner().invoke(main, [*arguments, "--db", str(db)])

    said = hustings("track", "Wards", "the hospital OR nurs*", "--group", "Services").output
    assert said.splitlines()[0] == "Wards looks for: hospital OR nurs*"
    assert f"Posts: {expected(POSTS)['Wards']} since 2024-06-01 20:00 UTC" in said
    for table in ("trackers", "tracker-windows", "tracker-topics", "share-of-voice"):
        assert (
            hustings("export", table, "--out", str(out := tmp_path / f"{table}.csv")).exit_code == 0
        )
        assert "Wards" in out.read_text()
    assert hustings("track", "Bad", "cats or dogs").output.endswith("  cats or dogs\n       ^^\n")
    assert hustings("untrack", "Wards").exit_code == 0 and sizes(db) == {}
    assert "no tracker" in hustings("untrack", "Wards").output


def test_each_sides_words_stopped_and_live(night, tmp_path):
    words = tracker_words("all", night)
    for side, own in SIDES.items():
        listed = {row["word"] for row in words.to_pylist() if row["side"] == side.lower()}
        assert listed <= set(own.split())
    settings = Settings().updated(trackers=TRACKERS)
    with Scorer(db := tmp_path / "db", tiny_model(), settings) as scorer, listening(scorer):
        scorer.submit(batch(POSTS))
        live = tracker_words(["All"], db, until="2024-06-01 20:30")
    assert len(live) and live == tracker_words("All", db, until="2024-06-01 20:30")
    arguments = ["words", "--tracker", "All", "--db", str(db), "--out", str(tmp_path / "w.csv")]
    assert CliRunner().invoke(main, arguments).exit_code == 0


def test_the_report_has_them_even_without_the_key(tmp_path):
    few = {"<b>Few</b>": "hospital nurses clinic union tonight", "None": "zebra"}
    score(db := tmp_path / "db", POSTS, trackers=TRACKERS | few)
    tables = report(db, out=tmp_path / "page.html").tables
    listed = {row["tracker"]: row for row in tables["trackers"].to_pylist()}
    assert {name: listed[name]["posts"] for name in TRACKERS} == expected(POSTS)
    assert listed["Wards"]["voice"] + listed["Lessons"]["voice"] == pytest.approx(1)
    assert listed["Wards"]["right_share"] > 0 and listed["<b>Few</b>"]["right_share"] is None
    page = (tmp_path / "page.html").read_text()
    assert "Share of voice: Services" in page and "<b>Few" not in page
    (tmp_path / "db.key").unlink()
    assert "words are left out" in report(db).notes[-1]


def saying(word, records):
    return [record | {"text": f"{record['text']} {word}"} for record in records]


CLAIMS = in_order(
    chatter(0, 120, 20),
    saying("steady", chatter(0, 120, 3, name="steady")),
    saying("rare", chatter(0, 120, 1, name="rare")[::3]),
    saying("ballots", chatter(0, 120, 2, name="ballots") + chatter(70, 80, 16, name="more")),
    chatter(40, 50, 2, story=STORY, name="claim"),
    saying("tariffs", chatter(0, 50, 6, right=0, name="left")),
    saying("tariffs", chatter(50, 90, 6, name="between")),
    saying("tariffs", chatter(90, 120, 6, right=1, name="right")),
)
WATCHED = {name: name for name in ("steady", "rare", "ballots", "reservoir", "tariffs")}


def of_trackers(alerts):
    return [alert for alert in alerts if alert.tracker]


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    monitor(
        db := tmp_path_factory.mktemp("claims") / "db", CLAIMS, trackers=WATCHED, ideology=FROZEN
    )
    return db, of_trackers(stored(db))


def test_a_tracker_appears_surges_and_crosses(claims):
    db, alerts = claims
    assert [(alert.title, minute(alert.fired_at)) for alert in alerts] == [
        ("First seen: reservoir", 45),
        ("Tracker surge: reservoir", 50),
        ("Tracker surge: ballots", 75),
        ("Crossed to the right: tariffs", 95),
    ]
    assert "valley" in alerts[0].terms and alerts[3].baseline < 0 < alerts[3].value
    assert figures(of_trackers(backtest(db))) == figures(alerts)


def test_their_alerts_survive_restarts_and_a_late_start(claims, tmp_path):
    db, third = tmp_path / "db", len(CLAIMS) // 4
    monitor(db, CLAIMS[:third], 400, final=False, ideology=FROZEN)
    monitor(db, CLAIMS[third : 3 * third], 400, final=False, trackers=WATCHED)
    monitor(db, CLAIMS[3 * third :], 400)
    assert figures(of_trackers(stored(db))) == figures(claims[1])


def test_a_rule_may_watch_some_trackers_and_a_removed_one_resolves(tmp_path):
    rules = {
        "rules": {"tracker_appears": {"trackers": ["Flood"]}, "tracker_surge": {"enabled": False}}
    }
    trackers = {"flood": "flooding", "valley": "valley"}
    monitor(db := tmp_path / "db", CLAIMS[:1800], final=False, trackers=trackers, alerts=rules)
    assert [(a.tracker, a.state) for a in of_trackers(stored(db))] == [("flood", "firing")]
    untrack("flood", db)
    monitor(db, CLAIMS[1800:2300], alerts=rules)
    assert [(a.tracker, a.state) for a in of_trackers(stored(db))] == [("flood", "resolved")]
