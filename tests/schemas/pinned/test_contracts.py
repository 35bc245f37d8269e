"""What `schemas/pinned` assumes of its libraries. `tests/streaming/kafka` runs it on a broker."""

import asyncio
import inspect
import subprocess
import sys
import tomllib
from importlib.metadata import version

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import READ_COMMITTED, FetchResult, PartitionRecords
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from hustings.schemas.pinned import aiokafka_fetches, faust_driver, numba_cache
from packaging.requirements import Requirement

from tests.reference import ROOT

OVERRIDDEN = {
    numba_cache._Cache: "_index_key",
    numba_cache._BareCache: "load_overload",
    faust_driver._Worker: "start stop",
    faust_driver._Thread: "_create_worker_consumer on_thread_stop",
    faust_driver._Consumer: "_new_consumer_thread stop_flow getmany seek_to_committed "
    "track_message verify_all_partitions_active",
    faust_driver.FetchApp: "_new_transport _create_directories",
}


@pytest.mark.parametrize("library", ["aiokafka", "faust-streaming", "mode-streaming", "numba"])
def test_the_pin_admits_the_tested_version_and_no_later_series(library):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (pin,) = (found.specifier for found in map(Requirement, listed) if found.name == library)
    major, minor, *_ = map(int, version(library).split("."))
    assert version(library) in pin and f"{major}.{minor + 1}" not in pin


@pytest.mark.parametrize("ours", OVERRIDDEN)
def test_each_override_replaces_a_method_that_takes_as_many_arguments(ours):
    for name in OVERRIDDEN[ours].split():
        methods = vars(ours)[name], getattr(ours.__base__, name)
        assert len({len(inspect.signature(method).parameters) for method in methods}) == 1, name


def test_a_fetch_gives_the_records_that_aiokafka_itself_reads():
    def answer():
        built = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, 0, 10_000)
        for offset in range(5):
            built.append(offset, 7, b"key", b"value %d" % offset, [])
        records = MemoryRecords(bytes(built.build()))
        return PartitionRecords(place, records, [], 2, None, None, True, READ_COMMITTED)

    def fields(records):
        return [(record.offset, record.timestamp, record.key, record.value) for record in records]

    place = TopicPartition("posts", 3)
    (run,) = aiokafka_fetches._RunReader(3, answer())
    assert (run.partition, run.start, run.end) == (3, 2, 5)
    assert fields(run.records) == fields(answer()) != []
    assert "_partition_records" in FetchResult.__init__.__code__.co_names
    assert "_fetcher" in AIOKafkaConsumer.start.__code__.co_names


def test_the_app_has_one_agent_and_acknowledges_nothing():
    async def agent(_):
        pass

    async def made():
        return faust_driver.FetchApp("group", "posts", ["127.0.0.1:1"], None, None, agent)

    app = asyncio.run(made())
    assert not app.agents["group"].channel.acks and not app._crashed.is_set()


def test_importing_changes_no_librarys_logging():
    script = """
import logging, aiokafka, apprise, faust, kafka
def state():
    loggers = map(logging.getLogger, ["", "kafka", "aiokafka", "faust", "mode", "httpx", "apprise"])
    return [(log.level, [*log.handlers], [*log.filters]) for log in loggers]
before = state()
import hustings.streaming.kafka.agent, hustings.services.alerts
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
