"""A sandbox that fails says nothing of the server in it."""

import os
import shutil
from functools import partial

import pytest

from probeid.errors import CouldNotRunError, StartError
from probeid.model.calls import Call
from probeid_sandbox.backends.bubblewrap.sandbox import BubblewrapSandbox
from probeid_sandbox.backends.choice import obstacle_to
from probeid_sandbox.interface import SandboxError
from probeid_workers.admission.profiles import coverage, portability
from tests.support.admitted import Admitted
from tests.support.serving import serving, text_of
from tests.support.toy import toy

SOURCE = """
@tool
def hello():
    return "hello"

@tool
def double(n: int):
    return 2 * n
"""
sandboxed = partial(serving, sandbox="bwrap")


@pytest.fixture
def fail_setups(tmp_path, monkeypatch):
    """Makes bubblewrap fail to set up its next outer namespaces, as it does when a mount goes away."""
    assert obstacle_to("bwrap") is None
    left, program = tmp_path / "left", tmp_path / "bin/bwrap"
    program.parent.mkdir()
    program.write_text(f"""#!/bin/sh
case "$*" in *--as-pid-1*)
    read left < {left}
    echo $((left - 1)) > {left}
    [ $left -le 0 ] || {{ echo "bwrap: a mount is gone" >&2; exit 1; }}
esac
exec {shutil.which("bwrap")} "$@"
""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return lambda times: left.write_text(f"{times}\n")


def test_namespaces_that_fail_by_chance_are_set_up_again(tmp_path, fail_setups):
    fail_setups(2)
    with sandboxed(toy(tmp_path, SOURCE)) as server:
        assert text_of(server.call("hello", {}, 5)) == "hello"


def test_namespaces_that_keep_failing_are_our_fault(tmp_path, fail_setups):
    fail_setups(99)
    with (
        sandboxed(toy(tmp_path, SOURCE)) as server,
        pytest.raises(CouldNotRunError, match="is gone") as caught,
    ):
        server.start()
    assert caught.value.cause == "could not run"


def test_a_sandbox_that_fails_at_a_restart_is_no_crash_of_the_server(tmp_path, monkeypatch):
    def fail(*_):
        raise SandboxError("out of processes")

    with sandboxed(toy(tmp_path, SOURCE)) as server:
        server.call("hello", {}, 5)
        monkeypatch.setattr(BubblewrapSandbox, "_spawn", fail)
        with pytest.raises(CouldNotRunError, match="out of processes"):
            server.run([Call("hello", {})], "restart", 5)


def test_a_command_that_is_missing_is_the_servers_fault():
    with sandboxed(["no-such-program"]) as server, pytest.raises(StartError, match="Command not found"):
        server.start()


def test_a_sandbox_that_fails_in_an_optional_step_costs_no_recording(tmp_path, monkeypatch):
    failed = []

    def fail(*_):
        failed.append(True)
        raise CouldNotRunError("Out of inotify instances")

    monkeypatch.setattr(coverage, "_branches", fail)
    monkeypatch.setattr(portability, "ObservedServer", fail)
    recording = Admitted(tmp_path, SOURCE, probes=8).recording
    assert len(failed) == 2
    assert recording.entries and "sandbox" in recording.coverage.reason
