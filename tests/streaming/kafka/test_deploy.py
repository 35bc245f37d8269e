"""The deployment files, as far as they can be checked without a container engine or systemd."""

import configparser
import shlex

import pytest
import yaml
from hustings.services.cli.run import run_command

from tests.reference import ROOT

DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def unit_command(name):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOY / "systemd" / name)
    return unit["Service"]["ExecStart"].removeprefix("/opt/hustings/bin/hustings ")


@pytest.mark.parametrize(
    ("role", "line"),
    [
        ("text", SERVICES["text"]["command"]),
        ("scorer", SERVICES["scorer"]["command"]),
        ("text", unit_command("hustings-text@.service")),
        ("scorer", unit_command("hustings-scorer.service")),
    ],
)
def test_each_command_line_is_one_that_run_takes(role, line):
    name, *arguments = shlex.split(line)
    options = run_command.make_context(name, arguments).params
    assert (name, options["role"], bool(options["db"])) == ("run", role, role == "scorer")


def test_compose_publishes_ports_only_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert len(ports) == 2 and all(port.startswith("127.0.0.1:") for port in ports)


def test_compose_runs_the_kafka_that_the_tests_do():
    version = SERVICES["kafka"]["image"].removeprefix("apache/kafka:")
    assert f"kafka_version={version}\n" in (DEPLOY / "local-kafka").read_text()
