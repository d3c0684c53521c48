"""A worker that shares no network and no folder with the orchestrator, only a cable to Redis."""

import ctypes
import os
import select
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import fleet
from tests.support.command import Workspace, tools_of
from tests.support.toy import toy

CLONE_NEWNET = 0x40000000
SERVER = """
@tool
def lookup(n: int):
    return f"{n}: " + open("/data/note.txt").read() + "".join(sys.argv[1:])
"""


def enter_new_network():
    """Moves the calling thread alone, and so whatever it starts."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return socket.create_server(("127.0.0.1", 6379))


def carry(listener, port):
    def pump(one, other):
        with one, other, suppress(OSError):
            while data := (source := select.select([one, other], [], [])[0][0]).recv(65536):
                (other if source is one else one).sendall(data)

    with suppress(OSError):
        while True:
            ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=pump, args=ends, daemon=True).start()


@pytest.mark.skipif(os.geteuid() != 0, reason="making namespaces for a whole worker needs root")
def test_admit_and_verify_on_a_worker_that_shares_nothing(tmp_path, tmp_path_factory):
    workspace, hidden = Workspace(tmp_path), tmp_path_factory.getbasetemp()
    python = toy(tmp_path, SERVER, "fixture")[:-1]
    (tmp_path / "fixture" / "note.txt").write_text("sent by digest")
    without_our_folders = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]

    with fleet.redis_server(tmp_path) as url, ThreadPoolExecutor(1) as elsewhere:
        listener = elsewhere.submit(enter_new_network).result()
        threading.Thread(target=carry, args=(listener, urlsplit(url).port), daemon=True).start()
        arguments = ("redis://127.0.0.1:6379", "--admit", "--concurrency", 1)
        with (
            listener,
            elsewhere.submit(fleet.worker, *arguments, prefix=without_our_folders).result() as worker,
        ):
            assert Path(f"/proc/{worker.pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
            assert not list(Path(f"/proc/{worker.pid}/root{hidden}").iterdir())

            launch = ("--", *python, "/data/server.py")
            workspace.run("admit", "notes", "--broker", url, "--probes", 12, "--fixture", "fixture", *launch)
            assert workspace.json("verify", "notes", "--broker", url)["verdict"] == "accepted"
            refused = workspace.json("verify", "notes", "--broker", url, *launch, "changed", code=1)
    assert "sent by digest" in str(tools_of(refused)["lookup"]["evidence"][0]["expected"])
