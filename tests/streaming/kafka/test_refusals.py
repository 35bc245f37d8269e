"""Each mistake in setting it up gets one line that names the cause."""

import pytest
from hustings.schemas.errors import BrokerError, SettingsError
from hustings.schemas.settings import Settings
from hustings.services.distributed import run_on_kafka, status
from hustings.services.publishing import publish

from tests.streaming.kafka.broker import free_ports
from tests.streaming.kafka.pipeline import failure, mixed
from tests.support import stream, tiny_model


@pytest.mark.kafka
def test_a_second_scorer_on_the_same_database_or_group(pipeline):
    pipeline.send(mixed(100))
    with pipeline.running():
        pipeline.settle()
        other = pipeline.folder / "other.duckdb"
        same_db, same_group = pipeline.spawn("scorer"), pipeline.spawn("scorer", "--db", other)
        assert str(pipeline.db) in failure(same_db)
        assert "Another scorer (at 127.0.0.1) is already in the group" in failure(same_group)
        assert not other.exists()
        pipeline.send(mixed(100, seed=1))
        pipeline.settle()
    pipeline.assert_exact()


@pytest.mark.kafka
def test_an_agent_that_differs_from_the_scorer(pipeline):
    other_model, other_key = tiny_model(follows=True), pipeline.folder / "other.key"
    other_key.write_text("another key, just as long as the first")
    with pipeline.running("scorer"):
        pipeline.settle()
    for model, sections, complaint in [
        (other_model, {}, f"has the model {other_model.fingerprint[:12]}, and the scorer has"),
        (None, {}, "has no model"),
        (pipeline.model, {"store": {"key_file": other_key}}, "another pseudonym key"),
        (pipeline.model, {"store": {"identities": "keep"}}, "--identities keep"),
        (pipeline.model, {"input": {"keywords": ["vote"]}}, r"other \[input] settings"),
    ]:
        with pytest.raises(BrokerError, match=complaint):
            run_on_kafka(None, model, pipeline.settings.updated(**sections), role="text")
    assert not pipeline.read("terms")


@pytest.mark.kafka
def test_a_new_model_and_database_score_all_posts_again_and_stop_the_old_agent(pipeline):
    pipeline.send(mixed(300))
    model, db = tiny_model(follows=True), pipeline.folder / "new.duckdb"
    old_agent = pipeline.spawn("text")
    with pipeline.running("scorer"):
        pipeline.settle()
    with pipeline.running(db=db, model=model):
        assert "This agent has the model" in failure(old_agent)
        pipeline.settle()
    pipeline.assert_exact(db=db, model=model)


@pytest.mark.kafka
def test_topics_that_cannot_be_made_or_used(pipeline):
    with pytest.raises(BrokerError, match=r"Cannot create the topic .*kafka\.replicas"):
        run_on_kafka(pipeline.db, None, pipeline.settings.updated(kafka={"replicas": 3}))
    with pytest.raises(BrokerError, match=r"There is no topic nobody\.posts"):
        status(pipeline.settings.updated(kafka={"prefix": "nobody"}))
    pipeline.admin.create_topics({pipeline.settings.kafka.topic("terms"): {"num_partitions": 2}})
    with pytest.raises(BrokerError, match="has 2 partitions"):
        run_on_kafka(pipeline.db, None, pipeline.settings)


@pytest.mark.kafka
def test_a_mistyped_posts_topic_is_refused_and_not_created(pipeline):
    right = pipeline.posts.name
    settings = pipeline.settings.updated(kafka={"posts_topic": right + "s"})
    complaint = f"no topic {right}s. Did you mean {right}\\? Check kafka.posts_topic"
    with pytest.raises(BrokerError, match=complaint):
        run_on_kafka(pipeline.db, None, settings)
    with pytest.raises(BrokerError, match=complaint):
        publish(stream(3), settings)
    assert right + "s" not in pipeline.admin.list_topics() and not pipeline.db.exists()


def test_an_unreachable_broker_leaves_nothing_behind(tmp_path):
    address = f"127.0.0.1:{free_ports(1)}"
    settings = Settings().updated(kafka={"servers": address, "connect_seconds": 0.3})
    with pytest.raises(BrokerError, match=f"Cannot reach Kafka at {address}: nothing is listening"):
        run_on_kafka(tmp_path / "night.duckdb", None, settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", ["localhost", "a:0", "a:99999", "kafka://a:9092", "me:pw@a:1"])
def test_an_address_must_be_a_host_and_a_port(address):
    with pytest.raises(SettingsError, match="host:port") as raised:
        Settings().updated(kafka={"servers": address})
    assert "pw" not in str(raised.value)


def test_roles_need_what_they_use():
    for db, role, options, complaint in [
        (None, "scorer", {}, "needs a database"),
        (None, "text", {"serve": True}, "no dashboard"),
        (None, "text", {}, "No broker is named"),
    ]:
        with pytest.raises(SettingsError, match=complaint):
            run_on_kafka(db, None, Settings(), role=role, **options)
