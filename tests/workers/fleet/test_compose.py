"""Compose itself reads docker-compose.yml, which needs no engine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from probeid_orchestrator.cli.fleet.worker import command as worker_command
from probeid_workers.fleet.broker import Broker

ROOT = Path(__file__).parents[3]
PASSWORDS = {"REDIS_PASSWORD": "for-redis", "FLOWER_PASSWORD": "for-flower"}


def find_compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if version.returncode == 0 and not version.stdout.startswith("1."):
                return command
    pytest.skip("Docker Compose 2 or later is not installed")


def read(**variables):
    env = {name: value for name, value in os.environ.items() if name not in PASSWORDS} | variables
    arguments = ["--env-file", os.devnull, "--profile", "run", "config", "--format", "json"]
    return subprocess.run([*find_compose(), *arguments], cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def stack():
    done = read(**PASSWORDS, BASE_IMAGE="own-base", REDIS_IMAGE="own-redis")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    done = read(**{name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode != 0 and missing in done.stderr


def test_redis_has_a_password_a_log_and_no_way_out(stack):
    redis = stack["services"]["redis"]
    assert "--requirepass for-redis --appendonly yes" in " ".join(redis["command"])
    assert all(stack["networks"][name]["internal"] for name in redis["networks"])
    for name in ("worker", "admitter", "orchestrator", "flower"):
        broker = Broker.parse(stack["services"][name]["environment"]["PROBEID_BROKER"])
        assert (broker.host, broker.password) == ("redis", "for-redis")


def test_nothing_is_root_or_privileged_and_only_flower_is_published(stack):
    for name, service in stack["services"].items():
        assert service["user"] in ("10001", "redis") and service["cap_drop"] == ["ALL"], name
        assert not service.keys() & {"privileged", "cap_add", "container_name", "network_mode"}, name
        assert [port["host_ip"] for port in service.get("ports", ())] == ["127.0.0.1"] * (name == "flower")
    assert stack["services"]["flower"]["environment"]["FLOWER_BASIC_AUTH"] == "admin:for-flower"


@pytest.mark.parametrize(("name", "admits"), [("worker", False), ("admitter", True)])
def test_workers_share_no_disk_and_take_options_that_exist(stack, name, admits):
    service = stack["services"][name]
    assert [volume.get("source") for volume in service["volumes"]] == [None]
    with worker_command.make_context("worker", [*service["command"][1:], "--broker", "x"]) as context:
        assert context.params["admit"] is admits
    (profile,) = (option.partition("=")[2] for option in service["security_opt"] if "seccomp" in option)
    assert "bpf" in json.loads((ROOT / profile).read_text())["syscalls"][0]["names"]


def test_base_images_can_be_replaced(stack):
    build = stack["services"]["worker"]["build"]
    assert (build["args"], stack["services"]["redis"]["image"]) == ({"BASE_IMAGE": "own-base"}, "own-redis")
    assert "ARG BASE_IMAGE" in (ROOT / build["dockerfile"]).read_text()
