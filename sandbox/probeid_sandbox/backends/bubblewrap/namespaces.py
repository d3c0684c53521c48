"""The outer namespaces of one sandbox, and our end of the socket to their init process."""

import json
import marshal
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from probeid_sandbox.backends.bubblewrap import init_process
from probeid_sandbox.environment import NOBODY
from probeid_sandbox.interface import LaunchError, SandboxError

STAGE = "/dev/stage"  # Inside the outer namespace's own /dev, so that it hides nothing of the host.
BWRAP = f"{STAGE}/bwrap"
_POLL_SECONDS = 0.005
_SETUP_RETRIES = 3  # bubblewrap fails if one of the host's mounts goes away while it copies them.


def unprivileged_user() -> int | None:
    """Whom root runs commands as. Left as root, they could write to /proc/sys and ignore process limits."""
    if os.geteuid() == 0 and any(start <= NOBODY < start + count for start, count in _id_ranges("uid_map")):
        return NOBODY
    return None


class Namespaces:
    """The namespaces that last as long as a sandbox, driven through their init process.

    `staged` maps places under STAGE to host paths, for a user who could not reach them otherwise.
    """

    def __init__(
        self, staged: Mapping[str, Path], memory_bytes: int, *, network: bool, writable: Path | None = None
    ) -> None:
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise SandboxError("bubblewrap is not installed: run `sudo apt install bubblewrap`.")
        self.user = unprivileged_user()
        self._lock = threading.Lock()
        command = [bwrap, "--unshare-user", "--unshare-pid", "--as-pid-1", "--cap-add", "ALL"]
        command += ["--uid", "0", "--gid", "0", *([] if network else ["--unshare-net"])]
        command += ["--dev-bind", "/", "/", "--dev", "/dev", "--chdir", "/"]
        command += ["--dir", f"{STAGE}/disk", "--dir", f"{STAGE}/made", "--ro-bind", bwrap, BWRAP]
        for place, source in staged.items():
            command += ["--bind" if source == writable else "--ro-bind", str(source), place]
        self._command = command
        self._script = [
            os.path.realpath(sys.executable),
            "-I",
            "-S",
            init_process.__file__,
            str(memory_bytes),
        ]
        self._retries = _SETUP_RETRIES
        self._launch()

    def _launch(self) -> None:
        """bubblewrap maps one user. Root needs two, so it writes the maps itself while bubblewrap waits."""
        self._socket, line = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        ours, theirs = socket.socketpair()
        with line, ours, theirs, theirs.dup() as info:
            waiting = ["--userns-block-fd", str(theirs.fileno()), "--info-fd", str(info.fileno())]
            self._process = subprocess.Popen(
                [*self._command, *([] if self.user is None else waiting), *self._script],
                stdin=line.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=() if self.user is None else (theirs.fileno(), info.fileno()),
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
            theirs.close()
            info.close()
            if self.user is not None:
                with suppress(OSError):  # bubblewrap then fails, and the first request reports why.
                    _map_every_user(ours)

    def ask(self, action: str, *arguments: Any, fds: Sequence[int] = ()) -> tuple[Any, list[int]]:
        request = marshal.dumps((action, arguments))
        if len(request) > init_process.MESSAGE_BYTES:
            raise LaunchError("The command line is too long: put its data in a file.")
        with self._lock:
            # Only the first request may be repeated: after it, the namespaces hold something to lose.
            retries, self._retries = self._retries, 0
            reply, received = self._exchange(request, fds)
            while not reply:
                said = self._end()
                if not (said and retries):
                    raise SandboxError(f"bubblewrap failed: {said or 'it was ended'}. Run `probeid doctor`.")
                retries -= 1
                self._launch()
                reply, received = self._exchange(request, fds)
        for fd in received:
            os.set_inheritable(fd, False)
        error, value = marshal.loads(reply)
        if error:
            raise SandboxError(f"The sandbox failed: {error}. Run `probeid doctor`.")
        return value, received

    def _exchange(self, request: bytes, fds: Sequence[int]) -> tuple[bytes, list[int]]:
        try:
            socket.send_fds(self._socket, [request], fds)
            return socket.recv_fds(self._socket, 4096, 1)[:2]
        except OSError:
            return b"", []
        except BaseException:  # Interrupted, so the next reply would be this request's.
            self._socket.shutdown(socket.SHUT_RDWR)
            raise

    def mount(self, name: str, options: str) -> int:
        return self.ask("mount", f"{STAGE}/{name}", f"mode=755,{options}")[1][0]

    def make_socket(self, family: int, kind: int, protocol: int) -> socket.socket:
        error, fds = self.ask("make_socket", int(family), int(kind), int(protocol))
        if error:
            raise OSError(error, os.strerror(error))
        return socket.socket(family, kind, protocol, fileno=fds[0])

    def wait(self, child: int, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        try:
            while (code := self.ask("poll", child)[0]) is None and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        except SandboxError:
            return 128 + 9  # It was killed with everything else in the namespace.
        return None if code is None else int(code)

    def close(self) -> None:
        with self._lock:
            self._end()

    def _end(self) -> str:
        """Ends everything in the namespaces, and returns bubblewrap's last line of errors."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        if self._process.returncode is not None:
            return ""
        lines = self._process.communicate()[1].decode(errors="replace").strip().splitlines()
        return lines[-1].rstrip(".") if lines else ""


def _map_every_user(bubblewrap: socket.socket) -> None:
    info = b""
    while not info.rstrip().endswith(b"}"):
        if not (chunk := bubblewrap.recv(4096)):
            return
        info += chunk
    for name in ("uid_map", "gid_map"):
        ranges = "".join(f"{start} {start} {count}\n" for start, count in _id_ranges(name))
        Path(f"/proc/{json.loads(info)['child-pid']}/{name}").write_text(ranges)
    bubblewrap.send(b"\n")


def _id_ranges(name: str) -> list[tuple[int, int]]:
    rows = (line.split() for line in Path("/proc/self", name).read_text().splitlines())
    return [(int(start), int(count)) for start, _, count in rows]
