"""Moves a running command's wall clock, through a small preloaded library and a shared offset."""

import hashlib
import math
import os
import platform
import shutil
import struct
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from probeid_sandbox.atomic import replacing, write_new
from probeid_sandbox.interface import SandboxError
from probeid_sandbox.layout import Layout
from probeid_sandbox.own_folders import cache_folder

AHEAD_VARIABLE = "PROBEID_CLOCK_AHEAD_SECONDS"
OFFSET_FILE = Path("/opt/clock/offset")
_LIBRARY = "/opt/clock/clock.so"
_OFFSET = struct.Struct("qq")
_TIMERS_FOLLOW = struct.Struct("q")
_SOURCE = Path(__file__).with_name("clock.c")


class Clock:
    """Moves a sandbox's wall clock, counting from the offset that every sandbox starts with."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._start_seconds = seconds_ahead()
        self.move(0)

    def move(self, seconds: float, step: float = 0.0) -> None:
        os.pwrite(self._fd, _OFFSET.pack(round((self._start_seconds + seconds) * 1e9), round(step * 1e9)), 0)

    def include_timers(self) -> None:
        """From now on the monotonic clock is moved too. Call it before the command starts."""
        os.pwrite(self._fd, _TIMERS_FOLLOW.pack(1), _OFFSET.size)

    def close(self) -> None:
        os.close(self._fd)


def seconds_ahead() -> float:
    text = os.environ.get(AHEAD_VARIABLE) or "0"
    with suppress(ValueError):
        if math.fabs(float(text)) < 2**32:
            return float(text)
    raise SandboxError(f"{AHEAD_VARIABLE} is {text!r}: give a number of seconds.")


def add_clock(layout: Layout, movable: bool) -> bool:
    """Adds the library if it is wanted and can be had. It stays out of the environment, which tools echo."""
    library = _library() if movable or seconds_ahead() else None
    if library is None:
        refuse_offset("there is no working C compiler: install gcc")
        return False
    layout.add_files(
        {
            _LIBRARY: library,
            "/etc/ld.so.preload": _LIBRARY.encode(),
            str(OFFSET_FILE): bytes(_OFFSET.size + _TIMERS_FOLLOW.size),
        }
    )
    return True


def can_move() -> bool:
    return _library() is not None


def refuse_offset(reason: str) -> None:
    if seconds_ahead():
        raise SandboxError(f"{AHEAD_VARIABLE} is set, but {reason}, or unset it.")


@cache
def _library() -> bytes | None:
    build = hashlib.sha256(_SOURCE.read_bytes() + repr((platform.machine(), platform.libc_ver())).encode())
    cached = cache_folder() / f"clock-{build.hexdigest()[:16]}.so"
    with suppress(OSError):
        return cached.read_bytes()
    library = _compile()
    if library:
        with suppress(OSError):  # Without a cache it is merely compiled again.
            cached.parent.mkdir(parents=True, exist_ok=True)
            with replacing(cached) as pending:
                write_new(pending, library)
    return library


def _compile() -> bytes | None:
    compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    if compiler is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "clock.so")
        flags = ["-shared", "-fPIC", "-O2", f'-DOFFSET_FILE="{OFFSET_FILE}"']
        done = subprocess.run([compiler, *flags, "-o", output, _SOURCE, "-ldl"], capture_output=True)
        return output.read_bytes() if done.returncode == 0 else None
