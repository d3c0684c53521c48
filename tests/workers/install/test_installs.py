"""Real npm and uv, in real sandboxes, against a registry that the test fills."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import structs
from msgspec.structs import replace

from probeid.bank import fixture
from probeid.errors import CouldNotRunError, InstallError, StartError
from probeid.model.launch import Target
from probeid_orchestrator.launch.build import build_launch
from probeid_workers.install import forget_resolutions, prepare
from probeid_workers.server import ObservedServer
from tests.support.registry import registry as serve_registry
from tests.support.toy import RUNTIME

NODE_SERVER = """#!/usr/bin/env node
const word = require("words");
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {}},
    "tools/list": {tools: [{name: "say", inputSchema: {type: "object"}}]},
    "tools/call": {content: [{type: "text", text: `${word} from ${__dirname}`}]},
  }[method];
  const reply = result ? {result} : {error: {code: -32601, message: "no"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...reply}));
});
"""
PYTHON_SERVER = f"""{RUNTIME}
import words
main = serve

@tool
def say():
    return f"{{words.WORD}} from {{sys.prefix}}"
"""
EMPTY = fixture.pack({})


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with serve_registry() as served:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("npm_config_registry", f"{served.url}/npm/")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served.url}/simple")
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
        served.publish_npm("toy", "1.0.0", {"s.js": NODE_SERVER}, bin="s.js", dependencies={"words": "^1"})
        served.publish_wheel("toy", "1.0.0", PYTHON_SERVER, requires=["words"])
        publish_words(served, "1.0.0", "hello")
        yield served


def publish_words(registry, version, word):
    registry.publish_npm("words", version, {"index.js": f"module.exports = {word!r}"})
    registry.publish_wheel("words", version, f"WORD = {word!r}")


def target(line, packages=None, **settings):
    launch = build_launch(line.split(), **settings).launch
    return Target("toy", launch, fixture.digest(EMPTY), packages=packages or {})


def said(target, secrets=None):
    forget_resolutions()
    with ObservedServer(target, EMPTY, secrets or {}) as server:
        listing, _ = server.start()
        return server.call("say", {}, 60).output["content"][0]["text"], listing.packages


@pytest.mark.parametrize("line", ["npx -y toy", "uvx toy"])
def test_a_new_dependency_is_seen_and_the_recorded_one_can_be_installed_elsewhere(
    registry, line, monkeypatch, tmp_path
):
    answer, recorded = said(target(line))
    assert answer.startswith("hello from /opt/server")
    assert recorded == {"toy": "1.0.0", "words": "1.0.0"}

    publish_words(registry, "1.1.0", "goodbye")
    assert said(target(line)) == (answer.replace("hello", "goodbye"), recorded | {"words": "1.1.0"})

    monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "another machine"))
    assert said(target(line, recorded)) == (answer, recorded)
    registry.requests.clear()
    assert said(target(line, recorded)) == (answer, recorded)
    assert registry.requests == []


def test_install_scripts_run_only_when_allowed_and_see_no_secret(registry):
    build = 'require("fs").writeFileSync("index.js", `module.exports = "built, ${process.env.API_KEY}"`)'
    registry.publish_npm("words", "1.2.0", {"build.js": build}, scripts={"install": "node build.js"})
    registry.pages["/npm/words"] = (
        "application/json",
        registry.pages["/npm/words"][1].replace(b'"scripts"', b'"hasInstallScript": true, "scripts"'),
    )
    with pytest.raises(StartError) as caught:
        said(target("npx toy"))
    assert "The install scripts of words were not run: --allow-scripts" in caught.value.detail

    secrets = {"API_KEY": "planted-secret"}
    answer, _ = said(target("npx toy", allow_scripts=True, env=secrets), secrets)
    assert answer.startswith("built, undefined from")


def test_a_release_that_must_be_built_is_not_passed_over_for_an_older_wheel(registry):
    registry.publish_source("toy", "2.0.0")
    with pytest.raises(InstallError, match=r"no wheel.*--allow-scripts"):
        prepare(target("uvx toy"))
    assert prepare(target("uvx toy@1.0.0")).packages["toy"] == "1.0.0"


def test_an_optional_package_that_the_registry_lacks_is_done_without(registry):
    registry.publish_npm("words", "1.3.0", {"index.js": ""}, optionalDependencies={"words-darwin": "1.3.0"})
    prepared = prepare(target("npx toy"))
    assert prepared.packages == {"toy": "1.0.0", "words": "1.3.0"}
    assert (prepared.install / "node_modules" / "words" / "index.js").is_file()


def test_threads_share_one_install(registry):
    with ThreadPoolExecutor(4) as pool:
        prepared = list(pool.map(prepare, [target("uvx toy")] * 4))
    assert all(one == prepared[0] for one in prepared)
    assert registry.requests.count("/simple/words/") <= 2  # To resolve, and to install.


def test_a_script_gets_the_packages_that_it_declares(registry, tmp_path):
    script = tmp_path / "project" / "server.py"
    script.parent.mkdir()
    script.write_text(f'# /// script\n# dependencies = ["words"]\n# ///\n{PYTHON_SERVER}\nmain()\n')
    assert said(target("uv run server.py", cwd=script.parent)) == (
        "hello from /opt/server",
        {"words": "1.0.0"},
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("npx absent", "absent: the registry has no such package"),
        ("npx toy@9", "No matching version found for toy@9"),
        ("npx words", "words has no one executable"),
        ("uvx absent", "absent was not found"),
        ("uvx toy==9", "no version of toy==9"),
        ("uvx --from toy other", "toy has no executable named other"),
        ("uvx --python 3.99 toy", "No Python 3.99 is installed"),
        ("uvx future", "No Python >=3.99 is installed.*uv python install '>=3.99'"),
        (f"uvx --python 3.{sys.version_info.minor} future", "it needs Python >=3.99"),
    ],
)
def test_a_failure_names_its_cause(registry, line, cause):
    registry.publish_wheel("future", "1.0", "", python=">=3.99")
    with pytest.raises(InstallError, match=cause) as caught:
        prepare(target(line))
    assert "\n" not in str(caught.value)


def test_an_install_is_not_shown_the_store(registry, tmp_path, monkeypatch):
    (tmp_path / "kept" / "runs").mkdir(parents=True)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "kept" / "runs"))  # An install mounts this folder.
    with pytest.raises(CouldNotRunError, match="banks or keys"):
        prepare(structs.replace(target("uvx toy"), stores=(str(tmp_path / "kept"),)))


def test_without_bubblewrap_only_sandbox_none_installs(registry, monkeypatch):
    monkeypatch.setattr(
        "probeid_workers.install.installers.installer.obstacle_to", lambda _: "bubblewrap is not installed."
    )
    with pytest.raises(CouldNotRunError, match="bubblewrap is not installed"):
        prepare(target("uvx toy"))
    assert registry.requests == []
    answer, _ = said(replace(target("uvx toy"), sandbox="none"))
    assert answer.startswith("hello from ")


def test_the_projects_own_registry_is_the_one_asked(registry, tmp_path, monkeypatch):
    monkeypatch.delenv("npm_config_registry")
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / ".npmrc").write_text(f"fund=false\nregistry = {registry.url}/npm/\n")
    asked = target("npx toy", cwd=tmp_path)
    assert asked.launch.env == {"npm_config_registry": f"{registry.url}/npm/"}
    assert prepare(asked).packages == {"toy": "1.0.0", "words": "1.0.0"}


def test_a_pin_that_is_no_exact_version_is_refused(registry):
    with pytest.raises(InstallError, match="not an exact version"):
        prepare(target("npx toy", {"words": "file:../elsewhere"}))
    assert registry.requests == []


def test_a_cache_that_cannot_be_written_is_named(registry, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "file"))
    with pytest.raises(CouldNotRunError, match="set PROBEID_CACHE") as caught:
        prepare(target("uvx toy"))
    assert caught.value.cause == "could not run"


def test_several_threads_find_uv_at_once():
    script = """
import sysconfig, time
from concurrent.futures import ThreadPoolExecutor
load = sysconfig._init_posix
sysconfig._init_posix = lambda settings: (time.sleep(0.3), load(settings))  # Holds the race open.
from probeid_workers.install.installers.python import find_uv_bin
with ThreadPoolExecutor(4) as pool:
    print(len(set(pool.map(lambda _: find_uv_bin(), range(4)))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"
