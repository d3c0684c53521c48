"""A package that needs another Python than ours gets one."""

import sys

import pytest
from msgspec.structs import replace

from probeid.bank import fixture
from probeid.model.launch import Launch, Target
from probeid_workers.install import forget_resolutions, prepare
from probeid_workers.install.installers.interpreters import installed_python
from probeid_workers.install.installers.python import _python_needed
from probeid_workers.server import ObservedServer
from tests.support.packages import PYTHON_SERVER, greeter_registry

OURS = sys.version_info.minor
EMPTY = fixture.pack({})


@pytest.mark.parametrize(
    ("output", "versions"),
    [
        ("a==1 depends on Python>=3.12,<3.14, we can conclude", ">=3.12,<3.14"),
        ("a==1 depends on Python>=3.12, and a==2 depends on Python>=3.13.", ">=3.13"),
        ("only found wheels for `a` with the following Python ABI tags: `cp39`, `cp310`", ">=3.9,<3.11"),
        ("a was not found in the package registry", None),
    ],
)
def test_the_needed_python_is_read_from_the_resolver(output, versions):
    assert _python_needed(output) == versions


@pytest.mark.parametrize("versions", [f">=3.{OURS + 1}", f">=3.9,<3.{OURS}"], ids=["later", "earlier"])
def test_the_newest_release_runs_on_a_python_that_it_allows(tmp_path, monkeypatch, versions):
    if installed_python(versions) is None:
        pytest.skip(f"No Python {versions} is installed.")
    forget_resolutions()
    with greeter_registry(tmp_path, monkeypatch) as served:
        source = f"{PYTHON_SERVER}\nwords.WORD = sys.version_info.minor"
        served.publish_wheel("greeter", "2.0.0", source, requires=["words"], python=versions)
        target = Target("greeter", Launch(("uvx", "greeter")), fixture.digest(EMPTY))
        with ObservedServer(target, EMPTY, {}) as server:
            listing, _ = server.start()
            minor = int(server.call("say", {"n": 1}, 60).output["content"][0]["text"].split()[0])
        assert listing.packages["greeter"] == "2.0.0"
        assert minor < OURS if "<" in versions else minor > OURS
        of_an_older_bank = prepare(replace(target, of_first_release=True))
        assert of_an_older_bank.mounts == prepare(Target("", Launch(("uvx", "greeter@1.0.0")), "")).mounts
