"""The back end `none`: no isolation, but a copy of the fixture to work on."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from functools import partial

from probeid_sandbox import clock, environment
from probeid_sandbox.backends.base import BaseSandbox, Streams, Wait, wait_for
from probeid_sandbox.backends.reaper import Reaper
from probeid_sandbox.discovery.command_files import CommandFiles
from probeid_sandbox.disk.disk import Disk, fixture_paths
from probeid_sandbox.interface import DATA, LaunchError


class UnisolatedSandbox(BaseSandbox):
    """Runs the command on the host, in a temporary copy of the fixture."""

    def _open(self) -> None:
        spec = self._spec
        if spec.image:
            raise LaunchError(f"The image {spec.image!r} needs an engine: use --sandbox docker or podman.")
        if spec.binds:
            raise LaunchError("A folder appears at another path only in a sandbox: use --sandbox bwrap.")
        clock.refuse_offset("the clock moves only in a sandbox: use --sandbox bwrap")
        required = CommandFiles.of(spec)
        self._reaper = Reaper(["/bin/sh", "-c", 'kill -s KILL -- "-$0"'], self._cleanup)
        self._root = root = self._reaper.folder
        fd = os.open(root, os.O_RDONLY)
        self._cleanup.callback(os.close, fd)
        self._disk = Disk(fd, fixture_paths(spec.files), spec.limits)
        self._cleanup.callback(self._disk.close)
        self.unwatched = ("network",) if self._disk.sees_reads else ("network", "decoys")
        self._command = [self._moved(word) for word in required.command]
        found = [str(program.parent) for program in required.programs.values()]
        self._env = {
            **environment.FIXED_VARIABLES,
            "HOME": f"{root}{environment.HOME}",
            "TMPDIR": f"{root}/tmp",
            "PATH": os.pathsep.join([*found, os.environ.get("PATH", os.defpath)]),
            **{name: self._moved(value) for name, value in required.env.items()},
        }

    def _moved(self, text: str) -> str:
        """Points /data and its aliases, wherever they begin a path in `text`, at the copy."""
        places = {**self._spec.aliases, DATA: DATA}
        names = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        start = r"(?:^|(?<=[\s=:,;\"'])|(?<=://)|(?<=:///))"
        return re.sub(rf"{start}({names})(?![\w.-])", lambda match: f"{self._root}{places[match[1]]}", text)

    def _spawn(self, streams: Streams) -> Wait:
        try:
            self._process = subprocess.Popen(
                self._command,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                cwd=f"{self._root}{DATA}",
                env=self._env,
                umask=0o022,
                start_new_session=True,
            )
        except OSError as error:
            raise LaunchError(f"Cannot start {self._command[0]!r}: {error.strerror}.") from error
        self._reaper.watch(str(self._process.pid))
        return partial(wait_for, self._process)

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies.
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._reaper.watch("")
