"""Turns a layout into a place where commands run, each in a container of its own."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from probeid_sandbox.backends.base import Streams, Wait, wait_for
from probeid_sandbox.backends.containers.engine import Engine
from probeid_sandbox.backends.reaper import Reaper
from probeid_sandbox.disk.quota import watch_quota
from probeid_sandbox.interface import LaunchError, Limits, SandboxError
from probeid_sandbox.layout import Layout, copy_for_all, is_closed
from probeid_sandbox.limits import OPEN_FILES

LABEL = "probeid.sandbox"
_ISOLATION = (
    *("--interactive", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--ipc=private"),
    "--security-opt=label=disable",  # Or SELinux would have us relabel the user's files.
    *("--pull=never", "--log-driver=none", "--stop-signal=KILL", "--stop-timeout=0"),
    f"--label={LABEL}",
)
# Podman keeps a container until those that joined its network are gone, which other reapers see to.
_REAPING = """
for _ in 1 2 3 4 5 6 7 8 9; do "$0" rm --force --volumes "$1" && break; sleep 1; done
for volume in $("$0" volume ls --quiet --filter "name=$1"); do "$0" volume rm "$volume"; done
"""


class Container:
    """Runs commands on a layout, each in a new container.

    Without an `image`, the layout is all there is. `disk` is the open folder with the writable areas.
    `joins` names a container whose network it shares. With `capabilities`, the command runs as root.
    """

    def __init__(
        self,
        engine: Engine,
        image: str | None,
        layout: Layout,
        limits: Limits,
        cleanup: ExitStack,
        *,
        network: bool,
        joins: str | None = None,
        capabilities: Sequence[str] = (),
    ) -> None:
        self._engine, self._layout, self._limits, self._network = engine, layout, limits, network
        self._joins, self._capabilities = joins, capabilities
        self._remover = ("rm", "--force", "--volumes")
        self._reaper = Reaper(["/bin/sh", "-c", _REAPING, engine.program], cleanup, engine.scratch_parent())
        self._folder = self._reaper.folder
        self._lock = threading.Lock()
        self._running: tuple[str, subprocess.Popen[bytes]] | None = None
        (self._folder / "disk").mkdir()
        self.disk = os.open(self._folder / "disk", os.O_RDONLY)
        cleanup.callback(os.close, self.disk)
        self._mount_parents = layout.mount_parents()
        self._sources = self._gather_sources()
        links = {
            path: to for path, to in layout.links.items() if self._mount_parents.isdisjoint(path.parents)
        }
        self._image = image or engine.image_of_links(links)
        self.settings = engine.settings_of(image) if image else {}
        self._volumes: list[str] = []
        cleanup.callback(self.end)
        cleanup.enter_context(watch_quota(self.disk, limits, self.end))

    @property
    def name(self) -> str | None:
        """Of the container that was last started, until it is ended."""
        return self._running[0] if self._running else None

    def made_file(self, path: Path) -> Path:
        """Where we can write to a file that is read-only inside."""
        return self._sources[path]

    def spawn(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        folder: str,
        streams: Streams,
        *,
        lost_aliases: Collection[Path] = (),
        entrypoint: str | None = None,
    ) -> Wait:
        name = f"probeid-{os.urandom(8).hex()}"
        options = [
            *_ISOLATION,
            *self._confinement(),
            *self._mounts(name, lost_aliases),
            f"--workdir={folder}",
        ]
        if self.settings.get("Healthcheck"):  # It would run beside the command, at times of its own.
            options.append("--no-healthcheck")
        if entrypoint is not None:
            options.append(f"--entrypoint={entrypoint}")
        # The variables hold secrets, and other users can read a command line. This file has no name.
        with self._lock, tempfile.TemporaryFile() as variables:
            variables.write(_env_file({**self._engine.own_variables(), **env}))
            variables.seek(0)
            options += [f"--env-file=/dev/fd/{variables.fileno()}", f"--name={name}"]
            self._reaper.watch(name)
            self._engine.ask("create", *options, "--", self._image, *command, fds=[variables.fileno()])
            client = subprocess.Popen(
                [self._engine.program, "start", "--attach", "--interactive", name],
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                start_new_session=True,
            )
            self._running = name, client
        return partial(wait_for, client)

    def end(self) -> None:
        """Removes the container. Ending the client alone would leave it running."""
        with self._lock:
            if self._running:
                name, client = self._running
                try:
                    self._engine.ask(*self._remover, name)
                except SandboxError:  # It was caught halfway through its start.
                    wait_for(client, 2)
                    self._engine.ask(*self._remover, name)
                finally:
                    client.kill()
                    client.wait()
                if self._volumes:
                    self._engine.ask("volume", "rm", "--force", *self._volumes)
                self._running = None
                self._reaper.watch("")

    def _confinement(self) -> list[str]:
        limits = self._limits
        user, group = (0, 0) if self._capabilities else self._engine.user  # Docker gives them to root alone.
        most = {"core": 0, "cpu": limits.cpu_seconds, "data": limits.memory_bytes, "nofile": OPEN_FILES}
        if not self._layout.writable:
            most["fsize"] = limits.disk_bytes
        return [
            f"--user={user}:{group}",
            *(f"--cap-add={name}" for name in self._capabilities),
            *self._engine.network_options(self._network, self._joins),
            *(f"--memory={limits.memory_bytes}", f"--memory-swap={limits.memory_bytes}"),
            f"--pids-limit={limits.processes}",
            *(f"--ulimit={name}={value}" for name, value in most.items()),
            *self._engine.own_options(limits, self._joins),
        ]

    def _gather_sources(self) -> dict[Path, Path]:
        """The host path behind each read-only one."""
        layout = self._layout
        sources = {path: path for path in layout.shown} | layout.binds
        for number, (place, path) in enumerate(sources.items()):
            if (self._engine.owner is not None and is_closed(path)) or not self._engine.sees(path):
                sources[place] = self._folder / f"copy{number}"
                copy_for_all(path, sources[place])
        for number, (place, file) in enumerate(layout.made.items()):
            sources[place] = self._folder / f"made{number}"
            sources[place].write_bytes(file.data)
            sources[place].chmod(0o755 if file.executable else 0o644)
        folders = {place for place, path in sources.items() if path.is_dir()}
        folders |= {*layout.aliases, *filter(None, [layout.writable])} - layout.file_aliases
        folders |= {*layout.layer, *self._mount_parents}
        for number, parent in enumerate(self._mount_parents):
            sources[parent] = self._make_mount_parent(
                parent, f"parent{number}", {*sources, *layout.file_aliases}, folders
            )
        return sources

    def _make_mount_parent(self, parent: Path, name: str, files: set[Path], folders: set[Path]) -> Path:
        """An engine cannot make mount points in a read-only folder, so the parent comes with them."""
        draft, links = self._folder / "draft", self._layout.links
        draft.mkdir()
        for place in sorted({*files, *folders, *links}):
            if parent in place.parents:
                point = draft / place.relative_to(parent)
                (point if place in folders else point.parent).mkdir(parents=True, exist_ok=True)
                if place in links:
                    point.symlink_to(links[place])
                elif place not in folders:
                    point.touch()
        copy_for_all(draft, self._folder / name)
        shutil.rmtree(draft)
        return self._folder / name

    def _mounts(self, name: str, lost_aliases: Collection[Path]) -> list[str]:
        layout, options = self._layout, []
        on_disk = layout.disk_mounts() | layout.aliases
        writable = {
            at: Path(f"{self._folder}/disk{path}") for at, path in on_disk.items() if at not in lost_aliases
        }
        if layout.writable:
            writable[layout.writable] = layout.writable
        for place, source in sorted({**self._sources, **writable}.items()):
            mode = "" if place in writable else ",ro=true"
            options.append(f"--mount=type=bind,src={_field(source)},dst={_field(place)}{mode}")
        # The image's other volumes would be places to write unseen. Docker makes only a named one read-only.
        others = sorted({*map(Path, self.settings.get("Volumes") or ())} - {*writable, *self._sources})
        self._volumes = [f"{name}-{number}" for number in range(len(others))]
        for volume, place in zip(self._volumes, others, strict=True):
            options.append(f"--mount=type=volume,src={volume},dst={_field(place)},ro=true")
        return options


def _field(path: Path) -> str:
    if set(str(path)) & set(',"\r\n'):
        raise LaunchError(f"A container cannot mount {str(path)!r}: use a path without commas and quotes.")
    return str(path)


def _env_file(env: Mapping[str, str]) -> bytes:
    for name, value in env.items():
        if "\n" in value or "\r" in value:
            raise LaunchError(f"A container cannot take the line break in {name}: use --sandbox bwrap.")
    return os.fsencode("".join(f"{name}={value}\n" for name, value in env.items()))
