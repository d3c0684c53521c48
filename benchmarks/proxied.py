"""A corpus server set up as a user would have it: on a real data folder, admitted, and behind the proxy."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.agent import Agent
from benchmarks.corpus import SERVERS
from benchmarks.corpus.fixtures import write_fixture
from probeid.model.values import Json, JsonObject

RESULTS = Path(__file__).parents[1] / ".cache" / "results"
PYTHON = str(Path(sys.executable).resolve())
_PROBEID = (sys.executable, "-m", "probeid_orchestrator")


class Proxied:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.data = folder / name / "data"
        self.home = folder / "home"
        self._fixture, self._log = folder / name / "fixture", folder / name / "log.jsonl"
        server = SERVERS[name]
        program, *arguments = server.command()
        self.command = [program, *(word.replace("/data", str(self.data)) for word in arguments)]
        own = {key: value.replace("/data", str(self.data)) for key, value in server.env.items()}
        self._settings = [f"--env={key}={value}" for key, value in own.items()]
        self._env = (
            os.environ | own | {"PROBEID_HOME": str(self.home), "PROBEID_STORE": str(folder / "store")}
        )
        self._bank = folder / "store" / "banks" / f"{name}.bank"
        write_fixture(name, self._fixture)
        self.reset()

    def admit(self, *options: str) -> None:
        """Unless the folder holds a bank already."""
        if not self._bank.exists():
            data = [f"--fixture={self._fixture}"] if any(self._fixture.iterdir()) else []
            words = [*_PROBEID, "admit", self.name, *data, *options, *self._settings, "--", *self.command]
            subprocess.run(words, env=self._env, check=True, stdout=sys.stderr)

    def reset(self) -> None:
        shutil.rmtree(self.data, ignore_errors=True)
        shutil.copytree(self._fixture, self.data)

    def direct(self, wrapper: Sequence[str] = ()) -> Agent:
        return Agent([*wrapper, *self.command], env=self._env, stderr=subprocess.DEVNULL)

    def proxied(self, wrapper: Sequence[str] = (), options: Sequence[str] = ()) -> Agent:
        self._log.unlink(missing_ok=True)
        proxy = [*_PROBEID, "proxy", self.name, f"--log={self._log}", *self._settings, *options, "--"]
        return self.direct([*proxy, *wrapper])

    def events(self, kind: str) -> list[JsonObject]:
        """Of the last proxied connection."""
        return [one for one in map(json.loads, self._log.read_text().splitlines()) if one["event"] == kind]


def save(name: str, result: Json) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(result, indent=1))
