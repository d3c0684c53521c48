"""Process 1 of a sandbox's outer namespaces, run as a script. Starts and ends commands on request.

It exits when its socket closes, however its owner ended, and the kernel then kills all in the namespace.
It imports little, because every sandbox waits for it.
"""

import ctypes
import marshal
import os
import resource
import socket
import sys

MESSAGE_BYTES = 1 << 18
_SIGKILL = 9
_NO_SUID_DEV_ATIME = 0x2 | 0x4 | 0x400

Reply = tuple[object, list[int]]


def mount(_: list[int], path: str, options: str) -> Reply:
    """Mounts a tmpfs, and returns it open."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"tmpfs", path.encode(), b"tmpfs", ctypes.c_ulong(_NO_SUID_DEV_ATIME), options.encode()):
        raise OSError(ctypes.get_errno(), "cannot mount a tmpfs")
    return None, [os.open(path, os.O_RDONLY)]


def make_socket(_: list[int], family: int, kind: int, protocol: int, options: list[tuple[int, int]]) -> Reply:
    """A socket of this network namespace, with options that need privileges in it switched on."""
    made = socket.socket(family, kind, protocol)
    for level, option in options:
        made.setsockopt(level, option, 1)
    return None, [made.detach()]


def start(fds: list[int], command: list[str], limits: dict[int, int], user: int | None) -> Reply:
    """Runs a command with `fds` as its descriptors 0, 1, 2 and so on."""
    if child := os.fork():
        return child, []
    try:
        for number, fd in enumerate(fds):  # Each was received in order, above the number that it gets.
            os.dup2(fd, number)
        os.closerange(len(fds), 1024)
        for limit, most in limits.items():
            hard = resource.getrlimit(limit)[1]
            resource.setrlimit(limit, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)
        with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
            score.write("1000")  # If memory runs out, the kernel ends the command before anything else.
        if user is not None:
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)
        for ignored_by_python in (13, 25):  # SIGPIPE and SIGXFSZ
            ctypes.CDLL(None).signal(ignored_by_python, None)
        os.execve(command[0], command, {})
    except OSError as error:
        os.write(2, f"cannot start the sandbox: {error}\n".encode())
    finally:
        os._exit(126)


def poll(_: list[int], child: int) -> Reply:
    ended, status = os.waitpid(child, os.WNOHANG)
    code = os.waitstatus_to_exitcode(status)
    return (code if code >= 0 else 128 - code) if ended else None, []


def kill_all(_: list[int]) -> Reply:
    try:
        os.kill(-1, _SIGKILL)
        while True:
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        return None, []


def serve(owner: socket.socket) -> None:
    actions = {action.__name__: action for action in (mount, make_socket, start, poll, kill_all)}
    while True:
        request, received, _, _ = socket.recv_fds(owner, MESSAGE_BYTES, 8)
        if not request:
            return
        name, arguments = marshal.loads(request)
        try:
            value, fds = actions[name](received, *arguments)  # type: ignore[operator]
            socket.send_fds(owner, [marshal.dumps((None, value))], fds)
        except OSError as error:
            fds = []
            owner.send(marshal.dumps((str(error), None)))
        for fd in (*received, *fds):
            os.close(fd)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("The keeper signals every process that it can see, so it runs only as process 1.")
    os.umask(0o022)
    serve(socket.socket(fileno=0))
    os._exit(0)
