"""Speaks to Docker or Podman through its command, and knows where the two differ."""

import hashlib
import io
import json
import os
import re
import resource
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from probeid_sandbox.backends.containers.images import is_in_virtual_machine
from probeid_sandbox.environment import HOST_NAME, NOBODY
from probeid_sandbox.interface import LaunchError, Limits, SandboxError
from probeid_sandbox.limits import ENGINE_REPLY_SECONDS, IMAGE_PULL_SECONDS
from probeid_sandbox.own_folders import cache_folder

_USUAL_PID_MAX = 32768
_STARTING = {
    "docker": "Start the engine, and let this user reach it.",
    "podman": "Start the engine: on macOS, run `podman machine start`.",
}
_DESKTOP_FOLDERS = ("/Users", "/Volumes", "/private")  # Those that Docker Desktop shares by default.
_UNSHARED = re.compile(r"source path does not exist|is not shared|statfs .*no such file")
_SHARING = " The engine's virtual machine must share your home folder, and PROBEID_CACHE writably."
_PROXY_VARIABLES = [f"{scheme}_proxy" for scheme in ("http", "https", "ftp", "all", "no")]


class Engine:
    """The command line of Docker or Podman.

    `owner` is whom files must be given to, if the command does not run as us.
    """

    def __init__(self, name: str) -> None:
        program = shutil.which(name)
        if program is None:
            raise SandboxError(f"{name} is not installed.")
        self.name, self.program = name, program
        try:
            info = json.loads(self.ask("info", "--format", "{{json .}}"))
            if errors := info.get("ServerErrors"):
                raise SandboxError(f"{name} info failed: {errors[0].rstrip('.')}.")
        except ValueError:
            raise SandboxError(f"{name} info gave no JSON: update {name}.") from None
        except SandboxError as error:
            raise SandboxError(f"{str(error).rstrip('.?')}. {_STARTING[name]}") from None
        self._podman: dict[str, Any] = info.get("host", {})  # `docker` may be Podman under another name.
        self._is_desktop = info.get("OperatingSystem") == "Docker Desktop"
        rootless_docker = "name=rootless" in (info.get("SecurityOptions") or ())
        self._rootless = self._podman["security"]["rootless"] if self._podman else rootless_docker
        self.owner = NOBODY if os.geteuid() == 0 else None
        self.user = (self.owner or os.geteuid(), self.owner or os.getegid())
        if rootless_docker and not self.owner:
            self.user = (0, 0)  # Which is us, outside.

    def sees(self, path: Path) -> bool:
        """Whether it can mount a real path of the host. Of a Mac's folders, Colima sees only the home."""
        shared = (Path.home().resolve(), cache_folder(), *_DESKTOP_FOLDERS * self._is_desktop)
        return not is_in_virtual_machine() or any(map(path.is_relative_to, shared))

    def scratch_parent(self) -> Path | None:
        """Where to make temporary folders that it sees. None stands for the system's own place."""
        if not is_in_virtual_machine():
            return None
        parent = cache_folder() / "sandboxes"
        parent.mkdir(parents=True, exist_ok=True)
        return parent

    def ask(
        self, *words: str, data: bytes = b"", fds: Sequence[int] = (), seconds: float = ENGINE_REPLY_SECONDS
    ) -> str:
        try:
            done = subprocess.run(
                [self.program, *words], input=data, capture_output=True, pass_fds=fds, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{self.name} {words[0]} did not finish in {seconds:g} seconds.") from None
        if done.returncode:
            lines = [line for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
            said = [line for line in lines if "--help" not in line] or [f"exit code {done.returncode}"]
            advice = _SHARING if _UNSHARED.search(said[-1]) and is_in_virtual_machine() else ""
            raise SandboxError(f"{self.name} {words[0]} failed: {said[-1].rstrip('.')}.{advice}")
        return done.stdout.decode(errors="replace")

    def settings_of(self, image: str, platform: str | None = None) -> dict[str, Any]:
        """The image's own configuration. Like `docker run`, pulls it if it is not here."""
        return self._pulled(image, platform).get("Config") or {}

    def id_of(self, image: str) -> str:
        return str(self._pulled(image)["Id"]).removeprefix("sha256:")

    def image_of_links(self, links: Mapping[Path, str]) -> str:
        """An image that holds only these symlinks, to mount the host's own programs in."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for path, target in sorted(links.items()):
                member = tarfile.TarInfo(str(path.relative_to("/")))
                member.type, member.linkname = tarfile.SYMTYPE, target
                tar.addfile(member)
        image = f"localhost/probeid-host:{hashlib.sha256(archive.getvalue()).hexdigest()[:16]}"
        if self._inspect(image) is None:
            self.ask("import", "-", image, data=archive.getvalue())
        return image

    def network_options(self, is_open: bool, joins: str | None) -> list[str]:
        network = f"container:{joins}" if joins else "host" if is_open else "none"
        takes_name = self._podman or not joins  # Docker refuses one, and uses the joined container's.
        return [f"--network={network}", *([f"--hostname={HOST_NAME}"] if takes_name else [])]

    def own_options(self, limits: Limits, joins: str | None) -> list[str]:
        options, processes = [], resource.getrlimit(resource.RLIMIT_NPROC)[1]
        # Left to itself, an engine asks for more processes than it may be able to get.
        processes = processes if 0 < processes < _USUAL_PID_MAX else _USUAL_PID_MAX
        if self._podman:
            options += ["--read-only-tmpfs=false", "--http-proxy=false"]
            if self._rootless:  # /sys can be mounted only in the user namespace that owns the network.
                options.append(f"--userns=container:{joins}" if joins else "--userns=keep-id")
        if self._podman.get("cgroupVersion") == "v1":
            if shutil.which("runc", path=f"{os.environ.get('PATH')}:/usr/sbin"):
                options.append("--runtime=runc")  # crun refuses a machine that has both versions mounted.
            if self._rootless:  # Where --pids-limit is ignored.
                processes = limits.processes
        return [*options, f"--ulimit=nproc={processes}"]

    def own_variables(self) -> dict[str, str]:
        """Docker fills in the user's proxies, with their passwords, unless these are set."""
        names = () if self._podman else (*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES))
        return dict.fromkeys(names, "")

    def _pulled(self, image: str, platform: str | None = None) -> dict[str, Any]:
        if (found := self._inspect(image)) is None:
            options = [f"--platform={platform}"] if platform else []
            try:
                self.ask("pull", "--quiet", *options, "--", image, seconds=IMAGE_PULL_SECONDS)
            except SandboxError as error:
                raise LaunchError(str(error)) from None
            found = self._inspect(image)
        if found is None:
            raise SandboxError(f"{self.name} pulled {image}, but does not find it.")
        return found

    def _inspect(self, image: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self.ask("image", "inspect", "--", image))[0])
        except SandboxError:
            return None


@cache
def engine_named(name: str) -> Engine:
    return Engine(name)
