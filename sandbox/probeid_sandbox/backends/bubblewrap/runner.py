"""Turns a layout into a place where commands run."""

import os
import resource
import subprocess
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from probeid_sandbox.backends.base import Streams, Wait
from probeid_sandbox.backends.bubblewrap.namespaces import BWRAP, STAGE, Namespaces, unprivileged_user
from probeid_sandbox.backends.bubblewrap.seccomp import system_call_filter
from probeid_sandbox.environment import HOST_NAME, USER_ID
from probeid_sandbox.interface import Limits
from probeid_sandbox.layout import Layout, copy_for_all, is_closed
from probeid_sandbox.limits import LEAST_FILE_BYTES, OPEN_FILES


class Runner:
    """Runs commands on a layout with bubblewrap. After `mount`, `disk` holds the writable areas open."""

    def __init__(
        self,
        layout: Layout,
        limits: Limits,
        cleanup: ExitStack,
        *,
        network: bool,
        allowed_calls: Collection[str] = (),
    ) -> None:
        self._allowed_calls = allowed_calls
        self._layout, self._limits, writable = layout, limits, layout.writable
        self._cleanup = cleanup
        self._sources: dict[Path, str] = {}
        stages: dict[Path, str] = {}
        self._copied: dict[str, Path] = {}
        dropping = unprivileged_user() is not None
        is_shut_out = cache(lambda folder: dropping and any(map(is_closed, (folder, *folder.parents))))
        for number, (place, path) in enumerate(
            {**{path: path for path in layout.shown}, **layout.binds}.items()
        ):
            self._sources[place] = str(path)
            if dropping and is_closed(path):
                self._copied[f"copy{number}"] = path
                self._sources[place] = f"{STAGE}/made/copy{number}"
            elif path.is_relative_to("/dev") or is_shut_out(path.parent):
                top = path if is_closed(path.parent) or path.parent == Path("/dev") else path.parent
                stage = stages.setdefault(top, f"{STAGE}/{number}")  # One for all in a folder.
                self._sources[place] = str(stage / path.relative_to(top))
        staged = {stage: path for path, stage in stages.items()}
        if writable:
            staged[f"{STAGE}/writable"] = writable
        self.namespaces = Namespaces(staged, limits.memory_bytes, network=network, writable=writable)
        cleanup.callback(self.namespaces.close)

    def mount(self) -> None:
        """Waits for the namespaces, and mounts the disk and `layout.made`, which may grow until then."""
        inodes = max(1024, self._limits.disk_bytes // LEAST_FILE_BYTES)
        self.disk = self.namespaces.mount("disk", f"size={self._limits.disk_bytes},nr_inodes={inodes}")
        self._cleanup.callback(os.close, self.disk)
        made = self.namespaces.mount("made", "size=50%")
        self._cleanup.callback(os.close, made)
        self._made = Path(f"/proc/self/fd/{made}")
        for name, path in self._copied.items():
            copy_for_all(path, self._made / name)
        for number, (path, file) in enumerate(self._layout.made.items()):
            self._sources[path] = f"{STAGE}/made/{number}"
            self.made_file(path).write_bytes(file.data)
            self.made_file(path).chmod(0o755 if file.executable else 0o644)

    def made_file(self, path: Path) -> Path:
        """Where we can write to a file that is read-only inside."""
        return self._made / Path(self._sources[path]).name

    def spawn(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        folder: str,
        streams: Streams,
        *,
        lost_aliases: Collection[Path] = (),
        host_name: str = HOST_NAME,
    ) -> Wait:
        options = [
            *_isolation(),
            "--hostname",
            host_name,
            *self._file_system(lost_aliases),
            "--chdir",
            folder,
        ]
        for name, value in env.items():
            options += ["--setenv", name, value]
        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_CPU: self._limits.cpu_seconds,
            resource.RLIMIT_DATA: self._limits.memory_bytes,  # RLIMIT_AS would stop Node from starting.
            resource.RLIMIT_NOFILE: OPEN_FILES,
            resource.RLIMIT_NPROC: self._limits.processes,
        }
        with ExitStack() as files:
            fds = list(streams)
            if program := system_call_filter(self._allowed_calls):
                options += ["--seccomp", str(len(fds))]
                fds.append(_file_holding(program, files))
            # The options go through a file, as other users can read a command line and they hold secrets.
            argv = [BWRAP, "--args", str(len(fds)), "--", *command]
            fds.append(_file_holding(b"".join(os.fsencode(option) + b"\0" for option in options), files))
            child, _ = self.namespaces.ask("start", argv, limits, self.namespaces.user, fds=fds)
        return partial(self.namespaces.wait, child)

    def _file_system(self, lost_aliases: Collection[Path]) -> list[str]:
        layout = self._layout
        steps = {at: ["--bind", f"{STAGE}/disk{path}"] for at, path in layout.disk_mounts().items()}
        mount_parents = layout.mount_parents()
        steps |= {path: ["--tmpfs"] for path in mount_parents}
        steps |= {path: ["--symlink", target] for path, target in layout.links.items()}
        steps |= {path: ["--ro-bind", source] for path, source in self._sources.items()}
        for path, source in layout.aliases.items():
            steps[path] = (
                ["--symlink", source] if path in lost_aliases else ["--bind", f"{STAGE}/disk{source}"]
            )
        if layout.writable:
            steps[layout.writable] = ["--bind", f"{STAGE}/writable"]
        options = ["--proc", "/proc", "--dev", "/dev"]
        for path in sorted(steps):
            options += [*steps[path], str(path)]
        for sealed in (*mount_parents, "/proc", "/dev", "/"):
            options += ["--remount-ro", str(sealed)]
        return options


@cache
def _isolation() -> tuple[str, ...]:
    options = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    options += ["--uid", str(USER_ID), "--gid", str(USER_ID)]
    options += ["--cap-drop", "ALL", "--new-session", "--die-with-parent"]
    if b"--disable-userns" in subprocess.run(["bwrap", "--help"], capture_output=True).stdout:
        options.append("--disable-userns")  # In one of its own, the command could mount a disk of any size.
    return tuple(options)


def _file_holding(data: bytes, cleanup: ExitStack) -> int:
    file = cleanup.enter_context(os.fdopen(os.memfd_create("bwrap"), "w+b"))
    file.write(data)
    file.seek(0)
    return file.fileno()
