"""Whatever fails, the database ends up as an embedded run's would."""

import resource
import shutil
import threading
import time

import pytest
from hustings.services.distributed import run_on_kafka
from hustings.streaming.kafka.ledger import Ledger
from hustings.streaming.kafka.outputs import Outputs
from hustings.streaming.kafka.status import last_report
from hustings.streaming.scorer import Scorer
from hustings.streaming.stages import TextStage
from kafka import OffsetAndMetadata, TopicPartition

from tests.streaming.kafka.ordeal import arriving, campaign_model, survive_kills
from tests.streaming.kafka.pipeline import RESULTS, TOPICS, Pipeline, failure, mixed, stop
from tests.support import START, post, rows, stream

pytestmark = pytest.mark.kafka


@pytest.fixture
def rereads(monkeypatch):
    """The offsets that the scorer read from `posts` itself."""
    spans, fetch = [], Ledger._fetch
    monkeypatch.setattr(
        Ledger, "_fetch", lambda self, span: spans.append(span) or fetch(self, span)
    )
    return spans


def analyse_all(pipeline):
    with pipeline.running("text"):
        end = sum(pipeline.cluster.ends(pipeline.posts))
        pipeline.until(lambda: pipeline.analysed() == end)


def test_citizens_and_counts_equal_the_embedded_runs(pipeline, rereads):
    pipeline.send(mixed(3000))
    with pipeline.running():
        pipeline.settle()
        pipeline.send(mixed(500, seed=1))
        pipeline.settle()
    pipeline.assert_exact()
    outcomes = {row["outcome"] for row in rows(pipeline.db, "FROM ingest")}
    assert outcomes == {"kept", "duplicate", "notice", "rejected", "skipped"}
    assert not rereads


def test_with_one_partition_so_do_the_topics_through_a_restart(ordered):
    for seed in range(2):
        ordered.send(mixed(1500, seed))
        with ordered.running():
            ordered.settle()
    ordered.assert_exact(RESULTS + TOPICS)


def test_killed_processes_lose_nothing_and_are_back_within_15_seconds(broker, tmp_path):
    with Pipeline(broker, tmp_path, model=campaign_model(tmp_path)) as pipeline:
        restarts = survive_kills(pipeline, kills=3, seed=0)
    assert {role for role, *_ in restarts} == {"scorer", "text"}
    assert max(seconds - starved for _, seconds, starved in restarts) < 15


def test_an_agent_joins_and_leaves(pipeline):
    with pipeline.running(), arriving(pipeline):
        group = pipeline.text_group()
        pipeline.until(lambda: pipeline.covered() > 0)
        second = pipeline.spawn("text")
        pipeline.until(lambda: len(pipeline.cluster.members(group)) == 2)
        time.sleep(1.5)
        assert stop(second) == ""
        assert len(pipeline.cluster.members(group)) == 1
        time.sleep(0.5)
    with pipeline.running():
        pipeline.settle()
    pipeline.assert_exact()


def test_the_broker_is_killed_and_comes_back(pipeline):
    process, leaver = pipeline.spawn("all"), pipeline.spawn("text")
    with arriving(pipeline):
        group = pipeline.text_group()
        pipeline.until(lambda: len(pipeline.cluster.members(group)) == 2 and pipeline.covered() > 0)
        pipeline.broker.kill()
        leaver.terminate()
        try:
            output, _ = leaver.communicate(timeout=25)
        finally:
            pipeline.broker.start()
        assert "Traceback" not in output, output
        beyond = sum(pipeline.cluster.ends(pipeline.posts))
        assert pipeline.until(lambda: pipeline.covered() > beyond) < 15
    pipeline.settle()
    stop(process)
    pipeline.assert_exact()


def test_a_stop_while_starting_leaves_nothing_running(pipeline):
    before = set(threading.enumerate())
    for seconds in (0, 0.5):
        with pipeline.running():
            time.sleep(seconds)
    pipeline.until(lambda: set(threading.enumerate()) <= before)
    assert not pipeline.cluster.members(f"{pipeline.settings.kafka.prefix}.scorer")


def test_no_window_closes_while_a_partition_has_posts_for_it(pipeline):
    posts, clocks = stream(200, minutes=60), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Outputs, "write", lambda _, commit: clocks.append(commit.now))
        pipeline.send(posts[::2], partition=0)
        analyse_all(pipeline)
        pipeline.send(posts[1::2], partition=1)
        with pipeline.running("scorer"):
            pipeline.until(lambda: pipeline.covered() == 100 and len(clocks) > 3)
            assert set(clocks) == {None}
            analyse_all(pipeline)
            pipeline.until(lambda: clocks[-1])
    assert clocks[-1] / 1e6 > START.timestamp() + 50 * 60


def test_a_producer_sends_everything_again(pipeline):
    pipeline.send(stream(500) * 2)
    with pipeline.running():
        pipeline.settle()
    pipeline.assert_exact()
    assert [row["count"] for row in rows(pipeline.db, "FROM ingest")] == [500, 500]


def test_a_restored_backup_goes_on_from_its_own_offsets(ordered):
    backup = ordered.folder / "backup.duckdb"
    for seed in range(2):
        ordered.send(mixed(300, seed))
        with ordered.running():
            ordered.settle()
        if not seed:
            shutil.copy(ordered.db, backup)
    restarted = time.time()
    with ordered.running("scorer", db=backup):
        ordered.until(lambda: last_report(ordered.cluster).made_at > restarted)
        ordered.settle()
    ordered.assert_exact(RESULTS + TOPICS, db=backup)


def test_an_agent_sends_records_again_cut_differently(ordered, rereads):
    ordered.send(mixed(400))
    analyse_all(ordered)
    (group,) = (
        g["group_id"]
        for g in ordered.admin.list_groups()
        if ordered.posts.name[:9] in g["group_id"]
    )
    cut = len(ordered.sent)
    ordered.send(mixed(400, seed=1))
    # As if it had died between sending its batch and committing.
    offsets = {TopicPartition(ordered.posts.name, 0): OffsetAndMetadata(100, "", -1)}
    ordered.admin.alter_group_offsets(group, offsets)
    analyse_all(ordered)
    with ordered.running("scorer"):
        ordered.settle()
    ordered.assert_exact(RESULTS + TOPICS)
    assert rereads == [(0, cut, len(ordered.sent))]


@pytest.mark.parametrize(("stage", "method"), [(TextStage, "__call__"), (Scorer, "_score")])
def test_an_exception_in_a_stage_stops_the_run_and_loses_nothing(ordered, stage, method):
    ordered.send(mixed(300))
    with ordered.running():
        ordered.settle()
    ordered.send(mixed(300, seed=1))
    sound = getattr(stage, method)

    def faulty(self, posts, *more):
        if len(getattr(posts, "posts", posts)):
            raise ZeroDivisionError
        return sound(self, posts, *more)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(stage, method, faulty)
        run_on_kafka(ordered.db, ordered.model, ordered.settings)
    with ordered.running():
        ordered.settle()
    ordered.assert_exact(RESULTS + TOPICS)


def test_a_full_disk_stops_the_scorer_with_one_line_and_loses_nothing(pipeline):
    pipeline.send(mixed(300))
    process = pipeline.spawn("all")
    pipeline.settle()
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))  # no file may grow
    pipeline.send(mixed(300, seed=1))
    assert "Cannot write" in failure(process)
    with pipeline.running():
        pipeline.settle()
    pipeline.assert_exact()


def test_oversized_records_are_rejected_and_their_neighbours_kept(ordered):
    terms = {"configs": {"max.message.bytes": "30000"}, "num_partitions": 1}
    ordered.admin.create_topics({ordered.settings.kafka.topic("terms"): terms})
    endless = " ".join(f"word{number}" for number in range(8000))
    ordered.send([*stream(500), post("a", "ann", "x" * 900_000), post("b", "ann", endless)])
    ordered.send(stream(500, seed=1))
    with ordered.running():
        ordered.settle()
    assert rows(ordered.db, "SELECT count(*) AS n FROM posts") == [{"n": 1000}]
    rejects = rows(ordered.db, "SELECT place, reason FROM rejects ORDER BY place")
    assert [row["place"] for row in rejects] == [
        f"{ordered.posts.name}, partition 0, offset {offset}" for offset in (500, 501)
    ]
    assert rejects[1]["reason"] == "the post is too large for the terms topic"


def test_aborted_transactions_are_not_scored_and_their_markers_are_no_gap(ordered, rereads):
    producer = ordered.producer = ordered.new_producer(transactional_id=ordered.posts.name)
    producer.init_transactions()
    with ordered.running():
        for seed, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
            kept = len(ordered.sent)
            producer.begin_transaction()
            ordered.send(stream(50, seed=seed))
            end()
            if end == producer.abort_transaction:
                del ordered.sent[kept:]
        ordered.until(lambda: ordered.covered() == 4 * 51)
    ordered.assert_exact()
    assert len(ordered.sent) == 100 and not rereads


def test_posts_lost_to_retention_are_reported_as_a_gap(ordered, caplog):
    ordered.send(stream(100))
    with ordered.running():
        ordered.settle()
    ordered.send(stream(70, seed=1))
    ordered.expire("posts")
    ordered.send(stream(30, seed=2))
    with ordered.running():
        ordered.settle()
    (gap,) = rows(ordered.db, "FROM gaps")
    assert (gap["source"], gap["lost"]) == (f"{ordered.posts.name}, partition 0", 70)
    assert rows(ordered.db, "SELECT count FROM ingest") == [{"count": 130}]
    assert "expired in Kafka (70 records)" in caplog.text


def test_what_expired_before_the_database_began_is_no_gap(ordered):
    ordered.send(stream(70))
    ordered.expire("posts")
    ordered.sent.clear()
    ordered.send(stream(30, seed=1))
    with ordered.running():
        ordered.settle()
    ordered.assert_exact()


def test_terms_lost_to_retention_or_damaged_are_read_again_from_posts(pipeline, caplog):
    pipeline.send(mixed(600))
    analyse_all(pipeline)
    key = pipeline.read("terms")[0].key
    pipeline.expire("terms")
    for record_key in (key, None):
        pipeline.producer.send(pipeline.settings.kafka.topic("terms"), b"rubbish", record_key)
    pipeline.producer.flush()
    with pipeline.running("scorer"):
        pipeline.settle()
    pipeline.assert_exact()
    assert caplog.text.count("Passing over records") == 1


def test_a_posts_topic_that_is_made_again_is_a_gap_and_is_read_from_its_start(ordered):
    ordered.send(stream(100))
    with ordered.running():
        ordered.settle()
    ordered.send(stream(25, seed=2))  # never read
    del ordered.sent[100:]
    ordered.admin.delete_topics([ordered.posts.name])
    ordered.until(lambda: not ordered.cluster.find("posts"))
    ordered.posts, ordered.producer = ordered.cluster.ensure("posts"), ordered.new_producer()
    for seed in (1, 3):
        ordered.send(stream(40, seed=seed))
        with ordered.running():
            ordered.settle()
    ordered.assert_exact([query for query in RESULTS if "gaps" not in query])
    (gap,) = rows(ordered.db, "FROM gaps")
    assert (gap["reason"], gap["lost"]) == ("the topic was deleted and made again", None)
    assert gap["ended_at"].timestamp() == ordered.read("posts")[0].timestamp // 1000


def test_what_expires_on_a_partition_added_while_the_scorer_was_down_is_a_gap(ordered):
    ordered.send(stream(100))
    with ordered.running():
        ordered.settle()
    ordered.admin.create_partitions({ordered.posts.name: 2})
    ordered.until(lambda: ordered.cluster.find("posts").partitions == 2)
    ordered.posts, ordered.producer = ordered.cluster.find("posts"), ordered.new_producer()
    ordered.send(stream(70, seed=1), partition=1)
    ordered.expire("posts")
    ordered.send(stream(30, seed=2), partition=1)
    with ordered.running():
        ordered.settle()
    (gap,) = rows(ordered.db, "FROM gaps")
    assert (gap["source"], gap["lost"]) == (f"{ordered.posts.name}, partition 1", 70)
    assert rows(ordered.db, "SELECT count FROM ingest") == [{"count": 130}]
