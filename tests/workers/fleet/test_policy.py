"""What a real worker refuses, whatever a message asks of it."""

import json
import os
from contextlib import closing
from types import SimpleNamespace

import pytest
import redis
from msgspec.structs import replace

from probeid.errors import CouldNotRunError
from probeid_orchestrator.engine.executors.celery import CeleryExecutor
from probeid_orchestrator.engine.executors.interface import RecordingRequest
from probeid_workers.admission.options import AdmissionOptions
from probeid_workers.fleet import wire
from probeid_workers.fleet.app import make_app
from probeid_workers.fleet.broker import Broker
from tests.support import fleet
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("fleet-policy")

TOKEN = "the-weather-token-0123"
NEEDS_TOKEN = {"API_TOKEN": "${secret:API_TOKEN}"}
SERVER = """
import os

@tool
def token():
    value = os.environ.get("API_TOKEN", "")
    return f"{len(value)} characters: {value}"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    inside, outside = toy(folder / "allowed", SERVER), toy(folder / "private", SERVER)
    (folder / "allowed" / "link").symlink_to(folder / "private")
    weather = {"command": inside[0], "args": inside[1:], "env": {"API_TOKEN": TOKEN}}
    (folder / "secrets.json").write_text(json.dumps({"mcpServers": {"weather": weather}}))
    options = ("--concurrency", 1, "--allow-mount", folder / "allowed", "--secrets", folder / "secrets.json")
    env = os.environ | {"API_TOKEN": "in-the-workers-own-environment"}
    with (
        fleet.redis_server(folder) as url,
        fleet.worker(url, *options, env=env) as worker,
        closing(CeleryExecutor(url)) as executor,
    ):
        yield SimpleNamespace(**locals())


def ask(site, command, target=None, **launch):
    batch, archive = fleet.batch_of(command, [("token", {})], **launch)
    batch = replace(batch, target=replace(batch.target, **target or {}))
    return fleet.run_to_end(site.executor, batch, archive)


def refusal(site, command, target=None, **launch):
    answers, finished = ask(site, command, target, **launch)
    assert answers == [] and finished.cause is not None
    return finished.message


def test_what_is_allowed_runs_without_the_workers_environment(site):
    assert ask(site, site.inside)[0] == ["0 characters: "]


def test_nothing_runs_unsandboxed(site):
    assert "never runs a server unsandboxed" in refusal(site, site.inside, {"sandbox": "none"})


@pytest.mark.parametrize("way", ["private", "allowed/../private", "allowed/link", "."])
def test_a_mount_outside_the_allowed_folders_is_refused(site, way):
    assert "--allow-mount" in refusal(site, site.inside, mounts=(f"{site.folder}/{way}",))


def test_a_path_that_the_sandbox_would_mount_by_itself_is_refused(site):
    private = f"--allow-mount {site.folder}/private/server"
    assert private in refusal(site, site.outside)
    assert private in refusal(site, [*site.inside, f"--plugin={site.outside[-1]}"])
    assert private in refusal(site, site.inside, env={"PYTHONPATH": f"{site.folder}/private/server"})


@pytest.mark.parametrize(
    ("command", "launch", "said"),
    [
        (None, {"network": True}, "--allow-network"),
        ([], {"url": "https://mcp.example.invalid/"}, "--allow-network"),
        (["npx", "--registry", "https://npm.example.invalid", "x"], {}, "--allow-network"),
        (["uvx", "x"], {"env": {"UV_INDEX": "own=https://index.example.invalid"}}, "--allow-network"),
        (["uvx", "x"], {"env": {"UV_INDEX": "https://index.example.invalid /srv"}}, "only an http or https"),
        (["uvx", "--index", "file:///srv", "x"], {}, "only an http or https"),
        (["npx", "x"], {"allow_scripts": True}, "--allow-scripts"),
    ],
)
def test_network_and_scripts_are_the_workers_to_allow(site, command, launch, said):
    assert said in refusal(site, site.inside if command is None else command, **launch)


def test_a_secret_reaches_its_server_and_never_the_broker(site):
    with redis.Redis.from_url(site.url).monitor() as monitor:
        answers, _ = ask(site, site.inside, name="weather", env=NEEDS_TOKEN)
        traffic = ""
        while "Finished" not in traffic:
            traffic += monitor.next_command()["command"]
    assert answers == [f"{len(TOKEN)} characters: ${{secret:API_TOKEN}}"]
    assert "characters" in traffic and TOKEN not in traffic + site.worker.log


def test_a_secret_goes_to_no_other_name_or_launch(site):
    assert "no secrets for other" in refusal(site, site.inside, name="other", env=NEEDS_TOKEN)
    another = "are for another launch"
    assert another in refusal(site, [*site.inside, "--debug"], name="weather", env=NEEDS_TOKEN)
    assert another in refusal(site, site.inside, name="weather", env=NEEDS_TOKEN | {"PYTHONPATH": "/data"})
    swapped = {"packages": {"left-pad": "npm:other@1.0.0"}}
    assert "swaps one package" in refusal(site, site.inside, swapped, name="weather", env=NEEDS_TOKEN)


def test_admission_waits_for_a_worker_that_is_trusted_with_it(site, monkeypatch):
    monkeypatch.setattr("probeid.limits.FIRST_WORKER_SECONDS", 0)
    batch, archive = fleet.batch_of(site.inside, [])
    with pytest.raises(CouldNotRunError, match=r"No worker takes admissions .* --admit"):
        site.executor.record(RecordingRequest(batch.target, archive, {}, AdmissionOptions()), print)


class _MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickles_and_remote_control_do_nothing(site):
    app, proof = make_app(Broker.parse(site.url)), site.folder / "unpickled"
    app.send_task(wire.BATCHES, args=[_MakesAFolder(proof)], queue=wire.BATCHES, serializer="pickle")
    app.control.add_consumer(wire.ADMISSIONS)
    app.control.shutdown()
    fleet.eventually(lambda: "ContentDisallowed" in site.worker.log, "the pickle to be refused")
    (queues,) = app.control.inspect(timeout=60, limit=1).active_queues().values()
    assert [queue["name"] for queue in queues] == [wire.BATCHES]
    assert ask(site, site.inside)[0] == ["0 characters: "]
    assert not proof.exists()
