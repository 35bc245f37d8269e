"""What other clients can send, and what they get back."""

import json
import subprocess
from datetime import datetime

import jsonschema
import pytest
from hustings.schemas.published import RECORDS, json_schema
from hustings.schemas.settings import Settings
from hustings.services import forget, track
from hustings.services.running import Watcher
from hustings.streaming.identity import Identity
from hustings.streaming.kafka import terms
from hustings.streaming.sources import read_posts
from hustings.streaming.stages import TextStage
from kafka.admin import ConfigResource

from tests.reference import ROOT
from tests.streaming.kafka.broker import require
from tests.support import batch, post, rows, stream, tiny_model

AWKWARD = post('say "hi"\\\n!', 'citizen "é"\t!', "union workers hospital doctors nurses")


def published(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text("utf-8"))


def valid(pipeline, name):
    records = [json.loads(record.value) for record in pipeline.read(name)]
    validator = jsonschema.Draft202012Validator(published(name))
    for record in records:
        validator.validate(record)
    return records


@pytest.mark.parametrize("name", RECORDS)
def test_the_published_schemas_are_current(name):
    remedy = "run: python -m hustings.schemas.published docs/schemas"
    assert published(name) == json_schema(name), remedy


def test_the_format_of_terms_is_numbered_anew_when_its_columns_change():
    """After an upgrade, the scorer finds records that the earlier release left."""
    settings = Settings().updated(store={"identities": "keep"})
    made = TextStage(tiny_model(), settings, Identity.load(settings.store, None))(batch(stream(1)))
    columns = """
        key id local_id revision author name platform created_at lot repost sketches marks area
        area_probability classifier politician reposted addressed named terms weight model_terms
    """
    assert (terms.FORMAT, made.posts.column_names) == (3, columns.split())


@pytest.mark.kafka
def test_kcat_sends_posts_in_every_codec_and_reads_their_scores(pipeline):
    require("kcat", "kcat")
    kcat = ["kcat", "-q", "-b", pipeline.broker.address, "-t"]
    for seed, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        lines = [json.dumps(record).encode() for record in stream(100, seed=seed)]
        command = [*kcat, pipeline.posts.name, "-P", "-z", codec]
        subprocess.run(command, input=b"\n".join(lines), check=True)
        pipeline.sent += lines
    with pipeline.running():
        pipeline.settle()
    pipeline.assert_exact()
    read = subprocess.check_output([*kcat, pipeline.settings.kafka.topic("scores"), "-C", "-e"])
    scores = [json.loads(line) for line in read.splitlines()]
    stored = rows(pipeline.db, "FROM posts ORDER BY serial")
    assert len(scores) == 500
    for score, row in zip(scores, stored, strict=True):
        assert score["key"] == row["id"]
        for name in ("author", "topic", "topic_label", "terms", "edition"):
            assert score[name] == row[name]
        assert datetime.fromisoformat(score["created_at"]) == row["created_at"]
        assert score["ideology"] == pytest.approx(row["ideology"], abs=1e-4)
    latest = {score["author"]: (score["author_ideology"], score["author_se"]) for score in scores}
    for row in rows(pipeline.db, "FROM citizens"):
        assert latest[row["author"]] == pytest.approx((row["ideology"], row["se"]), abs=1e-4)


@pytest.mark.kafka
@pytest.mark.parametrize("identities", ["pseudonyms", "keep", "none"])
def test_terms_scores_and_rejects_follow_the_identity_setting(ordered, identities):
    speech = post("speech", "left_0", "union workers", minute=0.5)
    ordered.send([speech, AWKWARD, *stream(30), b"citizen_1 wrote this"])
    with ordered.running(store={"identities": identities, "keep_text": identities == "keep"}):
        ordered.settle()
    scores, (reject,) = valid(ordered, "scores"), valid(ordered, "rejects")
    assert len({score["key"] for score in scores}) == 32
    assert reject["place"].endswith("offset 32")
    cipher = Identity.load(
        ordered.settings.updated(store={"identities": identities}).store, None
    ).cipher
    for name in ("terms", "scores", "rejects"):
        values = [record.value for record in ordered.read(name)]
        assert not any(b"union" in value for value in values if name == "terms")
        written = b"".join(map(cipher.open, values) if name == "terms" else values)
        assert (b"citizen" in written) == (identities == "keep")
        assert (b"s0-17" in written) == (identities == "keep" and name != "rejects")
    if identities == "none":
        for name in ("id", "author", "author_ideology", "author_se"):
            assert {score[name] for score in scores} == {None}
        assert all(score["created_at"].endswith(":00Z") for score in scores)
    else:
        assert scores[0]["author"] == "left_0"
    assert scores[1]["id"] == (AWKWARD["id"] if identities == "keep" else None)
    if identities == "keep":
        assert scores[1]["author"] == AWKWARD["author"]
        assert read_posts(ordered.db)["text"][1].as_py() == AWKWARD["text"]
    record = ordered.read("terms")[0]
    assert terms.decode(record.value, cipher)[1] == [(0, 0, 33)]
    assert json.loads(record.key)["identities"] == identities


@pytest.mark.kafka
def test_it_runs_without_a_model_and_without_scores(ordered):
    ordered.send(stream(50))
    ordered.model = None
    with ordered.running():
        ordered.settle()
    assert {score["ideology"] for score in valid(ordered, "scores")} == {None}
    ordered.send(stream(50, seed=1))
    with ordered.running(kafka={"scores": False}):
        ordered.settle()
    assert len(ordered.read("scores")) == 50


@pytest.mark.kafka
def test_lag_raises_an_alert_on_the_alerts_topic(ordered):
    ordered.send(stream(50))
    rule = {"kind": "lag", "seconds": 0.5, "pending_minutes": 0}
    with ordered.running("scorer", alerts={"rules": {"lag": rule}}):
        ordered.until(lambda: ordered.cluster.find("alerts") and ordered.read("alerts"))
    (alert,) = valid(ordered, "alerts")
    assert (alert["rule"], alert["id"]) == ("lag", ordered.read("alerts")[0].key.decode())


@pytest.mark.kafka
def test_trackers_count_on_kafka_and_alert_there(ordered):
    def told():
        return sorted(filter(None, (alert["tracker"] for alert in valid(ordered, "alerts"))))

    claim = [post(f"claim{n}", f"reader{n}", "dam burst, @left_1", 41) for n in range(30)]
    with ordered.running(trackers={"Dam": '"dam burst" @left_1'}):
        ordered.send([*stream(200, minutes=40), *claim])
        ordered.settle()
        assert track("Late", "burst", ordered.db).posts == 30
        ordered.send(post(f"after{n}", "ann", "burst", 46 + n / 100) for n in range(20))
        ordered.settle()
        ordered.until(lambda: told() == ["Dam", "Late"])  # one notification for each
    assert [row["posts"] for row in rows(ordered.db, "FROM trackers")] == [30, 50]
    appeared = rows(ordered.db, "SELECT tracker FROM alerts WHERE kind = 'tracker_appears'")
    assert {row["tracker"] for row in appeared} == {"Dam", "Late"}


@pytest.mark.kafka
def test_json_behind_a_schema_registrys_prefix_is_read_and_avro_is_named(ordered):
    prefix, posts = b"\0\0\0\1\n", stream(300)
    ordered.send([*(prefix + json.dumps(post).encode() for post in posts), prefix + b"\x06ann"])
    with ordered.running():
        ordered.settle()
    assert rows(ordered.db, "SELECT count(*) AS n FROM posts") == [{"n": 300}]
    assert ["Avro" in row["reason"] for row in rows(ordered.db, "FROM rejects")] == [True]


@pytest.mark.kafka
def test_segments_are_short_enough_for_the_retention_in_new_and_older_topics(ordered):
    def configs(name):
        topic = ordered.cluster.ensure(name).name
        found = ordered.admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
        return {key: entry["value"] for key, entry in found.items()}

    hour, topic = 3_600_000, ordered.settings.kafka.topic
    assert configs("posts").items() >= {
        ("retention.ms", f"{168 * hour}"),
        ("segment.ms", f"{7 * hour}"),
    }
    older = {"retention.ms": f"{24 * hour}"}
    ordered.admin.create_topics(
        {
            topic("scores"): {"configs": older},
            topic("terms"): {"configs": older | {"segment.ms": "99999"}},
        }
    )
    ordered.until(lambda: configs("scores").get("segment.ms") == f"{hour}")
    assert configs("terms")["segment.ms"] == "99999"


@pytest.mark.kafka
def test_a_reader_of_scores_can_keep_just_the_posts_that_the_database_keeps(ordered):
    def standing():
        latest = {record["key"]: record for record in valid(ordered, "scores")}
        return {key for key, record in latest.items() if "retracted" not in record}

    posts = stream(200)
    ordered.send(posts)
    with ordered.running():
        ordered.settle()
        ordered.send(
            [
                {"notice": "delete", "id": posts[0]["id"]},
                {"notice": "delete", "id": "never sent"},
                {"notice": "delete_account", "author": "citizen_1"},
                {"notice": "deactivate_account", "author": "citizen_2"},
                *(post | {"revision": 1} for post in posts[100:]),
            ]
        )
        ordered.settle()
        assert forget("citizen_3", ordered.db, settings=ordered.settings)
    assert forget("citizen_4", ordered.db, settings=ordered.settings)  # while it is stopped
    before = standing()
    with ordered.running():
        ordered.until(lambda: standing() < before)
    assert standing() == {row["id"] for row in rows(ordered.db, "FROM posts")}
    retracted = [record["key"] for record in valid(ordered, "scores") if "retracted" in record]
    assert len(retracted) == len(set(retracted)) == 200 - len(standing())


@pytest.mark.kafka
def test_a_text_agent_learns_the_trackers_from_the_scorer(ordered):
    def last_is_matched():
        ordered.send([post(f"{len(ordered.sent)}", "someone", "the dam has burst")])
        ordered.settle()
        batch, _ = terms.decode(ordered.read("terms")[-1].value, cipher)
        return "matcher" in batch.posts.column_names

    cipher = Identity.load(ordered.settings.store, None).cipher
    with ordered.running("scorer"), ordered.running("text"):
        assert not last_is_matched()
        track("Dam", "dam*", ordered.db)
        ordered.until(last_is_matched)
        track("Flood", "flood", ordered.db)
        track("Dam", "burst", ordered.db)  # it now comes second, which the agent has yet to hear
        assert last_is_matched()
    assert [row["posts"] for row in rows(ordered.db, "FROM trackers")] == [0, len(ordered.sent)]


@pytest.mark.kafka
def test_a_person_who_is_forgotten_while_the_run_ends_is_retracted(ordered):
    class Forgetting(Watcher):
        def ended(self, summary):
            forget("ann", ordered.db, settings=ordered.settings)

    ordered.send([post(1, "ann", "union workers")])
    with ordered.running(watcher=Forgetting()):
        ordered.settle()
    assert ["retracted" in record for record in valid(ordered, "scores")] == [False, True]
