"""Bad input gets one clear line and the documented exit code, and leaves the store as it was."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from probeid import limits
from tests.support.command import PROBEID, PYTHON, Workspace
from tests.support.fleet import redis_server
from tests.support.processes import eventually, processes_naming
from tests.support.toy import toy

pytestmark = pytest.mark.xdist_group("bad input")

ADDER = """
@tool
def add(a: int, b: int):
    return a + b
"""
EXITS = [PYTHON, "-S", "-c", "raise SystemExit('no licence file')"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Workspace(tmp_path_factory.mktemp("project"))
    project.run("admit", "adder", "--probes", "24", "--", *toy(tmp_path_factory.mktemp("toy"), ADDER))
    return project


@pytest.fixture(autouse=True)
def store_stays_as_it_was(project):
    before = project.stored()
    yield
    assert project.stored() == before


@pytest.mark.parametrize(
    ("args", "code", "named"),
    [
        (["admit", "new", "--", "no-such-program"], 4, "no-such-program"),
        (["admit", "../new", "--", "true"], 2, "path separator"),
        (["admit", "adder", "--", "true"], 2, "--replace"),
        (["admit", "one", "two", "--", "true"], 2, "exactly one NAME"),
        (["admit", "new", "node", "server.js"], 2, "put -- before it"),
        (["admit", "new", "--within", "output.price", "--", "true"], 2, "=AMOUNT"),
        (["verify", "unknown"], 2, "no bank named 'unknown'"),
        (["verify", "a/b"], 2, "path separator"),
        (["verify", "adder", "--tool", "subtract"], 2, "no tool 'subtract'; it has add"),
        (["verify", "adder", "--delta", "2"], 2, "--delta"),
        (["select", "adder"], 2, "--config"),
        (["show", "unknown"], 2, "it has adder"),
    ],
)
def test_one_line_names_the_cause(project, args, code, named):
    (line,) = project.run(*args, code=code).stderr.splitlines()
    assert named in line


@pytest.mark.parametrize("command", [["admit", "new"], ["verify", "adder"]])
def test_a_server_that_exits_at_once_shows_its_stderr(project, command):
    done = project.run(*command, "--", *EXITS, code=4)
    assert "no licence file" in done.stdout + done.stderr
    (server,) = project.json(*command, "--", *EXITS, code=4)["servers"]
    assert (server["verdict"], server["cause"]) == ("error", "failed to start")


def test_select_among_servers_that_do_not_start_could_not_run(project):
    assert project.json("select", "adder", "--config", project.config(one=EXITS), code=4)["selected"] is None


def test_an_unreachable_broker(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{unused.getsockname()[1]}"
        (line,) = project.run("verify", "adder", "--broker", url, code=4).stderr.splitlines()
    assert "broker" in line
    assert project.json("admit", "new", "--broker", url, "--", "true", code=4)["verdict"] == "error"


def test_a_broker_with_no_worker(project, tmp_path):
    with redis_server(tmp_path) as url:
        (line,) = project.run("verify", "adder", "--broker", url, code=4).stderr.splitlines()
    assert "probeid worker" in line


def test_an_untrusted_bank_still_gives_a_script_its_json(project, tmp_path):
    report = Workspace(tmp_path).json("verify", "adder", "--store", project.folder / "store", code=5)
    assert (report["verdict"], report["servers"][0]["cause"]) == ("error", "bank not trusted")


@pytest.mark.parametrize(("size", "named"), [(2000, "cut short"), (1 << 40, "larger than any bank")])
def test_a_bank_of_the_wrong_size_is_not_trusted(project, tmp_path, size, named):
    store = shutil.copytree(project.folder / "store", tmp_path / "store")
    os.truncate(store / "banks" / "adder.bank", size)
    (line,) = project.run("verify", "adder", "--store", store, code=5).stderr.splitlines()
    assert named in line


def test_an_oversized_fixture_is_refused_before_the_server_starts(project, tmp_path):
    with (tmp_path / "holes").open("w") as file:
        file.truncate(limits.FIXTURE_BYTES + 1)
    (line,) = project.run("admit", "new", "--fixture", tmp_path, "--", *EXITS, code=2).stderr.splitlines()
    assert "smaller sample" in line


ON_A_FULL_DISK = """
cp -r "$1/store" "$1/home" . && echo earlier > run.html && head -c 1M /dev/zero > filler 2> /dev/null
"$0" verify adder --depth 0 > /dev/null; echo "verify $?"
"$0" verify adder --depth 0 --report html=run.html > /dev/null; echo "report $? $(cat run.html)"
"$0" waive adder add --reason testing > /dev/null; echo "waive $?"
diff -r "$1/store/banks" store/banks && diff -r "$1/home" home && echo unchanged
rm filler; "$0" verify adder --depth 0 2>&1 > /dev/null && echo recovered
"""


def test_a_full_disk_costs_no_verdict_and_no_bank(project, tmp_path):
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(limits.MIB), "--tmpfs", tmp_path]
    done = subprocess.run(
        [*small, "--chdir", tmp_path, "sh", "-c", ON_A_FULL_DISK, PROBEID, project.folder],
        env=Workspace(tmp_path).env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == [
        "verify 0",
        "report 4 earlier",
        "waive 4",
        "unchanged",
        "recovered",
    ], done.stderr
    for warning in (
        "`probeid history` will not show",
        "run was not saved",
        "rollback of the bank",
        "write run.html",
    ):
        assert warning in done.stderr
    assert f"probeid: cannot write to {tmp_path}/store: No space left on device" in done.stderr


@pytest.mark.parametrize("command", [["admit", "new"], ["verify", "adder"]])
def test_ctrl_c_leaves_no_process(project, tmp_path, command):
    server = toy(tmp_path, "import time\ntime.sleep(120)")
    run = subprocess.Popen(
        [PROBEID, *command, "--", *server],
        env=project.env,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    eventually(lambda: set(processes_naming(server[-1])) - {run.pid}, "the server to start")
    run.send_signal(signal.SIGINT)
    assert run.communicate()[1].strip() == "probeid: interrupted"
    assert run.returncode == 130
    eventually(lambda: not processes_naming(server[-1]), "the server to end")


def test_a_report_that_cannot_be_written_does_not_hide_a_refusal(project, tmp_path):
    emptied = toy(tmp_path, "")
    own = Workspace(shutil.copytree(project.folder, tmp_path / "project"))
    done = own.run("verify", "adder", "--report", "json=/dev/full", "--", *emptied, code=1)
    assert "cannot write /dev/full: No space left on device" in done.stderr
