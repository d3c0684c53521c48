"""Installs as on macOS, where nothing of the host can run in a container. The images are made here."""

import os
import platform
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from uv import find_uv_bin

from probeid.bank.fixture import pack
from probeid.errors import InstallError
from probeid.model.launch import Launch, Target, Watch
from probeid_orchestrator.proxy.transport.live import LiveCommand, from_verified_install
from probeid_sandbox.backends.choice import obstacle_to
from probeid_sandbox.backends.containers.engine import Engine, engine_named
from probeid_workers.install import forget_resolutions, prepare
from probeid_workers.install.digests.take import take_inventory
from probeid_workers.install.installers.in_image import python_version, runtime_image
from probeid_workers.server import ObservedServer
from tests.support.images import ENGINE, image_of_node, image_of_python
from tests.support.packages import greeter_registry, publish_words

pytestmark = [
    pytest.mark.xdist_group("containers"),
    pytest.mark.skipif(not shutil.which(ENGINE), reason="No engine is installed"),
]


@pytest.fixture
def as_on_macos(tmp_path, monkeypatch):
    """Gives the registry, and checks that the engine is asked to mount only what Colima could."""
    mounted, ask = [], Engine.ask

    def noting(engine, *words, **options):
        mounted.extend(word.split(",")[1].removeprefix("src=") for word in words if "type=bind" in word)
        return ask(engine, *words, **options)

    with greeter_registry(tmp_path, monkeypatch) as served:
        monkeypatch.setattr(Engine, "ask", noting)
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("XDG_DATA_HOME", os.environ.get("XDG_DATA_HOME", str(REAL_HOME / ".local/share")))
        yield served
    forget_resolutions()
    obstacle_to.cache_clear()  # Or later tests would find that bubblewrap needs Linux.
    assert mounted and all(Path(source).is_relative_to(tmp_path) for source in mounted)


REAL_HOME = Path.home()  # A rootless engine keeps its images there.


def check_it_answers(*command):
    target = Target("one", Launch(command), "", sandbox=ENGINE, watch=Watch(writable_code=True))
    with ObservedServer(target, pack({}), {}) as server:
        assert server.start()[0].packages == {"greeter": "1.0.0", "words": "1.0.0"}
        assert server.call("say", {"n": 3}, 60).output["content"][0]["text"] == "hello 3"
    assert "words" in take_inventory(target).packages
    return target


def test_an_npx_package_is_installed_and_run_in_an_image_without_its_scripts(as_on_macos, monkeypatch):
    publish_words(as_on_macos, "1.0.0", scripts={"postinstall": "echo > ran"})
    with image_of_node() as image:
        monkeypatch.setenv("PROBEID_NODE_IMAGE", image)
        target = check_it_answers("npx", "-y", "greeter")
        first = engine_named(ENGINE).id_of(image)
        assert prepare(target).runtime_image == first
    install = prepare(target).install_folders()[2]
    assert (install / "node").readlink() == Path("/runtime/bin/node")
    assert not (install / "node_modules/words/ran").exists()

    live = from_verified_install(LiveCommand(target.launch.command, {}), target)
    assert live.words[0] == str(Path(shutil.which("node")).resolve())
    assert Path(live.words[1]).is_file() and not Path(live.words[1]).is_relative_to(install)

    forget_resolutions()
    asked = []
    monkeypatch.setattr(Engine, "id_of", lambda _, name: asked.append(name) or first)
    monkeypatch.setattr(Engine, "settings_of", lambda *_: {})
    assert runtime_image("node", ENGINE).id == first and asked == [image]


def test_a_uvx_package_is_installed_and_run_in_an_image(as_on_macos, tmp_path, monkeypatch):
    fetched = tmp_path / f"cache/images/uv-{version('uv')}-{platform.machine()}"  # The registry has no uv.
    fetched.parent.mkdir(parents=True)
    shutil.copy(find_uv_bin(), fetched)
    with image_of_python() as image:
        monkeypatch.setenv("PROBEID_PYTHON_IMAGE", image)
        target = check_it_answers("uvx", "greeter")
    assert (prepare(target).install_folders()[2] / "bin/python").readlink() == Path("/runtime/bin/python3")


def test_a_launchs_python_chooses_the_image():
    wanted = (None, "3.13", ">=3.10", ">=3.13,<4", "<3.11", ">=3.12.4")
    assert list(map(python_version, wanted)) == ["3.12", "3.13", "3.12", "3.13", "3.10", "3.12"]
    with pytest.raises(InstallError, match="No image holds Python <3"):
        python_version("<3")
