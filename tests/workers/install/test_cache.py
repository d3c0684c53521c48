"""What is pruned from the cache, and whose fault a failed install was."""

import os
import socket
import time

import pytest

from probeid import limits
from probeid.bank import fixture
from probeid.errors import CouldNotRunError, UsageError
from probeid.model.launch import Launch, Target
from probeid_workers.install import prepare, pruning
from probeid_workers.install.cache import key_of
from probeid_workers.install.own_failures import raise_if_own
from probeid_workers.server import ObservedServer
from tests.support.packages import greeter_registry, publish_words

EMPTY = fixture.pack({})


def greeter(runner):
    return Target("greeter", Launch((runner, "greeter")), fixture.digest(EMPTY))


def test_the_least_recently_used_goes_first_and_what_is_in_use_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBEID_CACHE", str(tmp_path))
    monkeypatch.setattr(limits, "CACHE_FREE_BYTES", 0)
    names = ["installs/running", "builds/running", "builds/oldest", "installs/old", "installs/newer"]
    paths = [tmp_path / name for name in (*names, "installs/just-used")]
    items = [path.with_name(key_of(path.name)) for path in paths]
    for item, hours in zip(items, (5, 4, 3, 2, 1, 0), strict=True):
        item.mkdir(parents=True)
        (item / "file").write_bytes(os.urandom(limits.MIB))
        for path in (
            item,
            *[item.with_suffix(".lock")] * (item != items[3]),
        ):  # An earlier release's has none.
            path.touch()
            os.utime(path, (time.time() - 3600 * hours,) * 2)
    (tmp_path / "pins").mkdir()
    (tmp_path / "pins" / key_of("old")).symlink_to(items[3])

    def left_at(mebibytes):
        monkeypatch.setenv("PROBEID_CACHE_GIB", str(mebibytes / 1024))
        pruning.prune()
        return [item for item in items if item.exists()]

    with pruning.in_use(items[0]), pruning.in_use(items[1], alone=True):
        assert left_at(7) == items
        assert left_at(4.5) == [*items[:2], *items[4:]]
        assert left_at(0) == [*items[:2], items[5]]
    assert not any((tmp_path / "pins").iterdir())
    assert {path.stem for path in (tmp_path / "installs").iterdir()} == {items[0].name, items[5].name}
    with pytest.raises(UsageError, match="PROBEID_CACHE_GIB"):
        left_at(-1)


def test_other_peoples_files_in_a_shared_folder_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBEID_CACHE", str(tmp_path))
    monkeypatch.setenv("PROBEID_CACHE_GIB", "0")
    monkeypatch.setattr(limits, "CACHE_RECENT_SECONDS", -1)
    theirs = {tmp_path / name for name in ("builds/site", "bundles/app.mcpb", "installs/.removed-notes")}
    for file in (*theirs, tmp_path / "bundles" / f"{'0' * 64}.mcpb"):
        file.parent.mkdir(exist_ok=True)
        file.write_text("content")
    pruning.prune()
    assert set(tmp_path.glob("*/*")) == theirs


def test_a_running_server_keeps_its_install_and_a_pruned_one_comes_back_the_same(tmp_path, monkeypatch):
    with greeter_registry(tmp_path, monkeypatch) as index:
        with ObservedServer(greeter("uvx"), EMPTY, {}) as server:
            server.start()
            before = prepare(greeter("uvx"))
            monkeypatch.setenv("PROBEID_CACHE_GIB", "0")
            monkeypatch.setattr(limits, "CACHE_RECENT_SECONDS", -1)
            pruning.prune()
            assert not any((tmp_path / "cache" / "builds").iterdir())
            assert before.install.is_dir()
            assert server.call("say", {"n": 1}, 60).output["content"][0]["text"] == "hello 1"
        pruning.prune()
        assert not any((tmp_path / "cache" / "installs").iterdir())
        monkeypatch.setattr(limits, "CACHE_RECENT_SECONDS", 600)
        publish_words(index, "1.1.0")
        assert prepare(greeter("uvx")) == before and before.install.is_dir()


@pytest.mark.parametrize("runner", ["npx", "uvx"])
def test_a_registry_that_is_down_is_named_and_is_not_the_packages_fault(tmp_path, monkeypatch, runner):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        for name, value in {
            "PROBEID_CACHE": str(tmp_path),
            "npm_config_registry": f"http://{host}",
            "npm_config_fetch_retries": "0",
            "UV_DEFAULT_INDEX": f"http://{host}",
            "UV_HTTP_RETRIES": "0",
        }.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(CouldNotRunError, match=host) as caught:
            prepare(greeter(runner))
    assert caught.value.cause == "could not run"


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("npm error code ENOSPC\nnpm error syscall write", "make room"),
        (
            "npm error code E503\nnpm error 503 - GET https://me:pw@npm.example.invalid/x",
            "from npm.example.invalid",
        ),
        ("error: Failed to write\n  Caused by: No space left on device (os error 28)", "make room"),
        (
            "error: Failed to fetch\n  cause: HTTP status server error (502 Bad Gateway)"
            " for url (https://example.invalid/x)",
            "from example.invalid",
        ),
    ],
)
def test_our_own_failure_names_its_place(tmp_path, monkeypatch, output, said):
    monkeypatch.setattr(limits, "CACHE_FREE_BYTES", 1 << 62)
    with pytest.raises(CouldNotRunError, match=said):
        raise_if_own(output, tmp_path)


@pytest.mark.parametrize(
    "output",
    [
        "npm error code E404\nnpm error 404 Not Found - GET https://npm.example.invalid/ENOSPC",
        "npm error code 1\nnpm error command failed\nnpm error code ENOSPC",
        "The build backend returned an error\n[stderr]\nNo space left on device (os error 28)",
        "npm error code ENOSPC",  # The disk has room.
        "the end of a long line\nnpm error code E503",
        "the end of a long line\nerror: error decoding response body",
        "error: Failed to parse metadata\n  cause: Invalid version: error decoding response body",
        "error: No solution found\n  cause: x was yanked (reason: \n  cause: error decoding response body)",
    ],
)
def test_a_package_cannot_pass_its_failure_off_as_ours(tmp_path, monkeypatch, output):
    monkeypatch.setattr(limits, "CACHE_FREE_BYTES", 0)
    assert raise_if_own(output, tmp_path) is None
