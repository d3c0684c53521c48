"""An image in which a package is installed, and then run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from probeid.model.launch import SandboxName


@dataclass(frozen=True)
class RuntimeImage:
    """An image of Node or Python, and where it keeps its programs."""

    engine: SandboxName
    id: str  # Not its name, which a pull can move to another image.
    program: Path = Path()  # Node or Python.
    npm: Path = Path()
    npm_registry: str = ""  # The one that its npm uses by default.
    machine: str = ""  # For Python: its processor, as `uname -m` names it.
    binds: Mapping[str, str] = field(default_factory=dict)  # Where a host file appears during an install.

    def holds(self, path: str) -> bool:
        """Whether a path leads to the image's own programs, which the host's must not cover."""
        return self.program.is_relative_to(path) or self.npm.is_relative_to(path)
