"""A stranger's package names a dependency outside the registry. A second loopback server stands there."""

import json
import shutil

import pytest

from probeid.errors import InstallError
from probeid.model.launch import Launch, Target
from probeid_workers.install import prepare
from tests.support.registry import registry as serve

TARBALL = "/npm/inner/-/inner-1.0.0.tgz"
REFUSED = "a dependency comes from outside the registry"


@pytest.fixture
def elsewhere():
    with serve() as served:
        served.publish_npm("inner", "1.0.0", {})
        served.publish_wheel("inner", "1.0", "")
        yield served


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with serve() as served:
        monkeypatch.setenv("PROBEID_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("npm_config_registry", f"{served.url}/npm/")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{served.url}/simple")
        yield served


def publish(registry, files=None, **manifest):
    registry.publish_npm("toy", "1.0.0", {"s.js": "", **(files or {})}, bin="s.js", **manifest)


def install(runner="npx", untrusted=True, **settings):
    return prepare(Target("toy", Launch((runner, "toy"), untrusted=untrusted, **settings), "")).packages


def test_a_url_is_fetched_for_the_users_own_launch_and_not_for_a_strangers(registry, elsewhere):
    publish(registry, dependencies={"inner": elsewhere.url + TARBALL})
    assert "inner" in install(untrusted=False) and TARBALL in elsewhere.requests
    elsewhere.requests.clear()
    with pytest.raises(InstallError, match=REFUSED):
        install()
    assert elsewhere.requests == []


@pytest.mark.parametrize("address", ["git+{}/inner.git", "file:/usr/lib"])
def test_git_and_folders_are_refused_even_where_scripts_are_allowed(registry, elsewhere, address):
    if address.startswith("git") and not shutil.which("git"):
        pytest.skip("git is not installed")
    publish(registry, dependencies={"inner": address.format(elsewhere.url)})
    with pytest.raises(InstallError, match=REFUSED):
        install(allow_scripts=True)
    assert elsewhere.requests == []


def test_a_url_in_the_packages_own_lock_file_is_not_fetched(registry, elsewhere):
    locked = {"node_modules/inner": {"version": "1.0.0", "resolved": elsewhere.url + TARBALL}}
    lock = json.dumps({"lockfileVersion": 3, "packages": {"": {"dependencies": {"inner": "1"}}, **locked}})
    publish(registry, {"npm-shrinkwrap.json": lock}, dependencies={"inner": "1"}, _hasShrinkwrap=True)
    with pytest.raises(InstallError, match=REFUSED):
        install()
    assert elsewhere.requests == []


def test_the_registry_itself_may_send_a_download_elsewhere(registry, elsewhere):
    publish(registry, dependencies={"inner": "1"})
    registry.publish_npm("inner", "1.0.0", {})
    registry.redirects[TARBALL] = elsewhere.url + TARBALL
    elsewhere.pages[TARBALL] = registry.pages[TARBALL]
    assert install() == {"toy": "1.0.0", "inner": "1.0.0"}
    assert elsewhere.requests == [TARBALL]


@pytest.mark.parametrize(
    "address", ["{}/files/inner-1.0-py3-none-any.whl", "git+{}/inner.git", "file:///usr/lib"]
)
def test_a_wheel_cannot_name_an_address(registry, elsewhere, address):
    registry.publish_wheel("toy", "1.0", "", requires=[f"inner @ {address.format(elsewhere.url)}"])
    with pytest.raises(InstallError, match=REFUSED):
        install("uvx")
    assert elsewhere.requests == []
