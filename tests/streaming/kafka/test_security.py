"""TLS and SASL, against the real broker."""

import logging

import pytest
from hustings.schemas.errors import BrokerError, SettingsError
from hustings.services.distributed import status
from hustings.services.publishing import publish
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from tests.streaming.kafka.broker import PASSWORD, USERNAME, certificate
from tests.support import rows, stream

pytestmark = pytest.mark.kafka


@pytest.fixture(autouse=True)
def login(monkeypatch):
    monkeypatch.setenv("HUSTINGS_KAFKA_USERNAME", USERNAME)
    monkeypatch.setenv("HUSTINGS_KAFKA_PASSWORD", PASSWORD)


def with_login(broker, mechanism="PLAIN"):
    trust = {"servers": broker.sasl_address, "ca_file": broker.certificate}
    return trust | {"sasl_mechanism": mechanism}


def with_certificate(broker):
    trust = {"servers": broker.tls_address, "ca_file": broker.certificate}
    return trust | {"cert_file": broker.certificate, "key_file": broker.key}


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-512", "certificate"])
def test_the_whole_pipeline_works_and_logs_no_secret(pipeline, broker, caplog, way):
    caplog.set_level(logging.DEBUG)
    user = UserScramCredentialUpsertion(USERNAME, ScramMechanism.SCRAM_SHA_512, PASSWORD)
    pipeline.admin.alter_user_scram_credentials([user])
    kafka = with_certificate(broker) if way == "certificate" else with_login(broker, way)
    settings = pipeline.settings.updated(kafka=kafka)
    publish(stream(50), settings)
    with pipeline.running(kafka=kafka):
        pipeline.settle()
    assert rows(pipeline.db, "SELECT count FROM ingest") == [{"count": 50}]
    assert PASSWORD not in caplog.text + repr(settings)


def test_each_failure_names_its_cause(pipeline, broker, monkeypatch, tmp_path):
    def refusal(kafka, error=BrokerError):
        with pytest.raises(error) as raised:
            status(pipeline.settings.updated(kafka=kafka | {"connect_seconds": 0.5}))
        return str(raised.value)

    stranger, _ = certificate(tmp_path, "stranger")
    assert "certificate is not trusted" in refusal(with_login(broker) | {"ca_file": stranger})
    by_name = broker.sasl_address.replace("127.0.0.1", "localhost")
    assert "not trusted (Hostname mismatch" in refusal(with_login(broker) | {"servers": by_name})
    assert "does not offer SCRAM-SHA-256" in refusal(with_login(broker, "SCRAM-SHA-256"))
    assert "kafka.cert_file" in refusal(with_certificate(broker) | {"cert_file": None})
    assert "kafka.tls" in refusal({"servers": broker.tls_address})
    assert "kafka.tls" in refusal({"tls": True})
    assert "kafka.ca_file" in refusal({"ca_file": tmp_path / "absent.pem"}, SettingsError)
    monkeypatch.setenv("HUSTINGS_KAFKA_PASSWORD", "a-wrong-password")
    wrong = refusal(with_login(broker))
    assert "refused the login" in wrong and "a-wrong-password" not in wrong
    monkeypatch.delenv("HUSTINGS_KAFKA_PASSWORD")
    assert "HUSTINGS_KAFKA_PASSWORD" in refusal(with_login(broker), SettingsError)
