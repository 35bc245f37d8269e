from hustings.services import query
from hustings.services.alerts import backtest
from hustings.services.demo import Scenario, Shift, Surge, simulate

from tests.reference import reference
from tests.streaming.alerts import nights
from tests.streaming.alerts.nights import delay, notifications, simulated_model


def test_a_planted_surge_and_shift_fire_within_two_windows(tmp_path):
    scenario = Scenario.steady_day(surge=Surge("Health", at=600), shift=Shift(at=900))
    alerts = notifications(simulate(scenario).posts, tmp_path / "db", simulated_model())
    assert delay(alerts, scenario.time(600), {"topic_surge"}, "Health") <= 10
    assert delay(alerts, scenario.time(900), {"ideology_shift"}) <= 10


def test_a_steady_day_gives_one_false_alert_at_most(tmp_path):
    posts = simulate(Scenario.steady_day()).posts
    assert len(notifications(posts, tmp_path / "db", simulated_model())) <= 1


def test_the_debate_and_the_call_fire_and_a_median_day_is_quiet(tmp_path):
    posts, db = reference("data/us2020/public.jsonl.gz"), tmp_path / "db"
    alerts = notifications(posts, db, nights.us_model(reference("data")))
    replayed = backtest(db)
    assert delay(replayed, nights.DEBATE, {"volume_spike"}) <= 10
    assert delay(replayed, nights.CALL, {"volume_spike"}) <= 10
    assert 1 <= len(nights.within(alerts, nights.CALL, hours=2)) <= 3
    assert len(nights.told(alerts, reference("data"))) >= 12
    assert nights.per_day(alerts)[0] <= 10
    assert sum(alert.kind == "copies" for alert in replayed) <= 5
    # The run judged its shifts by earlier editions than the back-test has.
    stored = query("SELECT id, resolved_at FROM alerts WHERE kind <> 'ideology_shift'", db)
    assert {a.id: a.resolved_at for a in replayed if a.kind != "ideology_shift"} == {
        row["id"]: row["resolved_at"] for row in stored.to_pylist()
    }
