"""Each hog here stops by itself a little past the limit that it tests."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from probeid_sandbox.interface import SandboxError
from tests.support.processes import PATIENCE_SECONDS, eventually, processes_naming
from tests.support.sandboxes import LIMITS, MIB, PYTHON, Guest

KILLED = 128 + signal.SIGKILL
FORK = """
    def sleepers(count, prepare=lambda: None):
        for _ in range(count):
            if not os.fork():
                held = prepare()
                time.sleep(100)
                os._exit(0)
"""
STUBBORN = f"""{FORK}
    import signal
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sleepers(3, os.setsid)
"""


@pytest.fixture
def marker():
    return os.urandom(8).hex()


def marked(marker, **settings):
    return Guest(python=(PYTHON, "-S", "-X", marker), **settings)


def test_one_process_cannot_pass_the_memory_limit():
    with Guest(limits={"memory_bytes": 64 * MIB}) as guest:
        assert guest("len(bytearray(8 << 20))") == 8 * MIB
        assert guest("len(bytearray(80 << 20))") == "MemoryError"


@pytest.mark.parametrize(
    "hog",
    [
        "sleepers(4, lambda: b'x' * (24 << 20))",
        "import ctypes; ctypes.CDLL(None).prctl(4, 0); sleepers(4, lambda: b'x' * (24 << 20))",
        "import mmap; shared = mmap.mmap(-1, 80 << 20); [shared.write(b'x' * (1 << 20)) for _ in range(80)]",
    ],
    ids=["in several processes", "in undumpable ones", "in a shared map"],
)
def test_memory_held_otherwise_ends_the_command(hog):
    with Guest(limits={"memory_bytes": 64 * MIB}) as guest:
        guest(FORK)
        guest.send(hog)
        assert guest.process.exit_code(PATIENCE_SECONDS) == KILLED
        guest.restart()
        assert guest("1") == 1


def test_memory_shared_by_forks_counts_once():
    with Guest(limits={"memory_bytes": 64 * MIB}) as guest:
        guest(FORK)
        assert guest("held = b'x' * (20 << 20); sleepers(4); time.sleep(0.8); 1") == 1


def test_forks_stop_at_the_limit_of_their_own_sandbox(marker):
    with marked(marker) as guest, Guest() as neighbour:
        guest(FORK)
        assert guest("sleepers(200)") == "EAGAIN"
        assert LIMITS.processes // 2 < len(processes_naming(marker)) <= LIMITS.processes
        neighbour(FORK)
        assert neighbour("sleepers(10)") is None
    assert not processes_naming(marker)


def test_all_writable_folders_share_one_disk_which_a_restore_frees():
    fill = "with open({!r}, 'wb') as file: file.write(b'x' * (9 << 20))"
    with Guest() as guest:
        assert guest(fill.format("/data/a")) is None
        for folder in ("/tmp", "/home/user", "/dev/shm"):
            assert guest(fill.format(f"{folder}/b")) == "ENOSPC"
        guest.sandbox.restore()
        assert guest(fill.format("/tmp/b")) is None


def test_empty_files_are_limited_too():
    with Guest(limits={"disk_bytes": MIB}) as guest:
        assert guest("for n in range(1500): open(str(n), 'w').close()") == "ENOSPC"


def test_processor_time_is_limited():
    with Guest(limits={"cpu_seconds": 1}) as guest:
        guest.send("while time.process_time() < 3: pass")
        assert guest.process.exit_code(PATIENCE_SECONDS) == KILLED


@pytest.mark.parametrize("ending", ["close", "wipe", "start"])
def test_no_process_outlives_an_ending(marker, ending):
    with marked(marker) as guest:
        guest(STUBBORN)
        before = set(processes_naming(marker))
        assert len(before) >= 4
        getattr(guest.sandbox, ending)()
        assert before.isdisjoint(processes_naming(marker))
        assert guest.process.exit_code() == KILLED


def test_no_process_outlives_an_ending_that_comes_at_once(marker):
    with marked(marker) as guest:
        for _ in range(20):
            guest.restart()
        guest.sandbox.wipe()
        assert not processes_naming(marker)


def test_children_end_with_a_command_that_exits(marker):
    with marked(marker) as guest:
        guest(STUBBORN)
        guest.send("os._exit(7)")
        assert guest.process.exit_code(PATIENCE_SECONDS) == 7
        eventually(lambda: not processes_naming(marker))


@pytest.mark.parametrize("backend", ["bwrap", "none"])
def test_no_process_outlives_a_killed_owner(marker, backend):
    script = (
        "import os, sys; from tests.support.sandboxes import *\n"
        f"guest = Guest({backend!r}, python=(PYTHON, '-S', '-X', os.environ['MARKER']))\n"
        f"guest({(STUBBORN if backend == 'bwrap' else STUBBORN.replace(', os.setsid', ''))!r})\n"
        "print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {**os.environ, "MARKER": marker}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[3], env=env, **pipes
    ) as owner:
        owner.stdout.readline()
        assert len(processes_naming(marker)) >= 4
        owner.kill()
    eventually(lambda: not processes_naming(marker))


def test_a_sandbox_outlives_the_thread_that_opened_it():
    opened = []
    thread = threading.Thread(target=lambda: opened.append(Guest()))
    thread.start()
    thread.join()
    with opened[0] as guest:
        assert guest("time.sleep(0.1); 1") == 1


def test_closing_frees_every_descriptor_and_thread():
    def held():
        return len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    before = held()
    with Guest(movable_clock=True) as guest:
        guest.restart()
        assert guest("import socket; socket.create_connection(('example.invalid', 80)).send(b'G')") == 1
    guest.sandbox.close()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    with pytest.raises(SandboxError, match="closed"):
        guest.sandbox.start()
