import json
import logging
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from email.utils import formatdate

import pytest
from click.testing import CliRunner
from hustings.schemas.errors import SettingsError
from hustings.schemas.settings import Settings
from hustings.services import run
from hustings.services.alerts import alerting, backtest, send_test_alert
from hustings.services.alerts.channels import _retry_after
from hustings.services.cli import main
from hustings.streaming.scorer import Scorer

from tests.services.alerts.receiver import SECRET, TOKEN, Receiver, wait_until
from tests.streaming.alerts.test_watch import FROZEN, NIGHT, chatter, in_order, monitor
from tests.support import batch, rows, tiny_model

NOTIFICATIONS = [
    ("new_topic", "firing"),  # and the spike
    ("ideology_shift", "firing"),
    ("silence", "firing"),
    ("silence", "resolved"),
]


def brief(alerts):
    return [(alert["rule"], alert["state"]) for alert in alerts]


@contextmanager
def after_the_night(db, on_alert=None, **alerts):
    with (
        Scorer(db, tiny_model(), FROZEN.updated(alerts=alerts)) as scorer,
        alerting(scorer, on_alert),
    ):
        scorer.add(scorer.text_stage()(batch(NIGHT)))
        scorer.commit(final=True)
        yield scorer


def test_webhooks_are_signed_and_sent_before_a_run_returns(tmp_path, receiver):
    settings = FROZEN.updated(alerts={"webhooks": receiver.start().url})
    run(NIGHT, tmp_path / "db", tiny_model(), settings=settings)
    assert brief(receiver.verified()) == NOTIFICATIONS
    assert len({headers["webhook-id"] for headers, _ in receiver.accepted}) == 4
    run(NIGHT, tmp_path / "db", tiny_model(), settings=settings)
    assert len(receiver.requests) == 4


def test_a_receiver_that_is_down_gets_everything_once_it_is_up(tmp_path, receiver, caplog):
    with after_the_night(tmp_path / "db", webhooks=[receiver.url]):
        wait_until(lambda: "Cannot alert webhook 1: ConnectError" in caplog.text)
        receiver.start()
    assert brief(receiver.verified()) == NOTIFICATIONS


def test_a_failing_receiver_gets_the_same_id_again_after_growing_pauses(tmp_path, receiver):
    statuses, times = [500, 429, 302, None, 401], []
    receiver.answer = lambda _: times.append(time.monotonic()) or (statuses or [200]).pop(0)
    with after_the_night(tmp_path / "db", webhooks=[receiver.start().url]):
        wait_until(lambda: not statuses)
    assert sorted(brief(receiver.verified())) == sorted(NOTIFICATIONS)
    assert len({(headers["webhook-id"], body) for headers, body in receiver.requests[:5]}) == 1
    assert times[4] - times[3] >= 0.75 * 8 * 0.005


def test_a_slow_receiver_holds_up_nothing_and_the_next_run_delivers(tmp_path, receiver, caplog):
    receiver.answer, heard, db = receiver.hang, [], tmp_path / "db"
    with closing(Receiver().start()) as other:
        urls = [receiver.start().url, other.url]
        with after_the_night(db, heard.append, webhooks=urls, drain_seconds=0.1) as scorer:
            wait_until(lambda: len(heard) == len(other.accepted) == 4 and receiver.requests)
            assert scorer.submit(batch(chatter(110, 111)))["kept", ""] == 40
            wait_until(lambda: scorer.commit() and undelivered(scorer) == 4)
        assert "not delivered to webhook 1: 4" in caplog.text
        assert {row["destination"] for row in rows(db, "FROM undelivered")} == {"webhook 1"}

        receiver.answer = lambda _: 200
        monitor(db, [], alerts={"webhooks": urls})
        assert brief(receiver.verified()) == brief(other.verified()) == NOTIFICATIONS
    assert rows(db, "FROM undelivered") == []


def undelivered(scorer):
    with scorer.store.cursor() as cursor:
        return len(cursor.sql("FROM undelivered").fetchall())


def test_a_request_that_times_out_is_made_again(tmp_path, receiver):
    receiver.answer = lambda body: receiver.hang(body) if len(receiver.requests) == 1 else 200
    with after_the_night(tmp_path / "db", webhooks=[receiver.start().url], timeout_seconds=0.5):
        pass
    assert [*dict.fromkeys(brief(receiver.verified()))] == NOTIFICATIONS


def test_an_alert_that_is_always_refused_is_kept_and_blocks_only_its_own_end(tmp_path, receiver):
    refused = [("new_topic", "firing"), ("silence", "firing")]
    receiver.answer = lambda body: 400 if brief([body])[0] in refused else 200
    with after_the_night(tmp_path / "db", webhooks=[receiver.start().url], drain_seconds=0.3):
        wait_until(lambda: len(receiver.accepted) == 1)
    assert brief(receiver.verified()) == NOTIFICATIONS[1:2]
    assert len(rows(tmp_path / "db", "FROM undelivered")) == 3


def test_a_callback_that_raises_is_called_again(tmp_path, receiver):
    calls = []

    def flaky(alert):
        calls.append(alert.delivery_id)
        if len(calls) == 1:
            raise RuntimeError("not now")

    with after_the_night(tmp_path / "db", flaky):
        pass
    assert len(calls) == 5 and calls[0] == calls[1]


def test_nothing_is_sent_for_a_transaction_that_fails(tmp_path):
    heard = []
    with (
        Scorer(tmp_path / "db", tiny_model(), FROZEN) as scorer,
        alerting(scorer, heard.append),
    ):
        scorer.subscribe(in_commit=lambda commit: 1 / 0)
        scorer.add(scorer.text_stage()(batch(NIGHT)))
        with pytest.raises(ZeroDivisionError):
            scorer.commit()
    assert heard == []
    assert len(monitor(tmp_path / "db", NIGHT)) == 4


def test_a_kill_between_firing_and_delivery_loses_nothing(tmp_path, receiver):
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, NIGHT)))
    tiny_model().save(tmp_path / "model")
    command = [sys.executable, "-c", "from hustings.services.cli import main; main()", "run"]
    command += [tmp_path / "posts.jsonl", "--db", tmp_path / "db", "--model", tmp_path / "model"]
    (tmp_path / "night.toml").write_text("ideology = {frozen = true, min_terms = 3}")
    command += ["--webhook", receiver.start().url, "--config", tmp_path / "night.toml"]
    receiver.answer = receiver.hang
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: receiver.requests)
        finally:
            process.kill()
    receiver.answer = lambda _: 200
    subprocess.run(command, check=True, capture_output=True)
    assert brief(receiver.verified()) == NOTIFICATIONS
    assert receiver.requests[0][0]["webhook-id"] == receiver.accepted[0][0]["webhook-id"]


def test_words_cannot_become_markup_or_mentions(tmp_path, receiver):
    hostile = "<!channel> @everyone *flood* _dam_ `valley` <b>burst</b> [x](http://127.0.0.1) #a_b_"
    records = in_order(chatter(0, 50), chatter(40, 50, 80, story=hostile, name="story"))
    settings = Settings().updated(alerts={"notify": f"json://{receiver.start().address}"})
    with Scorer(tmp_path / "db", tiny_model(), settings) as scorer, alerting(scorer):
        scorer.submit(batch(records[:1500]))
        scorer.edit_topics("rename", 0, label="<@U1> *Health*")
        scorer.edit_topics("rename", 1, label="<@U1> *Schools*")
        scorer.submit(batch(records[1500:]))
    sent = [json.loads(body) for _, body in receiver.accepted]
    text = " ".join(f"{message['title']} {message['message']}" for message in sent)
    assert len(sent) == 1 and "flood" in text
    assert not {*text} & {*"<>@*_`[]#&/!"}


def test_no_secret_reaches_a_log_or_the_database(tmp_path, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "apprise")
    receiver.answer = lambda _: 500 if len(receiver.requests) < 4 else 200
    destinations = {"webhooks": receiver.start().url, "notify": f"json://{receiver.address}"}
    with after_the_night(tmp_path / "db", **destinations) as scorer:
        shown = repr(scorer.settings) + scorer.settings.model_dump_json()
    assert len(receiver.accepted) == 8 and "Trying again" in caplog.text
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir()).decode("latin-1")
    for secret in (TOKEN, SECRET[6:]):
        assert secret not in caplog.text + shown + stored


@pytest.mark.parametrize(
    ("secret", "alerts", "problem"),
    [
        ("", {"webhooks": f"http://127.0.0.1/{TOKEN}"}, "HUSTINGS_WEBHOOK_SECRET is not set"),
        ("abcde", {"webhooks": f"http://127.0.0.1/{TOKEN}"}, "is not Base64"),
        (SECRET, {"webhooks": f"127.0.0.1/{TOKEN}"}, "webhook 1 is not an http"),
        (SECRET, {"webhooks": f"http://127.0.0.1:port/{TOKEN}"}, "webhook 1 is not an http"),
        (SECRET, {"notify": f"pigeon://{TOKEN}"}, "notify 1 is not one that Apprise knows"),
    ],
)
def test_a_wrong_destination_is_refused_before_anything_is_written(
    tmp_path, monkeypatch, caplog, secret, alerts, problem
):
    monkeypatch.setenv("HUSTINGS_WEBHOOK_SECRET", secret)
    with pytest.raises(SettingsError, match=problem) as refusal:
        run(NIGHT[:5], tmp_path / "db", settings=Settings().updated(alerts=alerts))
    assert TOKEN not in str(refusal.value) + caplog.text
    assert not [*tmp_path.iterdir()]


def test_the_test_command_reports_each_destination(receiver):
    arguments = ["alerts", "test", "--webhook", receiver.url]
    down = CliRunner().invoke(main, arguments)
    assert down.exit_code == 1 and "webhook 1: failed (ConnectError)" in down.output
    receiver.start()
    assert CliRunner().invoke(main, arguments).output == "webhook 1: delivered\n"
    assert brief(receiver.verified()) == [("test", "firing")]
    assert "nowhere to send" in CliRunner().invoke(main, arguments[:2]).output


def test_the_backtest_command_sends_nothing(tmp_path, receiver):
    monitor(tmp_path / "db", NIGHT)
    config = tmp_path / "rules.toml"
    config.write_text(
        f'[alerts]\nwebhooks = ["{receiver.start().url}"]\nrules.silence.enabled = false'
    )
    arguments = ["alerts", "backtest", "--db", str(tmp_path / "db"), "--config", str(config)]
    result = CliRunner().invoke(main, arguments)
    assert len(result.stdout.splitlines()) == 4 and "reservoir" in result.stdout
    CliRunner().invoke(main, [*arguments, "--out", str(tmp_path / "alerts.jsonl")])
    lines = (tmp_path / "alerts.jsonl").read_text().splitlines()
    assert [json.loads(line)["rule"] for line in lines] == [
        "new_topic",
        "volume_spike",
        "ideology_shift",
    ]
    assert not receiver.requests


def test_a_live_database_can_be_backtested(tmp_path):
    found = []
    run(NIGHT, db := tmp_path / "db", tiny_model(), on_alert=lambda _: found.append(backtest(db)))
    assert found[-1] == backtest(db) != []


def test_a_run_without_destinations_imports_no_delivery_library():
    script = (
        "import sys; from hustings.services.alerts import check_destinations;"
        "from hustings.schemas.settings import Settings; check_destinations(Settings());"
        "assert not {'httpx', 'apprise', 'standardwebhooks', 'scipy.stats'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("kind", "scheme"), [("webhooks", "http"), ("notify", "json")])
def test_a_trickle_of_bytes_does_not_defeat_the_time_limit(receiver, kind, scheme):
    receiver.trickles = True
    alerts = {kind: f"{scheme}://{receiver.start().address}", "timeout_seconds": 0.3}
    assert [*send_test_alert(Settings().updated(alerts=alerts)).values()] == ["no answer in 0.3 s"]


def test_a_slow_service_gets_each_alert_once(tmp_path, receiver):
    receiver.answer = lambda _: time.sleep(0.25 * (len(receiver.requests) == 1)) or 200
    with after_the_night(
        tmp_path / "db", notify=f"json://{receiver.start().address}", timeout_seconds=0.1
    ):
        pass
    assert len(receiver.requests) == len(NOTIFICATIONS)


def test_retry_after_is_honoured_even_as_a_run_ends(tmp_path, receiver):
    times, receiver.headers = [], {"retry-after": "1"}
    receiver.answer = lambda _: times.append(time.monotonic()) or (429 if len(times) == 1 else 200)
    with after_the_night(tmp_path / "db", webhooks=[receiver.start().url]):
        wait_until(lambda: times)
    assert times[1] - times[0] >= 1 and brief(receiver.verified()) == NOTIFICATIONS


def test_retry_after_may_be_a_date_or_nonsense():
    assert _retry_after(formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=5)
    assert [*map(_retry_after, ["", "soon", "-5", "²", "9" * 400])] == [0, 0, 0, 0, 3600]


def test_a_receiver_that_is_gone_is_left_alone_until_its_address_is_corrected(
    tmp_path, receiver, caplog
):
    receiver.answer = lambda _: 410
    settings = FROZEN.updated(alerts={"webhooks": receiver.start().url})
    with (
        closing(Receiver().start()) as other,
        Scorer(tmp_path / "db", tiny_model(), settings) as scorer,
        alerting(scorer) as alerts,
    ):
        scorer.submit(batch(NIGHT))
        wait_until(lambda: "HTTP 410" in caplog.text)
        time.sleep(0.1)
        alerts.configure(Settings())
        alerts.configure(settings.updated(alerts={"webhooks": other.url}))
        wait_until(lambda: len(other.accepted) == 4)
    assert len(receiver.requests) == 1 and brief(other.verified()) == NOTIFICATIONS


def test_other_rules_apply_at_once_and_keep_their_baseline(tmp_path):
    heard = []
    with (
        Scorer(tmp_path / "db", tiny_model(), Settings()) as scorer,
        alerting(scorer, heard.append) as alerts,
    ):
        scorer.submit(batch(NIGHT[:1600]))
        changed = {"window_minutes": 2, "rules": {"new_topic": {"enabled": False}}}
        alerts.configure(Settings().updated(alerts=changed))
        scorer.submit(batch(NIGHT[1600:2400]))
    assert [(alert.rule, alert.fired_at.minute) for alert in heard] == [("volume_spike", 42)]


def test_sighup_reloads_the_settings_or_says_why_not(tmp_path, receiver):
    config, errors, db = tmp_path / "night.toml", tmp_path / "errors", tmp_path / "db"
    config.write_text("")
    command = [sys.executable, "-c", "from hustings.services.cli import launch; launch()"]
    command += ["run", "-", "--db", db, "--config", config]
    with (
        errors.open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as process,
    ):
        wait_until(db.exists)
        config.write_text(f'[alerts]\nwebhooks = "{receiver.start().url}"')
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "Reloaded" in errors.read_text())
        config.write_text("[alerts]\nwindow_minutes = 0")
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "stay in force" in errors.read_text())
        process.communicate("\n".join(map(json.dumps, NIGHT)).encode())
    assert process.returncode == 0 and "alerts.window_minutes" in errors.read_text()
    assert ("new_topic", "firing") in brief(receiver.verified())
