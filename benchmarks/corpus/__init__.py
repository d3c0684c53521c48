"""Real MCP servers at exact pins, installed on first use for the tests and the benchmarks."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from uv import find_uv_bin

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("PROBEID_CORPUS") or HERE.parents[1] / ".cache" / "corpus")


@dataclass(frozen=True)
class CorpusServer:
    name: str
    ecosystem: str
    pins: tuple[str, ...]
    program: str
    args: tuple[str, ...]
    env: dict[str, str]
    tools: int = 0  # How many it lists.

    def with_pins(self, pins: list[str]) -> "CorpusServer":
        return replace(self, pins=tuple(pins))

    def command(self, folder: Path | None = None) -> list[str]:
        """The command line that starts the server, installing it first if need be."""
        programs = (folder or self.installed()) / ("node_modules/.bin" if self.ecosystem == "npm" else "bin")
        return [str(programs / self.program), *self.args]

    def installed(self) -> Path:
        """The folder that holds the server and its dependencies."""
        folder = CACHE / f"{self.name}-{hashlib.sha256(' '.join(self.pins).encode()).hexdigest()[:10]}"
        CACHE.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "installed").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                self.install(folder)
                (folder / "installed").touch()
        return folder

    def install(self, folder: Path, python: str = sys.executable) -> None:
        for step in self._install_steps(folder, python):
            subprocess.run(step, cwd=folder, check=True, stdout=sys.stderr)

    def _install_steps(self, folder: Path, python: str) -> list[list[str]]:
        if self.ecosystem == "npm":
            return [["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder), *self.pins]]
        uv = [find_uv_bin(), "--quiet", "--no-config"]
        return [
            [*uv, "venv", "--allow-existing", "--python", python, str(folder)],
            [*uv, "pip", "install", "--compile-bytecode", "--python", str(folder), *self.pins],
        ]


def _pinned(file: str) -> dict[str, CorpusServer]:
    return {
        name: CorpusServer(
            name,
            row["ecosystem"],
            tuple(row["install"]),
            row["command"],
            tuple(row["args"]),
            row["env"],
            row["tools"],
        )
        for name, row in json.loads((HERE / file).read_text()).items()
    }


SERVERS = _pinned("servers.json")
BRANCHY = _pinned("branchy.json")
WRAPPERS = _pinned("wrappers.json")
HELD_OUT_WRAPPERS = _pinned("wrappers-held-out.json")
RELEASES = json.loads((HERE / "releases.json").read_text())
