"""A launch, ready for a sandbox."""

from dataclasses import dataclass, field
from pathlib import Path

from probeid.model.launch import SandboxName

BUNDLE_FOLDER = "bundle"  # Where in its install a bundle is unpacked.


@dataclass(frozen=True)
class Prepared:
    """What a sandbox starts for a launch, with its secrets still as placeholders."""

    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    mounts: tuple[str, ...] = ()
    binds: dict[str, str] = field(default_factory=dict)  # Where a host folder appears, read-only.
    aliases: dict[str, str] = field(default_factory=dict)  # Where else a path under /data appears.
    image: str | None = None
    runtime_image: str | None = None  # Holds the Node or Python that its install leads to.
    entrypoint: str | None = None
    workdir: str | None = None
    backend: SandboxName | None = None
    packages: dict[str, str] = field(default_factory=dict)
    install: Path | None = None  # In the cache, where it must be held in use while the server runs.
    hint: str = ""  # Worth telling the user if the server then fails to start.
    untrusted: bool = False  # A manifest wrote the command, so its words name nothing of the host.

    def install_folders(self) -> tuple[Path, Path, Path]:
        """For an `npx` or `uvx` launch: its programs and its install in the sandbox, and that on the host."""
        programs = Path(self.env["PATH"].partition(":")[0])
        place = programs.parents[programs.name == ".bin"]
        return programs, place, Path(self.binds.get(str(place), place))
