"""`hustings publish` and `hustings status`."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hustings.schemas.errors import BrokerError, InputError, SettingsError
from hustings.services.distributed import status
from hustings.services.publishing import publish
from hustings.streaming.kafka.publishing import Pace, Publisher
from hustings.streaming.kafka.session import Session
from kafka.admin import ConfigResource

from tests.streaming.kafka.ordeal import arriving
from tests.streaming.kafka.pipeline import HUSTINGS, mixed
from tests.support import batch, post, rows, stream


@contextmanager
def publishing(pipeline):
    stop = threading.Event()
    with Session(pipeline.cluster, stop) as session:
        yield Publisher(session, None, stop)


def hustings(pipeline, *arguments):
    return subprocess.check_output([HUSTINGS, *arguments, "--config", pipeline.config], text=True)


@pytest.mark.kafka
def test_a_published_file_gives_the_embedded_runs_results_and_resumes(pipeline):
    posts = [record for record in mixed(500) if isinstance(record, dict)]
    file, positions = pipeline.folder / "posts.jsonl", pipeline.folder / "positions.json"
    file.write_text("".join(json.dumps(record) + "\n" for record in posts) + "rubbish\n")
    printed = hustings(pipeline, "publish", file, "--positions", positions)
    assert printed.split("\n")[:2] == [
        f"{len(posts):>12} published",
        f"{1:>12} rejected: not valid JSON",
    ]
    assert hustings(pipeline, "publish", file, "--positions", positions) == "No new records.\n"
    pipeline.sent = posts
    with pipeline.running():
        pipeline.settle()
    pipeline.assert_exact()


@pytest.mark.kafka
def test_a_replay_keeps_the_pace_of_its_posts(ordered):
    publish(stream(200, minutes=30), ordered.settings, speed=900)
    sent = [record.timestamp / 1000 for record in ordered.read("posts")]
    assert len(sent) == 200
    assert sent[-1] - sent[0] == pytest.approx(2, abs=0.5)
    assert sent[100] - sent[0] == pytest.approx(1, abs=0.5)


def test_a_stray_date_does_not_stall_a_replay():
    posts = stream(20, minutes=1)
    posts[0]["created_at"], posts[9]["created_at"] = "1970-01-02T00:00:00Z", "2025-01-01T00:00:00Z"
    stop = threading.Event()
    deadline = threading.Timer(5, stop.set)
    deadline.start()
    turns = list(Pace(300).turns(batch(posts), stop))
    deadline.cancel()
    assert turns[-1] == 20


@pytest.mark.kafka
def test_what_cannot_be_published_is_counted_or_refused(ordered):
    outcomes = publish([post("a" * 1_100_000, "ann", "vote"), *stream(3)], ordered.settings)
    assert outcomes["published", ""] == 3 and outcomes.total() == 4
    with pytest.raises(InputError, match="no readable record"):
        publish([post(1, "ann", "vote") | {"created_at": "never"}], ordered.settings)
    with pytest.raises(SettingsError, match="above 0"):
        publish(stream(3), ordered.settings, speed=0)


@pytest.mark.kafka
def test_status_shows_lag_rates_and_rejects(pipeline):
    pipeline.send([*stream(100), b"rubbish"])
    idle = status(pipeline.settings, 0.1)
    assert (idle.lag, idle.text_lag, idle.scorers, idle.arrival_rate) == (101, 101, 0, 0)
    with pipeline.running():
        pipeline.settle()
        printed = " ".join(hustings(pipeline, "status").split())
        assert "Text agents 1 running Scorer running Lag 0 records" in printed
        assert "Kept 100 Rejected 1 Gaps 0" in printed

        def rates_agree():
            busy = json.loads(hustings(pipeline, "status", "--json"))
            arrivals = busy["arrival_rate"]
            return arrivals > 100 and busy["scoring_rate"] == pytest.approx(arrivals, rel=0.6)

        with arriving(pipeline):
            pipeline.until(rates_agree)
        pipeline.settle()
    pipeline.send(stream(7, seed=99))
    stopped = status(pipeline.settings, 0.1)
    assert (stopped.lag, stopped.text_agents, stopped.scorers) == (7, 0, 0)
    counts = rows(pipeline.db, "SELECT outcome, sum(count) AS n FROM ingest GROUP BY ALL")
    assert stopped.outcomes == {row["outcome"]: row["n"] for row in counts}


@pytest.mark.kafka
def test_published_records_lie_where_kafkas_own_producer_puts_them(pipeline):
    posts = stream(300)
    pipeline.send(posts)
    publish(posts, pipeline.settings)
    placed = [(record.key, json.loads(record.value)["id"]) for record in pipeline.read("posts")]
    assert placed
    assert placed[: len(placed) // 2] == placed[len(placed) // 2 :]


@pytest.mark.kafka
def test_publishing_outlasts_a_broker_restart(ordered):
    with publishing(ordered) as publisher:
        publisher.send(batch(stream(100)))
        ordered.broker.kill()
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(publisher.send, batch(stream(50, seed=1)))
            ordered.broker.start()
            assert sending.result()
    assert len(ordered.read("posts")) == 150


@pytest.mark.kafka
@pytest.mark.parametrize("posts", [1, 100])
def test_a_batch_that_kafka_refuses_is_an_error(ordered, posts):
    with publishing(ordered) as publisher:
        limit = ConfigResource("TOPIC", ordered.posts.name, {"max.message.bytes": "100"})
        ordered.admin.alter_configs([limit])
        ordered.until(lambda: ordered.cluster.message_bytes("posts") == 100)
        with pytest.raises(BrokerError, match="MessageSizeTooLarge"):
            publisher.send(batch(stream(posts)))
