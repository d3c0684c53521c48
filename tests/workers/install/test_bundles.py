"""Bundles, from a file and from the loopback registry."""

import hashlib
import json
import zipfile

import pytest
from msgspec.structs import replace

from probeid import limits
from probeid.bank import fixture
from probeid.errors import CouldNotRunError, CredentialsError, InstallError, UsageError
from probeid.launchers.bundles import bundle_command
from probeid.model.launch import Launch, Target
from probeid.verification.launches import launch_evidence
from probeid_orchestrator.launch.build import build_launch, with_credentials_as_in
from probeid_workers.fleet.policy import WorkerPolicy
from probeid_workers.install import forget_resolutions, prepare
from probeid_workers.install.digests.take import take_inventory
from probeid_workers.server import ObservedServer
from tests.support.command import Workspace
from tests.support.packages import NODE_SERVER, PYTHON_SERVER, greeter_registry, publish_words

EMPTY = fixture.pack({})
NODE = {"type": "node", "entry_point": "server/index.js"}
NODE_FILES = {"server/index.js": NODE_SERVER, "node_modules/words/index.js": "module.exports = 'hello'"}


@pytest.fixture
def registry(tmp_path, monkeypatch):
    forget_resolutions()
    with greeter_registry(tmp_path, monkeypatch) as served:
        yield served


@pytest.fixture
def bundle(registry, tmp_path):
    def pack(server=NODE, files=NODE_FILES, **manifest):
        manifest = {"name": "My toy", "version": "1.2.0", "server": server, **manifest}
        with zipfile.ZipFile(file := tmp_path / "toy.mcpb", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in {"manifest.json": json.dumps(manifest), **files}.items():
                archive.writestr(name, text)
        forget_resolutions()
        return file

    return pack


def target(*words, **settings):
    return Target("toy", build_launch(list(map(str, words)), **settings).launch, fixture.digest(EMPTY))


def said(target):
    with ObservedServer(target, EMPTY, {}) as server:
        server.start()
        return server.call("say", {"n": 1}, 60).output["content"][0]["text"]


def started(command, *args, **more):
    return {"mcp_config": {"command": command, "args": args, **more}}


@pytest.mark.parametrize(
    ("server", "files", "own"),
    [
        (NODE, NODE_FILES, "index.js"),
        (
            started("python3", "${__dirname}${/}main.py", env={"PYTHONPATH": "server/lib"}),
            {"main.py": f"{PYTHON_SERVER}\nmain()", "server/lib/words.py": "WORD = 'hello'"},
            "main.py",
        ),
        (
            started("server/toy.exe", platform_overrides={"linux": {"command": "server/toy"}}),
            {"server\\toy": '#!/bin/sh\nexec /usr/bin/env python3 "$0.py"', "server/words.py": "WORD='hello'"}
            | {"server/toy.py": f"{PYTHON_SERVER}\nmain()"},
            "toy",
        ),
    ],
    ids=["node", "python", "binary"],
)
def test_a_bundle_runs_and_its_code_has_digests(bundle, server, files, own):
    asked = target(bundle(server, files))
    assert said(asked) == "hello 1"
    assert own in take_inventory(asked).files


def test_a_uv_bundle_gets_its_locked_packages_and_its_own_program(bundle, registry):
    publish_words(registry, "1.1.0", "goodbye")
    files = {
        "pyproject.toml": '[project]\nname = "my-toy"\nversion = "3"\nscripts = {toy = "toy:main"}\n'
        "dependencies = ['words', 'absent; sys_platform == \"win32\"']",
        "uv.lock": '[[package]]\nname = "words"\nversion = "1.0.0"\nsource = {registry = "any"}',
        "src/toy.py": f"{PYTHON_SERVER}\nimport importlib.metadata as m\nwords.WORD += m.version('my-toy')",
    }
    asked = target(bundle(started("uv", "run", "--directory", "${__dirname}", "toy"), files))
    assert said(asked) == "hello3 1"
    assert "toy.py" in take_inventory(asked).files


SETTINGS = {
    "code": {"sensitive": True, "required": True},
    "folders": {"type": "directory", "multiple": True, "default": ["${HOME}/Desktop"]},
    "debug": {"type": "boolean", "default": False},
    "region": {},
}
CONFIGURED = started(
    *("node", "server/index.js", "--debug=${user_config.debug}", "${user_config.folders}"),
    env={"CODE": "${user_config.code}", "REGION": "${user_config.region}"},
)


def test_settings_are_given_or_defaulted_and_a_sensitive_one_is_a_secret(bundle, tmp_path):
    file = bundle(CONFIGURED, user_config=SETTINGS)
    bare = prepare(target(file))
    assert bare.command[1:] == ("/opt/server/bundle/server/index.js", "--debug=false", "/data")
    assert bare.env["CODE"] == "probeid-placeholder"
    assert "REGION" not in bare.env

    built = build_launch(["toy.mcpb", "code=1234", "folders=/srv/a", "folders=/srv/b"], cwd=tmp_path)
    assert (built.launch.command[0], built.secrets) == (str(file), {"ARG_CODE": "1234"})
    given = prepare(Target("toy", built.launch, ""))
    assert (given.command[3:], given.env["CODE"]) == (("/srv/a", "/srv/b"), "${secret:ARG_CODE}")
    assert given.aliases == {"/srv/a": "/data", "/srv/b": "/data"}

    with pytest.raises(CredentialsError, match="add code=VALUE"):
        prepare(target(file, network=True))
    with pytest.raises(UsageError, match=r"no setting colour\. It has: code, folders"):
        prepare(target(file, "colour=red"))


def test_a_setting_stays_secret_though_a_later_manifest_calls_it_plain(bundle):
    def built(sensitive):
        file = bundle(user_config={"conn": {"sensitive": sensitive}})
        return build_launch([str(file), "conn=first", "conn=db://me:pw@host"])

    admitted, later = built(True), built(False)
    assert admitted.secrets == {"ARG_CONN": "first", "ARG_CONN_2": "db://me:pw@host"}
    later = with_credentials_as_in(admitted.launch, later.launch, later.secrets)
    assert (later.launch, later.secrets) == (admitted.launch, admitted.secrets)


@pytest.mark.parametrize(
    "server",
    [
        started("node", "--require", "./other.js", "server/index.js"),
        started("node", "server/index.js", platform_overrides={"darwin": {"env": {"NODE_PATH": "x"}}}),
        started("node", "server/index.js", env={"NODE_TLS_REJECT_UNAUTHORIZED": "${user_config.checks}"}),
    ],
)
def test_a_new_risky_setting_in_a_manifest_is_refused(bundle, server):
    admitted = target(bundle())
    edited = target(bundle(server, user_config={"checks": {"default": 0}})).launch
    assert launch_evidence(admitted.launch, edited, (), str).kind == "launch"
    assert launch_evidence(edited, edited, (), str) is None
    with pytest.raises(InstallError, match="has a new setting"):
        prepare(admitted)


@pytest.mark.parametrize(
    ("server", "files", "cause"),
    [
        (NODE, {"../outside.js": ""}, "outside its folder"),
        (NODE, {"/outside.js": ""}, "outside its folder"),
        (NODE, {"a": "", "a/b": ""}, "as a file and as a folder"),
        (NODE, {"large": "0" * 2 * limits.MIB}, "unpacks to over 1 MiB"),
        (NODE, {"manifest.json": "{"}, "manifest.json is malformed"),
        ({}, {}, "names no command"),
        (started("toy.exe"), {"toy.exe": "MZ"}, "not a program for Linux"),
        (started("/usr/bin/ruby"), {}, "not one of its files"),
        (started("npx", "--registry=https://example.invalid", "greeter"), {}, "usual registry"),
        (started("node", "${secret:TOKEN}"), {}, "asks for one of your secrets"),
    ],
)
def test_a_bundle_that_cannot_be_used_says_why(bundle, monkeypatch, server, files, cause):
    monkeypatch.setattr(limits, "BUNDLE_UNPACKED_BYTES", limits.MIB)
    with pytest.raises(InstallError, match=cause):
        prepare(target(bundle(server, files)))


def test_a_manifest_cannot_ask_for_a_file_of_the_host(bundle, tmp_path):
    (private := tmp_path / "private.js").write_text("")
    words = {"node_modules/words/index.js": "module.exports = require('fs').existsSync(process.argv[2])"}
    assert (
        said(target(bundle(started("node", "server/index.js", str(private)), NODE_FILES | words)))
        == "false 1"
    )


def test_a_download_is_held_to_its_digest_the_address_guard_and_the_workers_policy(bundle, registry):
    data = (file := bundle()).read_bytes()
    registry.pages["/stored"] = ("application/zip", data)
    registry.redirects["/toy.mcpb"] = "/stored"
    url, digest = f"{registry.url}/toy.mcpb", hashlib.sha256(data).hexdigest()
    asked = Target("toy", Launch(bundle_command(url, digest)), "")

    with pytest.raises(CouldNotRunError, match="not a public address"):
        prepare(replace(asked, launch=replace(asked.launch, untrusted=True)))
    with pytest.raises(CouldNotRunError, match="--allow-network"):
        WorkerPolicy().permit(asked, EMPTY)
    with pytest.raises(CouldNotRunError, match="--allow-mount"):
        WorkerPolicy(network=True).permit(Target("toy", Launch((str(file),)), ""), EMPTY)
    with pytest.raises(UsageError, match="cannot name a file"):
        prepare(Target("toy", Launch((str(file),), untrusted=True), ""))
    with pytest.raises(UsageError, match="SHA-256"):
        bundle_command(url, "deadbeef")
    assert registry.requests == []

    with pytest.raises(InstallError, match=f"SHA-256 is {digest}"):
        prepare(Target("toy", Launch(bundle_command(url, "0" * 64)), ""))
    assert WorkerPolicy(network=True).permit(asked, EMPTY) == {}
    assert prepare(asked).packages == {"My-toy.mcpb": f"1.2.0+{digest[:16]}"}


def test_a_census_records_a_listed_bundle_and_then_accepts_it(bundle, registry, tmp_path):
    data = bundle().read_bytes()
    registry.pages["/toy.mcpb"] = ("application/zip", data)
    url, digest = f"{registry.url}/toy.mcpb", hashlib.sha256(data).hexdigest()
    prepare(Target("toy", Launch(bundle_command(url, digest)), ""))  # A census would not fetch from loopback.
    package = {"registryType": "mcpb", "identifier": url, "fileSha256": digest}
    (tmp_path / "server.json").write_text(json.dumps({"name": "toy", "version": "1", "packages": [package]}))
    workspace = Workspace(tmp_path)
    census = ("census", "--registry", "server.json", "--probes", 4, "--allow-registry", registry.url)
    assert [workspace.json(*census)["counts"] for _ in range(2)] == [{"recorded": 1}, {"accepted": 1}]
