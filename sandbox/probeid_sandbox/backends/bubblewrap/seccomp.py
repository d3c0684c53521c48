"""Refuses the system calls that reach past namespaces and limits, and reports those that run a program."""

import errno
import platform
import re
import socket
from collections.abc import Collection

from probeid_sandbox import bpf

_MACHINES = ("x86_64", "aarch64")  # Each tuple below has a number for each of these.
_ARCHITECTURE = (0xC000003E, 0xC00000B7)
_SOCKET = (41, 198)
_SECCOMP, _EXECVE, _EXECVEAT = (317, 277), (59, 221), (322, 281)
_REFUSED = {
    # The caller's keyring, with tickets and disk keys, is inherited through every namespace.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Memory held this way belongs to no process, and so counts against no limit.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    # Common ways into the kernel's faults. io_uring would also open sockets past this filter.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}
# Some other families, such as vsock, lead out of a network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
_NUMBER_AT, _ARCHITECTURE_AT, _FIRST_ARGUMENT_AT = 0, 4, 16
_FIRST_X32_NUMBER = 0x40000000
_ALLOW, _FAIL, _NOTIFY = 0x7FFF0000, 0x00050000, 0x7FC00000
_FIRST_KERNEL_THAT_LETS_CALLS_GO_ON = (5, 5)


def system_call_filter(allowed: Collection[str] = ()) -> bytes | None:
    """None on a processor whose numbers are not listed. Refused calls look absent, so libraries fall back."""
    if platform.machine() not in _MACHINES:
        return None
    machine, absent = _MACHINES.index(platform.machine()), _FAIL | errno.ENOSYS
    refused = [numbers[machine] for name, numbers in _REFUSED.items() if name not in allowed]
    steps = [
        bpf.instruction(bpf.LOAD_WORD, _ARCHITECTURE_AT),
        bpf.instruction(bpf.IF_EQUAL, _ARCHITECTURE[machine], skip_if_so=1),
        bpf.instruction(bpf.RETURN, absent),
        bpf.instruction(bpf.LOAD_WORD, _NUMBER_AT),
        bpf.return_if(bpf.IF_AT_LEAST, _FIRST_X32_NUMBER, absent),
        *(bpf.return_if(bpf.IF_EQUAL, number, absent) for number in refused),
        bpf.instruction(bpf.IF_EQUAL, _SOCKET[machine], skip_if_so=1),
        bpf.instruction(bpf.RETURN, _ALLOW),
        bpf.instruction(bpf.LOAD_WORD, _FIRST_ARGUMENT_AT),
        *(bpf.return_if(bpf.IF_EQUAL, family, _ALLOW) for family in _FAMILIES),
        bpf.instruction(bpf.RETURN, _FAIL | errno.EAFNOSUPPORT),
    ]
    return b"".join(steps)


def program_filter() -> tuple[bytes, int] | None:
    """With the number of the call that installs it. None where programs cannot be watched."""
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if platform.machine() not in _MACHINES or kernel < _FIRST_KERNEL_THAT_LETS_CALLS_GO_ON:
        return None
    machine = _MACHINES.index(platform.machine())
    steps = [
        bpf.instruction(bpf.LOAD_WORD, _NUMBER_AT),  # The other filter refuses other architectures.
        *(bpf.return_if(bpf.IF_EQUAL, numbers[machine], _NOTIFY) for numbers in (_EXECVE, _EXECVEAT)),
        bpf.instruction(bpf.RETURN, _ALLOW),
    ]
    return b"".join(steps), _SECCOMP[machine]


def path_argument(call: int) -> int:
    """Which argument names the program, in a call that `program_filter` reports."""
    return int(call in _EXECVEAT)
