"""Process 1 of a sandbox's outer namespaces, run as a script. Starts and ends commands on request.

It exits when its socket closes, however its owner ended, and the kernel then kills all in the namespace.
It imports little, because every sandbox waits for it.
"""

import ctypes
import marshal
import os
import resource
import select
import socket
import struct
import sys
import time

MESSAGE_BYTES = 1 << 17
_MEMORY_CHECK_SECONDS = 0.25
_SIGKILL = 9
_NO_SUID, _NO_DEV, _NO_EXEC, _NO_ATIME = 0x2, 0x4, 0x8, 0x400
_SET_FILTER, _NEW_LISTENER, _INSTRUCTION_BYTES = 1, 8, 8
_LIBC = ctypes.CDLL(None, use_errno=True)

Reply = tuple[int | None, list[int]]


def mount(_: list[int], path: str, options: str) -> Reply:
    """Mounts a tmpfs, and returns it open."""
    _mount(b"tmpfs", path, _NO_SUID | _NO_DEV | _NO_ATIME, options)
    return None, [os.open(path, os.O_RDONLY)]


def _mount(kind: bytes, path: str, flags: int, options: str = "") -> None:
    if _LIBC.mount(kind, path.encode(), kind, ctypes.c_ulong(flags), options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {kind.decode()}: {os.strerror(ctypes.get_errno())}")


def make_socket(_: list[int], family: int, kind: int, protocol: int) -> Reply:
    """A socket of this network namespace, or none if the kernel has no such family."""
    try:
        return None, [socket.socket(family, kind, protocol).detach()]
    except OSError as error:
        return error.errno, []


def add_filter(_: list[int], program: bytes, seccomp: int) -> Reply:
    """Every command inherits it. Returns its listener, if the kernel gives one."""
    steps = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION_BYTES, ctypes.addressof(steps))
    listener = _LIBC.syscall(seccomp, _SET_FILTER, _NEW_LISTENER, header)
    return None, [listener] * (listener >= 0)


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
            _LIBC.signal(ignored_by_python, None)
        os.execve(command[0], command, {})
    except OSError as error:
        os.write(2, f"cannot start the sandbox: {error}\n".encode())
    finally:
        os._exit(126)


def poll(_: list[int], child: int) -> Reply:
    ended, status = os.waitpid(child, os.WNOHANG)
    code = os.waitstatus_to_exitcode(status)
    return (code if code >= 0 else 128 - code) if ended else None, []


def end_children(_: list[int]) -> Reply:
    """Ends bubblewrap, then the inner process 1 that it leaves to us, and with that all the command began."""
    while children := [process for process in _processes() if _is_child(process)]:
        for child in children:
            os.kill(child, _SIGKILL)
            os.waitpid(child, 0)
    return None, []


def end_if_over(memory_bytes: int) -> None:
    """The kernel limits each process's private memory. This covers their sum, and what they share."""
    commands = [process for process in _processes() if not _is_child(process)]

    def held(file: str, *fields: bytes) -> int:
        return 1024 * sum(_proc_value(process, file, fields) for process in commands)

    # The first sum is cheap but counts a shared page for each holder. The second is exact.
    if held("status", b"RssAnon:", b"RssShmem:") > memory_bytes < held("smaps_rollup", b"Pss:"):
        for process in commands:
            try:  # noqa: SIM105
                os.kill(process, _SIGKILL)
            except ProcessLookupError:
                pass


def _processes() -> list[int]:
    """All others in this namespace. Each descends from a `start`."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]  # noqa: PTH208


def _is_child(process: int) -> bool:
    return _proc_value(process, "status", (b"PPid:",)) == 1


def _proc_value(process: int, file: str, fields: tuple[bytes, ...]) -> int:
    try:
        with open(f"/proc/{process}/{file}", "rb") as lines:  # noqa: PTH123
            return sum(int(line.split()[1]) for line in lines if line.startswith(fields))
    except OSError:
        return 0


def serve(owner: socket.socket, memory_bytes: int) -> None:
    actions = {one.__name__: one for one in (mount, make_socket, add_filter, start, poll, end_children)}
    next_check = 0.0
    while True:
        if time.monotonic() >= next_check:
            end_if_over(memory_bytes)
            next_check = time.monotonic() + _MEMORY_CHECK_SECONDS
        if not select.select([owner], [], [], _MEMORY_CHECK_SECONDS)[0]:
            continue
        request, received, _, _ = socket.recv_fds(owner, MESSAGE_BYTES, 8)
        if not request:
            return
        name, arguments = marshal.loads(request)
        try:
            value, fds = actions[name](received, *arguments)
            socket.send_fds(owner, [marshal.dumps((None, value))], fds)
        except OSError as error:
            fds = []
            owner.send(marshal.dumps((str(error), None)))
        for fd in (*received, *fds):
            os.close(fd)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This script runs only as process 1 of a namespace of its own.")
    os.umask(0o022)
    # bubblewrap would cover parts of it, and the kernel then refuses the inner namespace a /proc of its own.
    _mount(b"proc", "/proc", _NO_SUID | _NO_DEV | _NO_EXEC)
    serve(socket.socket(fileno=0), int(sys.argv[1]))
    os._exit(0)
