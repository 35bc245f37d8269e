"""A real Kafka broker on loopback, started by the script that users have."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest

from tests.reference import ROOT

SCRIPT = ROOT / "deploy" / "local-kafka"
USERNAME, PASSWORD = "desk", "correct-horse-battery"

SECURE_LISTENERS = """
listeners=PLAINTEXT://{plain},CONTROLLER://{controller},SSL://{tls},SASL_SSL://{sasl}
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=broker.crt
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={login}.plain.PlainLoginModule required user_{user};
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={login}.scram.ScramLoginModule required;
"""


def require(program, what):
    if not shutil.which(program):
        give_up = pytest.fail if os.environ.get("HUSTINGS_REQUIRE_ALL") == "1" else pytest.skip
        give_up(f"{what} is not installed")


class Broker:
    """With `secure`, it also has a port that wants a client certificate, and one for logins."""

    def __init__(self, folder, *, secure=False, java_options=None):
        require("java", "Java")
        require("mvn", "Maven")
        self.folder, self._port = folder, free_ports(4)
        self._environment = os.environ | (
            {"KAFKA_JAVA_OPTIONS": java_options} if java_options else {}
        )
        self.address, controller, self.tls_address, self.sasl_address = (
            f"127.0.0.1:{self._port + step}" for step in range(4)
        )
        folder.mkdir(exist_ok=True)
        if secure:
            self.certificate, self.key = certificate(folder, "broker")
            (folder / "broker.pem").write_text(self.key.read_text() + self.certificate.read_text())
            listeners = SECURE_LISTENERS.format(
                plain=self.address,
                controller=controller,
                tls=self.tls_address,
                sasl=self.sasl_address,
                login="org.apache.kafka.common.security",
                user=f'{USERNAME}="{PASSWORD}"',
            )
            (folder / "extra.properties").write_text(listeners)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "broker.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                [SCRIPT, self.folder, str(self._port)],
                stdout=output,
                stderr=output,
                env=self._environment,
            )
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), 1):
                return
            time.sleep(0.1)
        raise RuntimeError(f"The broker did not start:\n{log.read_text()[-3000:]}")

    def kill(self):
        self.process.kill()
        self.process.wait()


def certificate(folder, name):
    """A self-signed certificate for loopback, and its key."""
    require("openssl", "OpenSSL")
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [
            "openssl",
            *request.split(),
            "-subj",
            f"/CN={name}",
            "-out",
            paths[0],
            "-keyout",
            paths[1],
        ],
        check=True,
        capture_output=True,
    )
    return paths


def free_ports(count):
    """The first of so many free ports in a row, below those that the system hands to clients."""
    for first in range(20_000 + os.getpid() % 1000 * 10, 32_000, 10):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
    raise RuntimeError("No ports are free.")
