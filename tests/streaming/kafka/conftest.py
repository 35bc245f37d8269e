import pytest

from tests.streaming.kafka.broker import Broker
from tests.streaming.kafka.pipeline import Pipeline

SMALL_JVM = "-Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), secure=True, java_options=SMALL_JVM) as broker:
        yield broker


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Roles in this process report sooner, so tests wait less. Spawned ones keep the real pace."""
    monkeypatch.setattr("hustings.streaming.kafka.session.WATCH_SECONDS", 0.1)


@pytest.fixture
def pipeline(broker, tmp_path):
    with Pipeline(broker, tmp_path) as pipeline:
        yield pipeline


@pytest.fixture
def ordered(broker, tmp_path):
    """A pipeline with one partition."""
    with Pipeline(broker, tmp_path, partitions=1) as pipeline:
        yield pipeline
